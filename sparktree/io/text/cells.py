"""Recognises how a cell spells a number or another value, and converts cells to those values."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.io.text import times

#: These stand for a missing value among numbers, dates or booleans. In a column of text they are values.
MARKERS = (
    *("na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "?", "-", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
UNITS = "$€£¥₹%"

_PADDING = " \0\t\r\n\u00a0"
_GROUP_MARKS = " \u00a0\u202f\u2009'\u2019"
_LOOK_ALIKES = str.maketrans("\u00a0\u2018\u2019\u201c\u201d", " ''\"\"")
#: A cell that starts with a letter is plain text, unless it starts like one of these.
_SPECIAL_STARTS = [word[:3] for word in (*MARKERS, *times.MONTHS, "true", "false", "total", "grand", "inf")]
_SIGN = "[-+\u2212]?"
_UNIT = f"[ \u00a0\u202f]?[{UNITS}][ \u00a0\u202f]?"


def _number(point: str, thousands: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}(?:[{point}]\d*)?"
    return rf"{_SIGN}(?:(?:\d+[{point}]?\d*|[{point}]\d+)(?:e[-+]?\d+)?|{grouped}|inf|infinity)"


_NUMBER = {".": _number(".", "," + _GROUP_MARKS), ",": _number(",", "." + _GROUP_MARKS)}
_WITH_UNIT = rf"{_SIGN}{_UNIT}{_SIGN}\d[\d.,{_GROUP_MARKS}]*|{_SIGN}\d[\d.,{_GROUP_MARKS}]*{_UNIT}"


def matches(cells: pa.Array, pattern: str) -> Array:
    """Tells for each cell whether the whole of it matches a pattern, in any letter case."""
    found = pc.match_substring_regex(cells, f"(?i)^(?:{pattern})$")
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def trimmed(cells: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Removes the cells' padding. A cell that is then empty, or is one of `markers`, becomes null."""
    bare = pc.utf8_trim(cells, _PADDING)
    is_missing = pc.is_in(bare, pa.array(["", *markers])) if markers else pc.equal(pc.binary_length(bare), 0)
    return pc.if_else(is_missing, None, bare) if pc.any(is_missing).as_py() else bare


def as_text(cells: pa.Array, fold: bool) -> pa.Array:
    """Writes each accent in one way. With `fold`, it also applies `folded`."""
    if not fold and pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    coded, change = cells.dictionary_encode(), folded if fold else partial(unicodedata.normalize, "NFC")
    return pa.array(map(change, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def untidy(texts: Sequence[str]) -> tuple[str, ...]:
    """Returns those of the texts that `trimmed` or `as_text` would change."""
    return tuple(each for each in texts if each != (unicodedata.normalize("NFC", each.strip()) or None))


def folded(text: str) -> str:
    """Puts a text in lower case, with one kind each of accent, space and quote."""
    return unicodedata.normalize("NFC", text).lower().translate(_LOOK_ALIKES)


def shapes(cells: pa.Array, spellings: Mapping[str, str]) -> Iterator[tuple[str, Array]]:
    """Yields each shape that these trimmed cells have, with the positions of the cells that have it.

    A shape names all the ways to read a cell: `point comma` is a number under either decimal mark, and
    `time dmy mdy` a date in either order. A number's unit comes first, as in `$ point`.
    """
    left = np.arange(len(cells))
    formats = {name: pattern for name, pattern in spellings.items() if name in times.FORMAT_OPTIONS}
    usual = {name: pattern for name, pattern in spellings.items() if name not in formats}
    steps = (
        lambda rest: _time_shapes(rest, formats),
        _commonest_shapes,
        _number_shapes,
        _word_shapes,
        lambda rest: _time_shapes(rest, usual),
        _unit_shapes,
    )
    for step in steps:
        is_left = np.ones(len(left), bool)
        for shape, fits in step(cells.take(left) if len(left) < len(cells) else cells):
            if (chosen := fits & is_left).any():
                yield shape, left[chosen]
                is_left &= ~chosen
            if not is_left.any():
                return
        left = left[is_left]
    yield "text", left


def _commonest_shapes(cells: pa.Array) -> Iterator[tuple[str, Array]]:
    """Settles most cells with three quick checks. The later steps would give the same shapes."""
    yield "point", matches(cells, r"-?(?:\d+\.(?:\d\d?|\d{4,})|0\.\d+)")
    yield "integer", matches(cells, r"[-+]?(?:0|[1-9]\d{0,17})")
    is_word = pc.utf8_is_alpha(pc.utf8_slice_codeunits(cells, 0, 1))
    is_special = pc.is_in(pc.ascii_lower(pc.utf8_slice_codeunits(cells, 0, 3)), pa.array(_SPECIAL_STARTS))
    yield "text", pc.and_not(is_word, is_special).to_numpy(zero_copy_only=False)


def _number_shapes(cells: pa.Array) -> Iterator[tuple[str, Array]]:
    is_whole = matches(cells, r"[-+]?(?:0|[1-9]\d{0,18})")
    digits = pc.ascii_lpad(pc.ascii_ltrim(cells, "+-"), 19, "0")
    yield "integer", is_whole & pc.less_equal(digits, str(2**63 - 1)).to_numpy(zero_copy_only=False)
    yield "code", matches(cells, r"[-+]?\d+")
    point, comma = (matches(cells, _NUMBER[mark]) for mark in ".,")
    yield "point comma", point & comma & matches(cells, ".*[.,].*")
    yield "plain", point & comma
    yield "point", point
    yield "comma", comma


def _word_shapes(cells: pa.Array) -> Iterator[tuple[str, Array]]:
    yield "marker", matches(cells, "|".join(map(re.escape, MARKERS)))
    yield "boolean", matches(cells, "true|false")
    yield "total", matches(cells, "(?:grand )?totals?:?")


def _unit_shapes(cells: pa.Array) -> Iterator[tuple[str, Array]]:
    if (has_unit := matches(cells, _WITH_UNIT)).any():
        holding = {unit: has_unit & matches(cells, f".*[{unit}].*") for unit in UNITS}
        for shape, fits in _number_shapes(pc.replace_substring_regex(cells, _UNIT, "")):
            yield from ((f"{unit} {shape}", fits & holds) for unit, holds in holding.items())


def _time_shapes(cells: pa.Array, spellings: Mapping[str, str]) -> Iterator[tuple[str, Array]]:
    words = [*spellings, "short", "clock", "zoned", "future"]
    traits = np.zeros(len(cells), np.int64)  # Each cell has one bit for each of the words.
    for bit, pattern in enumerate(spellings.values()):
        if matches(cells, pattern).any():
            read = times.parse(cells, pattern)
            details = read.has_short_year + 2 * (read.has_clock & ~read.has_zone) + 4 * read.has_zone
            details += 8 * read.is_future
            traits |= read.is_valid * (1 << bit | details << len(spellings))
    for each in np.unique(traits[traits > 0]):
        yield " ".join(["time", *(word for bit, word in enumerate(words) if each >> bit & 1)]), traits == each


def is_more_than_a_number(cells: pa.Array) -> bool:
    """Tells whether any cell has more digits than a double keeps, or starts with a phone number's plus."""
    if pc.any(pc.starts_with(cells, "+")).as_py():
        return True
    long = cells.filter(pc.greater(pc.binary_length(cells), 18))
    return bool(matches(long, rf"\D*[0.,]*[1-9](?:[.,{_GROUP_MARKS}]?\d){{16,}}[.,]?[1-9]0*\D*").any())


def as_number(cells: pa.Array, mark: str, dtype: str, is_checked: bool) -> pa.Array:
    """Converts the cells that are numbers with this decimal mark. Any other cell is missing.

    `is_checked` promises that every cell is a number or one of MARKERS, which allows a faster way.
    """
    arrow_type = pa.int64() if dtype == "bigint" else pa.float64()
    if is_checked and mark == ".":
        with suppress(pa.ArrowInvalid):  # Arrow reads the plainest numbers as they are.
            numbers = cells.cast(arrow_type)
            return pc.if_else(pc.is_nan(numbers), None, numbers)
    bare = pc.replace_substring_regex(cells, _UNIT, "")
    bare = pc.if_else(matches(bare, _NUMBER[mark]), bare, None)
    bare = pc.replace_substring_regex(bare, f"[+{',' if mark == '.' else '.'}{_GROUP_MARKS}]", "")
    return pc.replace_substring(pc.replace_substring(bare, "\u2212", "-"), ",", ".").cast(arrow_type)


def as_boolean(cells: pa.Array) -> pa.Array:
    """Converts true and false, in any letter case. Any other cell is missing."""
    return pc.index_in(pc.ascii_lower(cells), pa.array(["false", "true"])).cast(pa.bool_())
