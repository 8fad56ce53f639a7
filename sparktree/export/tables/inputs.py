"""Writes the Spark SQL that turns a feature's value, of any type, into the double that the walk reads.

That double is a number for a cut, a code from 1 for a category, and 0 or 1 for whether the value is present.
It is null for a value that is missing, and for a category that training never saw.
"""

import zlib
from typing import NamedTuple

from sparktree.core.dtypes import NUMBERS, TIMES
from sparktree.core.spec import Feature
from sparktree.core.values import comparable_cuts, rounds_up
from sparktree.export.sql.dialects import SPARK
from sparktree.export.tables.constants import constant, typed_array

#: Up to this many texts are quicker to try one by one than to hash.
_FEW_CATEGORIES = 12


class Input(NamedTuple):
    """One of the doubles that stand for a row."""

    #: The feature's position among those that the model uses.
    feature: int
    asks_missing: bool


def as_input(feature: Feature, value: str, asks_missing: bool) -> str:
    """Writes the double for `value`, which is the SQL that reads the feature."""
    if asks_missing:
        return f"double({_is_present(feature, value)})"
    if feature.categorical:
        return _text_code(feature, value) if feature.family == "string" else _code(feature, value)
    return _number(feature, value)


def cuts_of(feature: Feature) -> list[float]:
    """Returns what each of the feature's thresholds becomes, beside the doubles of `as_input`."""
    return _as_doubles(feature) if _fits_doubles(feature) else list(range(1, len(feature.values) + 1))


def _is_present(feature: Feature, value: str) -> str:
    return f"isnotnull(nanvl(double({value}), NULL))" if feature.family in NUMBERS else f"isnotnull({value})"


def _number(feature: Feature, value: str) -> str:
    """Writes a number or a time as a double.

    A value that a double might round across a cut is replaced by its position among the cuts.
    """
    exact = _exact(feature, value)
    if _fits_doubles(feature):
        return f"nanvl(double({exact}), NULL)"
    cuts = feature.values if feature.family == "integer" else _as_integers(feature)
    below = [
        f"{exact} < {cut + 1}" if rounds_up(cut) else f"{exact} <= {SPARK.literal(cut, 'integer')}"
        for cut in cuts
    ]
    return _position(f"array({', '.join(below)}, {_is_present(feature, value)})", "TRUE")


def _text_code(feature: Feature, value: str) -> str:
    text = SPARK.as_category(feature, value)
    if len(feature.values) <= _FEW_CATEGORIES:
        return _position(constant(feature.values, "array<string>"), text)
    # Spark searches a map key by key, so the categories are spread over many small maps, by a hash.
    maps: list[dict[str, int]] = [{} for _ in range(1 << len(feature.values).bit_length())]
    for code, category in enumerate(feature.values, 1):
        maps[zlib.crc32(category.encode()) % len(maps)][category] = code
    place = f"int(crc32(binary({text})) & {len(maps) - 1})"
    return f"try_element_at(get({constant(maps, 'array<map<string,double>>')}, {place}), {text})"


def _code(feature: Feature, value: str) -> str:
    if _fits_doubles(feature):
        keys = constant(_as_doubles(feature), "array<double>")
        return _position(keys, f"double({_exact(feature, value)}) + 0D")  # Adding zero turns -0.0 into 0.0.
    keys, key = typed_array(feature.values, feature.dtype), SPARK.cast(value, feature.dtype)
    if feature.family in TIMES:
        return _position(keys, key)
    # The column may now hold other numbers, which the feature's own type would round or could not hold.
    in_range = f"{value} >= array_min({keys}) AND {value} <= array_max({keys})"
    return f"if({in_range}, if({key} <=> {value}, {_position(keys, key)}, NULL), NULL)"


def _position(keys: str, key: str) -> str:
    """Writes a key's position in an array, counted from 1. It is null for a key that is absent."""
    return f"double(nullif(array_position({keys}, {key}), 0))"


def _exact(feature: Feature, value: str) -> str:
    """Writes the value as a number, with nothing rounded that training did not round."""
    if feature.family in TIMES or feature.family == "float":
        value = SPARK.cast(value, feature.dtype)
    if feature.family == "timestamp_ntz":
        minutes = f"(bigint(unix_date(date({value}))) * 24 + hour({value})) * 60 + minute({value})"
        return f"(({minutes}) * 60000000 + bigint(date_part('SECOND', {value}) * 1000000))"
    function = {"date": "unix_date", "timestamp": "unix_micros"}.get(feature.family)
    return f"{function}({value})" if function else value


def _as_doubles(feature: Feature) -> list[float]:
    return comparable_cuts(feature.values, feature.dtype, integers=False).tolist()


def _as_integers(feature: Feature) -> list[int]:
    return comparable_cuts(feature.values, feature.dtype, integers=True).tolist()


def _fits_doubles(feature: Feature) -> bool:
    """Tells whether values that are turned into doubles still compare with the feature's as they should."""
    if feature.family == "integer" or feature.family in TIMES:
        return all(abs(each) < 2**53 for each in _as_doubles(feature))
    return not (feature.family == "decimal" and feature.categorical)
