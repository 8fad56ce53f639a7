"""How SQL spells names, values, comparisons and arithmetic. `dialects` has what differs between engines."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np

from sparktree.core.dtypes import NUMBERS, TIMES
from sparktree.core.spec import Feature
from sparktree.core.values import float_at_most, rounds_up
from sparktree.explain.conditions import Condition, Path
from sparktree.export.combiner import Body
from sparktree.export.indexed import CATCH_ALL, CatchAllFeature, index_numbers, is_indexed

#: The name of the record that holds a row's inputs.
ROW = "v"
#: Stands for a limit that an engine does not have, or that another of its limits comes before.
UNLIMITED = 10**12

#: Terms are added in brackets of this many, because engines recurse down a chain of additions.
_TERMS_PER_SUM = 16


class Dialect:
    """Writes pieces of standard SQL. Each engine's subclass overrides what it spells differently.

    The user's names and values always stay text, and control characters are escaped wherever the engine has
    a way. The comparisons take an optional `operand`, which stands for the feature's value.
    """

    title: ClassVar[str]
    #: The types whose names differ from Spark's, by type or by family.
    types: ClassVar[Mapping[str, str]]
    is_nan: ClassVar[str] = "isnan({})"
    is_not_nan: ClassVar[str] = "NOT isnan({})"
    #: Drops trailing spaces, and no other white space.
    trimmed: ClassVar[str] = "RTRIM({}, ' ')"
    has_32_bit_floats: ClassVar[bool] = True
    #: Evaluates `body` with `name` standing for an array of the `values`.
    binding: ClassVar[str]

    #: The most that an expression may hold, with room to spare under the engine's default settings.
    max_depth: ClassVar[int] = 50
    max_nodes: ClassVar[int] = 50_000
    max_inputs: ClassVar[int] = 10_000
    max_bytes: ClassVar[int] = 1_000_000
    max_conditions: ClassVar[int] = UNLIMITED

    # Names and values

    def name(self, text: str) -> str:
        """Quotes the name of a column or a field."""
        return '"' + text.replace('"', '""') + '"'

    def text(self, value: str) -> str:
        """Writes a string literal."""
        raise NotImplementedError

    def finite_double(self, digits: str) -> str:
        """Marks a number's digits as those of a double, where bare digits would be a decimal."""
        return digits if "e" in digits else digits + "e0"

    def double(self, value: float) -> str:
        """Writes a number that the engine reads back as the very same double."""
        if math.isinf(value):
            return self.cast("'Infinity'" if value > 0 else "'-Infinity'", "double")
        return self.finite_double(repr(float(value)).removesuffix(".0"))

    def time(self, value: dt.date, family: str) -> str:
        """Writes a date or a timestamp."""
        return f"{self.type_name(family)} '{value}'"

    def literal(self, value: Any, family: str) -> str:
        """Writes a category, a threshold or a class, of any type."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dt.date):
            return self.time(value, family)
        if family in ("float", "double"):
            return self.double(value)
        # Written out in full, so that a long is compared as a decimal and not as a double.
        return str(value).upper() if isinstance(value, bool) else f"{Decimal(value):f}"

    def type_name(self, dtype: str) -> str:
        """Returns the engine's name for one of Spark's types."""
        return self.types.get(dtype.partition("(")[0], dtype.upper())

    def cast(self, expression: str, dtype: str) -> str:
        """Casts to the engine's counterpart of one of Spark's types."""
        return f"CAST({expression} AS {self.type_name(dtype)})"

    # A feature's value

    def stored(self, feature: Feature) -> str:
        """Reads a feature as the table holds it. A Vector's slot is taken for a column of its own."""
        slot = feature.slot
        if slot is None or slot.in_vector:
            return self.name(feature.name)
        value = self.struct_path(slot.column, slot.fields)
        return value if slot.index is None else self.element(value, slot.index)

    def struct_path(self, column: str, fields: Sequence[str]) -> str:
        """Reads a column or, following these fields, a value within it."""
        return ".".join(map(self.name, [column, *fields]))

    def element(self, array: str, index: int) -> str:
        """Reads an array's element, counted from 0. Past the end it is null."""
        return f"{array}[{index + 1}]"

    def family(self, feature: Feature) -> str:
        """Returns the family of the type that the feature's column holds."""
        return "double" if is_indexed(feature) else feature.family

    def column(self, feature: Feature) -> str:
        """Reads a feature in the type in which the model compares it."""
        value, family = self.stored(feature), self.family(feature)
        if family in TIMES or (family == "float" and self.has_32_bit_floats):
            return self.cast(value, feature.dtype)
        if family == "decimal" and not feature.categorical:
            return self.decimal_as_double(value)
        return self.as_category(feature, value) if family == "string" else value

    def as_category(self, feature: Feature, value: str) -> str:
        """Turns text into the category that the model would see: unpadded, and as any indexer left it."""
        if not isinstance(feature, CatchAllFeature):
            return self.exact_text(self.trimmed.format(value) if feature.padded else value)
        text = self.cast(value, "string")
        is_label = f"{text} IN ({', '.join(map(self.text, feature.labels))})"
        return self.choose([(is_label, text)], self.text(CATCH_ALL), indent="")

    def decimal_as_double(self, expression: str) -> str:
        """Turns a decimal into the double that is nearest to it."""
        return self.cast(expression, "double")

    def exact_text(self, expression: str) -> str:
        """Makes text compare byte for byte, where the engine has a way."""
        return expression

    # Comparisons

    def at_most(self, feature: Feature, threshold: Any, operand: str = "") -> str:
        """Writes `feature <= threshold`, which is never true of a missing value."""
        return self._compare(feature, threshold, operand or self.column(feature), "<=", "<")

    def above(self, feature: Feature, threshold: Any, operand: str = "") -> str:
        """Writes `feature > threshold`, which is never true of a missing value unless `operand` is NaN."""
        above = self._compare(feature, threshold, operand or self.column(feature), ">", ">=")
        return above if operand else self._unless_nan(feature, above)

    def _compare(self, feature: Feature, threshold: Any, operand: str, sign: str, sign_to_next: str) -> str:
        if feature.family == "decimal":
            return f"{operand} {sign} {self.double(float(threshold))}"
        if feature.family == "float" and not self.has_32_bit_floats:
            threshold = _last_double_that_rounds_down_to(threshold)
        if rounds_up(threshold):
            return f"{operand} {sign_to_next} {threshold + 1}"
        return f"{operand} {sign} {self.literal(threshold, feature.family)}"

    def is_in(self, feature: Feature, values: Sequence[Any], operand: str = "", negate: bool = False) -> str:
        """Writes whether the feature is one of these categories. For a null it is null, negated or not."""
        operand, family = operand or self.column(feature), self.family(feature)
        if is_indexed(feature):
            values = index_numbers(feature, values)
        listed = ", ".join(self.literal(value, family) for value in values)
        if len(values) == 1:
            return f"{operand} {'<>' if negate else '='} {listed}"
        return f"{operand} {'NOT IN' if negate else 'IN'} ({listed})"

    def is_missing(self, feature: Feature) -> str:
        """Writes whether the feature is null or NaN."""
        test = self._null_or_nan(feature)
        return f"({test})" if self.family(feature) in NUMBERS else test

    def _null_or_nan(self, feature: Feature) -> str:
        """Writes whether the feature is null or NaN, without brackets.

        A column of integers may have come back as doubles, so any kind of number is checked for NaN.
        """
        if isinstance(feature, CatchAllFeature):
            return "FALSE"  # The indexer made a category of null, so the model never saw it as missing.
        value = self.stored(feature)
        return f"{value} IS NULL" + f" OR {self.is_nan.format(value)}" * (self.family(feature) in NUMBERS)

    def is_present(self, feature: Feature) -> str:
        """Writes the opposite of `is_missing`. It may itself be null, so it must not be negated."""
        if isinstance(feature, CatchAllFeature):
            return "TRUE"
        return self._unless_nan(feature, f"{self.stored(feature)} IS NOT NULL")

    def _unless_nan(self, feature: Feature, test: str) -> str:
        """Makes a condition false for NaN, which most engines rank above every number."""
        if self.family(feature) not in NUMBERS:
            return test
        return f"{test} AND {self.is_not_nan.format(self.stored(feature))}"

    # Paths

    def filter(self, path: Path) -> str:
        """Writes the condition that picks out the rows which follow a path."""
        return " AND ".join(map(self.condition, path)) or "TRUE"

    def condition(self, condition: Condition) -> str:
        """Writes what a path asks of one feature."""
        if condition.categories == ():
            return self.is_missing(condition.feature) if condition.missing else "FALSE"
        passes = self._value_passes(condition)
        return f"({passes} OR {self._null_or_nan(condition.feature)})" if condition.missing else passes

    def _value_passes(self, condition: Condition) -> str:
        feature, above, at_most = condition.feature, condition.above, condition.at_most
        if condition.categories:
            return self.is_in(feature, condition.categories)
        if at_most is not None:
            # The upper bound already rules out NaN.
            lower = "" if above is None else f"{self.above(feature, above, self.column(feature))} AND "
            return lower + self.at_most(feature, at_most)
        if condition.excluded:
            test = self.is_in(feature, condition.excluded, negate=True)
        elif above is not None:
            test = self.above(feature, above, self.column(feature))
        else:
            return self.is_present(feature)
        return test if condition.missing else self._unless_nan(feature, test)

    # Arithmetic, which makes a dialect a `combiner.Language`

    def apply(self, operator: str, *operands: str) -> str:
        """Writes a call of a function, or an operation in brackets."""
        if operator.isalpha():
            return f"{operator}({', '.join(operands)})"
        return f"({self.chain(operands, ' ') if operator == '+' else f' {operator} '.join(operands)})"

    def add_up(self, terms: Sequence[str]) -> str:
        """Writes a sum in brackets, with each term on a new line."""
        added = self.chain(terms, "\n")
        return f"(\n{added}\n)"

    def chain(self, terms: Sequence[str], gap: str) -> str:
        """Writes a sum with no brackets around it. `gap` comes before each plus sign."""
        plus = f"{gap}+ "
        while len(terms) > _TERMS_PER_SUM:
            starts = range(0, len(terms), _TERMS_PER_SUM)
            terms = [f"({plus.join(terms[at : at + _TERMS_PER_SUM])})" for at in starts]
        return plus.join(terms)

    def choose(self, whens: Sequence[tuple[str, str]], otherwise: str, indent: str = "\n") -> str:
        """Writes a CASE, with no ELSE if `otherwise` is empty. With an empty `indent` it takes one line."""
        if not whens:
            return otherwise
        clauses = [f"WHEN {test} THEN {result}" for test, result in whens]
        clauses += [f"ELSE {otherwise}"] if otherwise else []
        return (f"{indent}  " if indent else " ").join(["CASE", *clauses]) + f"{indent or ' '}END"

    def let(self, name: str, values: Sequence[str], body: Body) -> str:
        """Writes `body` so that each number is worked out once, however often the body uses it."""
        written = body([self.typed(self.element(name, at), "double") for at in range(len(values))])
        return self.binding.format(name=name, values=", ".join(values), body=written)

    def typed(self, expression: str, dtype: str) -> str:
        """Gives its type back to a value that has passed through `let`, on an engine that loses it there."""
        return expression

    def kept_uncompiled(self, expression: str, leaves: int) -> str:
        """Keeps a long expression from an engine's compiler, where that would make it slower."""
        return expression

    # A row's inputs, for a blend. An engine that cannot name them repeats their expressions.

    def field(self, name: str, value: str) -> str:
        """Reads an input in the body of `with_row`. `value` is the input's own expression."""
        return value

    def with_row(self, fields: Mapping[str, str], body: str) -> str:
        """Writes `body` together with the inputs that it reads, given by name."""
        return body


def _last_double_that_rounds_down_to(threshold: float) -> float:
    """Returns the largest double which, as a 32-bit float, is not above the threshold."""
    low = float_at_most(threshold)
    middle = low / 2 + float(np.nextafter(np.float32(low), np.float32(np.inf))) / 2
    if not math.isfinite(middle):
        return low
    return middle if float(np.float32(middle)) == low else math.nextafter(middle, -math.inf)
