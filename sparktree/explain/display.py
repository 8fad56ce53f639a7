"""Names, values and figures as people read them. Whatever a user's text holds, it stays on one line."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from sparktree.core.dtypes import format_value

#: Python calls the joiners unprintable, but Persian, Indic scripts and emoji are spelled with them.
_JOINERS = "\u200c\u200d"
_LONGEST_VALUE = 200
_LIST_WIDTH = 60
_WIDEST_COLUMN = 60


def printable(text: str) -> str:
    """Returns the text with control characters, line breaks and direction overrides spelled as escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in _JOINERS else repr(each)[1:-1] for each in text)


def show(value: Any, family: str = "string") -> str:
    """Spells a name or a value, in quotes where it could be misread without them."""
    if not isinstance(value, str):
        return format_value(value, family)
    text = clip(value, _LONGEST_VALUE)
    is_plain = text == printable(text).strip() and text[:1] not in "'\"" and not {*text} & {*",{}"}
    return text if is_plain else repr(text)


def clip(text: str, most: int) -> str:
    """Shortens text to `most` characters. The middle goes, since long values often differ at one end."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def some(items: Iterable[str], total: int) -> str:
    """Joins as many of `total` items as fit in a short list, and says how many more there are."""
    shown: list[str] = []
    room = _LIST_WIDTH
    for item in items:
        room -= len(item) + 2
        if room < 0 and shown and total - len(shown) > 1:
            return f"{', '.join(shown)}, … {total - len(shown):,} more"
        shown.append(item)
    return ", ".join(shown)


def listed(values: Sequence[Any], family: str) -> str:
    """Spells values of one family of types as a short list."""
    return some((show(each, family) for each in values), len(values))


def number(value: float, spread: float = math.inf) -> str:
    """Spells a number with four significant digits, or more if values within `spread` must be told apart."""
    if value == 0 or not math.isfinite(value):
        return f"{abs(value) if value == 0 else value:g}"
    size = math.floor(math.log10(abs(value)))
    digits = min(17, 4 + max(0, size - math.floor(math.log10(spread)))) if 0 < spread < math.inf else 4
    if not -5 < size < 15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - size)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def count(weight: float) -> str:
    """Spells a number of rows, which weights and missing values can make fractional."""
    return number(weight) if weight >= 100 or weight < 0.01 else f"{weight:.2f}".rstrip("0").rstrip(".")


def counted(weight: float, one: str, many: str = "") -> str:
    """Spells a number with its noun, as in "1 row" or "2 leaves". `many` is an irregular plural."""
    text = count(weight)
    return f"{text} {one if text == '1' else many or one + 's'}"


def percent(share: float) -> str:
    """Spells a share as a percentage. It never rounds to 0% or 100% a share that is not exactly that."""
    if 1e-12 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-12 else f"{share:.1%}".replace(".0%", "%")


def width(text: str) -> int:
    """Returns how many cells of a terminal the text fills."""
    if text.isascii():
        return len(text)
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in visible)


def table(rows: Sequence[Sequence[str]], align: str) -> str:
    """Lines up rows of printable cells. `align` has a `<` (left) or a `>` (right) for each column."""
    widths = [min(_WIDEST_COLUMN, max(map(width, column))) for column in zip(*rows, strict=True)]

    def pad(cell: str, room: int, side: str) -> str:
        gap = " " * (room - width(cell))
        return cell + gap if side == "<" else gap + cell

    return "\n".join("  ".join(map(pad, row, widths, align)).rstrip() for row in rows)
