"""Decides how to read a column of text from the shapes of all its cells, or says why it cannot."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.dtypes import NUMBERS, TIMES, family_of
from sparktree.core.errors import SparktreeError
from sparktree.io.options import ReadOptions, spell, spell_options
from sparktree.io.text import cells
from sparktree.io.text.cells import UNITS
from sparktree.io.text.summary import CellSummary
from sparktree.io.text.times import SPELLINGS, as_time, patterns

_BARE_NUMBERS = frozenset({"integer", "plain", "point", "comma", "point comma"})
_MARKS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class CellType:
    """The type of a column, and how to convert its cells to that type."""

    dtype: str = "string"
    #: For numbers: the decimal mark. For dates and times: the spellings to try, in turn.
    spellings: tuple[str, ...] = ()
    #: Whether the user has asked to make the cells fit. Text is then put in lower case. Numbers lose their
    #: units, and any other cell among them is missing.
    forced: bool = False
    #: The currency or percent sign that every number has.
    unit: str = ""
    #: Texts that stay exactly as they are, though trimming would change them.
    verbatim: tuple[str, ...] = ()

    def convert(self, reading: ReadOptions, zone: str, column: pa.Array) -> pa.Array:
        """Converts cells of text to this type. `zone` is for a time that has none, among times that have."""
        bare = cells.trimmed(column, reading.markers)
        if self.dtype == "string":
            text = cells.as_text(bare, fold=self.forced)
            return (
                pc.if_else(pc.is_in(column, pa.array(self.verbatim)), column, text) if self.verbatim else text
            )
        if self.dtype == "boolean":
            return cells.as_boolean(bare)
        if self.dtype in TIMES:
            spelled = [patterns(reading.options)[each] for each in self.spellings]
            distinct, first_year = bare.dictionary_encode(), int(reading.options.get("firstyear", 0))
            return as_time(distinct.dictionary, spelled, self.dtype, first_year, zone).take(distinct.indices)
        return cells.as_number(bare, self.spellings[0], self.dtype, is_checked=not self.forced)

    def conventions(self) -> dict[str, str]:
        """Returns what a model remembers of the column, since another file may not show it for itself."""
        order = next((each for each in self.spellings if each in ("dmy", "mdy")), "")
        found = {"decimal": "," if "," in self.spellings else "", "order": order, "unit": self.unit}
        return {key: value for key, value in found.items() if value}


def usual_decimal_mark(summaries: Iterable[CellSummary]) -> str | None:
    """Returns the decimal mark of a file's unambiguous numbers, if they all have the same one."""
    columns = [set(map(_without_unit, each.counts)) for each in summaries]
    numeric = [shapes for shapes in columns if shapes <= {*_BARE_NUMBERS, "marker"}]
    marks = {mark for shape, mark in _MARKS.items() for shapes in numeric if shape in shapes}
    return marks.pop() if len(marks) == 1 else None


def _without_unit(shape: str) -> str:
    return shape.lstrip(UNITS + " ")


@dataclass
class ColumnJudge:
    """Decides the type of one column. Where the cells could be misread, it raises an error with advice."""

    name: str
    seen: CellSummary
    reading: ReadOptions
    #: What separates the cells of the file.
    separator: str
    #: The decimal mark of the file's other columns, if they show one.
    usual_mark: str | None
    #: The column's `CellType.conventions` in training, which settle what these cells leave open.
    in_training: Mapping[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def kind(self, forced: str | None, expected: str | None) -> CellType:
        """Returns the column's type.

        `forced` is the kind that the user gave it, if any. `expected` is its SQL type in a model or in an
        existing output, if any. With neither, the type comes from the cells alone.
        """
        if forced == "number":
            if strays := self._others(self._numbers("code")):
                count, example = self.seen.count(strays), self.seen.example(strays)
                self.warnings.append(
                    f"Column {self.name!r}: {count:,} cell(s) such as {example!r} are read as missing."
                )
            return self._number(forced=True)
        if forced == "category" and self.seen.counts and not self._others(_BARE_NUMBERS):
            return self._number()
        if forced or expected == "string":
            return CellType(forced=forced == "lowercase")
        return self._as_expected(expected) if expected else self._guess()

    def _as_expected(self, dtype: str) -> CellType:
        family = family_of(dtype)
        fitting = (
            self._numbers("code") if family in NUMBERS else self._times() if family in TIMES else {"boolean"}
        )
        if strays := self._others(fitting):
            example = self.seen.example(strays)
            advice = f"{spell_options('dateFormat=PATTERN')} if it is a date, or " if family in TIMES else ""
            raise SparktreeError(
                f"Column {self.name!r} holds {example!r}, where {dtype} values are expected. "
                f"Pass {advice}{spell('missing', [example])} to treat it as missing."
            )
        if family in TIMES:
            local = "date" if dtype == "date" else "timestamp_ntz"
            return CellType("timestamp" if self._has("zoned") else local, self._date_spellings())
        if family not in NUMBERS:
            return CellType("boolean")
        kind, known = self._number(), self.in_training.get("unit")
        if kind.unit and kind.unit != known and (known or kind.unit == "%"):
            raise self._unit_error(f"but had {known or 'no sign'} before")
        if known == "%" and not kind.unit and kind.dtype == "double":
            raise SparktreeError(
                f"Column {self.name!r} holds {self.seen.example(self._numbers('code'))!r}, but had percent "
                "signs in training. There 12% was read as 12, where a workbook stores it as 0.12. "
                f"Save it as CSV with the signs, or pass {self._as('number')} if 12 means 12% here too."
            )
        return kind

    def _guess(self) -> CellType:
        values, numbers, times = self._others(()), self._numbers(), self._times()
        if values and values == numbers:
            return self._number()
        if values == {"boolean"}:
            return CellType("boolean")
        if values and values == times:
            dtype = "timestamp" if self._has("zoned") else "timestamp_ntz" if self._has("clock") else "date"
            return CellType(dtype, self._date_spellings())
        if "code" not in values:
            self._refuse_strays(numbers, "numbers", f"{self._as('number')} to treat all such as missing, ")
        self._refuse_strays(times, "dates", f"{spell_options('dateFormat=PATTERN')} if it is a date, ")
        self._refuse_strays({"boolean"}, "true and false", "")
        self._refuse_twins()
        return CellType()

    def _refuse_strays(self, usual: Collection[str], what: str, advice: str) -> None:
        """Refuses a column with a few words among its `usual` shapes, since those are probably slips.

        Many words, as in the sizes 1, 2, S, M, make the column text. That gives a warning if they are the
        minority.
        """
        strays = self._others(usual)
        fitting, odd = self.seen.count(usual), self.seen.count(strays)
        few_words = self.seen.distinct(strays) <= 5 and self.seen.distinct(usual) > 15
        if odd and (fitting >= 9 * odd or (odd == 1 and fitting > 1) or few_words):
            example = self.seen.example(strays)
            raise SparktreeError(
                f"Column {self.name!r} holds {example!r} among {what} ({odd:,} such of {odd + fitting:,}). "
                f"Pass {spell('missing', [example])} to treat it as missing, {advice}or {self._as('text')}."
            )
        if fitting > odd > 0:
            example = self.seen.example(strays)
            self.warnings.append(f"Column {self.name!r} is read as text: it has {example!r} among {what}.")

    def _refuse_twins(self) -> None:
        words = self.seen.distinct(["text"])
        is_identifier = words > 100 and 2 * words > self.seen.count(["text"])
        if not is_identifier and (twins := self.seen.twins()):
            raise SparktreeError(
                f"Column {self.name!r} holds both {twins[0]!r} and {twins[1]!r}. "
                f"Pass {self._as('lowercase')} if they are the same, or {self._as('text')} if they differ."
            )

    def _number(self, forced: bool = False) -> CellType:
        units = {shape[0] if shape[0] in UNITS else "" for shape in self._numbers("code")}
        if len(units) > 1 and not forced:
            raise self._unit_error("beside numbers with another sign or none")
        unit = units.pop() if len(units) == 1 else ""
        if set(map(_without_unit, self.seen.counts)) <= {"integer", "marker"}:
            return CellType("bigint", (".",), forced, unit)
        mark = self._decimal_mark()
        wrong = self._shaped("comma" if mark == "." else "point")
        if wrong and not (forced and "decimal" in self.reading.options):
            raise SparktreeError(
                f"Column {self.name!r} holds {self.seen.example(wrong)!r} among numbers whose decimal "
                f"mark is {mark!r}. Mend it, or pass {self._as('number')} with "
                f"{spell_options(f'decimal={mark}')} to treat it as missing."
            )
        return CellType("double", (mark,), forced, unit)

    def _decimal_mark(self) -> str:
        own = next((mark for shape, mark in _MARKS.items() if self._shaped(shape)), None)
        mark = (
            self.reading.options.get("decimal") or own or self.usual_mark or self.in_training.get("decimal")
        )
        if mark is None and (doubtful := self._shaped("point comma")):
            example = self.seen.example(doubtful)
            # The countries that use these currencies write a decimal point, so $67,349 is in thousands.
            is_money = all(shape[0] in "$£¥₹" for shape in doubtful)
            is_clear = is_money if "," in example else self.separator == ","
            if not is_clear:
                raise SparktreeError(
                    f"Column {self.name!r} holds {example!r}, whose mark may be for decimals or thousands. "
                    f"Pass {spell_options('decimal=.', 'decimal=,')}"
                )
        return mark or "."

    def _unit_error(self, trouble: str) -> SparktreeError:
        example = self.seen.example([shape for shape in self.seen.counts if shape[0] in UNITS])
        return SparktreeError(
            f"Column {self.name!r} holds amounts such as {example!r}, {trouble}. "
            f"Pass {self._as('number')} to read them without the sign, or {self._as('text')}."
        )

    def _date_spellings(self) -> tuple[str, ...]:
        """Returns the spellings that the column's dates need, with one order of the day and the month."""
        shapes = {shape: set(shape.split()) for shape in self._times()}
        numeric = {shape: fits & {"dmy", "mdy"} for shape, fits in shapes.items() if fits & {"dmy", "mdy"}}
        given = self.reading.options.get("dateorder")
        orders = ({given} if given else {"dmy", "mdy"}).intersection(*numeric.values())
        if numeric and not orders:
            misfits = [shape for shape, fits in numeric.items() if (given or "dmy") not in fits]
            raise SparktreeError(
                f"Column {self.name!r} holds {self.seen.example(misfits)!r} among dates in the order "
                f"{given or 'dmy'}. Mend it, or pass {self._as('text')}."
            )
        if not given and self.in_training.get("order") in orders:
            given = self.in_training["order"]
            orders = {given}
        future = [shape for shape, fits in shapes.items() if "future" in fits]
        short = [shape for shape, fits in shapes.items() if "short" in fits]
        if not given and (short or (numeric and len(orders) > 1)):
            doubt = "a two-digit year" if short else "a day and a month in either order"
            raise SparktreeError(
                f"Column {self.name!r} holds {self.seen.example(short or numeric)!r}, with {doubt}. "
                f"Pass {spell_options('dateOrder=dmy', 'dateOrder=mdy')}, or {self._as('text')}."
            )
        if future and "firstyear" not in self.reading.options:
            raise SparktreeError(
                f"Column {self.name!r} holds {self.seen.example(future)!r}, whose two-digit year may be "
                "in the past or in the future. Pass the earliest year that it can mean, such as "
                f"{spell_options('firstYear=1925')} for births, or {spell_options('firstYear=2000')}."
            )
        used = {word for fits in shapes.values() for word in fits} - ({"dmy", "mdy"} - orders)
        return tuple(each for each in SPELLINGS if each in used) or ("ymd",)

    def _others(self, shapes: Iterable[str]) -> set[str]:
        """Returns the column's shapes apart from these, and apart from markers of a missing value."""
        return set(self.seen.counts) - {"marker", *shapes}

    def _shaped(self, *bare: str) -> set[str]:
        """Returns those of the column's shapes that are among these, with or without a unit."""
        return {shape for shape in self.seen.counts if _without_unit(shape) in bare}

    def _numbers(self, *more: str) -> set[str]:
        return self._shaped(*_BARE_NUMBERS, *more)

    def _times(self) -> set[str]:
        return {shape for shape in self.seen.counts if shape.startswith("time")}

    def _has(self, word: str) -> bool:
        return any(word in shape.split() for shape in self._times())

    def _as(self, kind: str) -> str:
        return spell("types", {self.name: kind})
