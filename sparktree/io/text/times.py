"""How dates and times are spelled. Each spelling is a pattern whose named groups hold the parts."""

import datetime as dt
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.zones import to_instants

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_NAMED_MONTH = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _MONTH, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d{4}|\d\d)"
_ZONE = r"(?P<zone>z|utc|gmt|(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    rf" ?(?P<half>[ap]m)? ?{_ZONE}?)?"
)
_USUAL = {
    "ymd": rf"(?P<year>\d{{4}})[-/.]{_MONTH}[-/.]{_DAY}{_CLOCK}",
    "dmy": rf"{_DAY}[-/.]{_MONTH}[-/.]{_YEAR}{_CLOCK}",
    "mdy": rf"{_MONTH}[-/.]{_DAY}[-/.]{_YEAR}{_CLOCK}",
    "d-month": rf"{_DAY}[-/ ]?{_NAMED_MONTH}[-/, ]*{_YEAR}{_CLOCK}",
    "month-d": rf"{_NAMED_MONTH}[- ]{_DAY}[-, ]+{_YEAR}{_CLOCK}",
}
FORMAT_OPTIONS = ("timestampformat", "dateformat")
SPELLINGS = (*FORMAT_OPTIONS, *_USUAL)
#: The letters of Spark's datetime patterns.
_NUMBERED = {
    "y": "year",
    "M": "month",
    "d": "day",
    "D": "ordinal",
    "H": "hour",
    "h": "hour",
    "m": "minute",
    "s": "second",
}
_WORDED = {"S": r"(?P<fraction>\d+)", "a": "(?P<half>[ap]m)", "E": "[a-z]+", **dict.fromkeys("XxZz", _ZONE)}
_MICROS = 1_000_000


def patterns(options: Mapping[str, str]) -> dict[str, str]:
    """Returns each spelling's pattern, in the order in which to try them. The user's formats come first."""
    given = {key: _from_format(options[key]) for key in FORMAT_OPTIONS if key in options}
    return {name: f"(?i)^(?:{pattern})$" for name, pattern in (given | _USUAL).items()}


def _from_format(format: str) -> str:
    """Turns one of Spark's datetime formats, such as yyyy-MM-dd, into a pattern."""

    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text.startswith("MMM"):
            return _NAMED_MONTH
        if text == "yy":
            return r"(?P<yy>\d\d)"
        if text[0] in _NUMBERED:
            most = {"y": 4, "D": 3}.get(text[0], 2)
            return rf"(?P<{_NUMBERED[text[0]]}>\d{{{min(len(text), most)},{most}}})"
        if text[0] in _WORDED:
            return _WORDED[text[0]]
        if token[1]:
            raise SparktreeError(
                f"The date format {format!r} has {text!r}. Its letters may be yMdDEHhmsSaXZ."
            )
        return {"[": "(?:", "]": ")?"}.get(text) or re.escape(text.strip("'"))

    return re.sub(r"([A-Za-z])\1*|'[^']*'|.", translate, format)


class Moments(NamedTuple):
    """What one pattern finds in some cells. Each array has one entry for each cell."""

    is_valid: Array
    #: Microseconds since 1970: in UTC if the cell has a zone, and else on the cell's own clock.
    micros: Array
    has_clock: Array
    has_zone: Array
    #: Whether the year has two digits, in a spelling that the user did not give.
    has_short_year: Array
    #: Whether a year of two digits was taken for a year that is still to come.
    is_future: Array


def parse(cells: pa.Array, pattern: str, first_year: int = 0) -> Moments:
    """Reads the cells that match a pattern.

    A year of two digits is one of the hundred from `first_year`. By default those start at 1969, as in
    Python, or at 2000 in a format that the user gave, as in Spark.
    """
    found = pc.extract_regex(cells, pattern)
    parts = dict(zip((field.name for field in found.type), found.flatten(), strict=True))

    def text(name: str) -> pa.Array:
        return pc.ascii_lower(parts[name].fill_null("")) if name in parts else pa.repeat("", len(cells))

    def length(name: str) -> Array:
        return pc.binary_length(text(name)).to_numpy()

    def number(name: str, default: int = 0) -> Array:
        if name not in parts:
            return np.full(len(cells), default)
        return pc.if_else(length(name) > 0, text(name), str(default)).cast(pa.int64()).to_numpy()

    def equals(name: str, value: str) -> Array:
        return pc.equal(text(name), value).to_numpy(zero_copy_only=False)

    year_part, default_first = ("yy", 2000) if "yy" in parts else ("year", 1969)
    year, is_short, first_year = number(year_part, 1970), length(year_part) == 2, first_year or default_first
    year = np.where(is_short, first_year + (year - first_year) % 100, year)
    named_month = pc.index_in(pc.utf8_slice_codeunits(text("name"), 0, 3), pa.array(MONTHS))
    month = 1 + named_month.fill_null(0).to_numpy() if "name" in parts else number("month", 1)
    first = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    unit = "ordinal" if "ordinal" in parts else "day"
    day = first.astype("datetime64[D]") + number(unit, 1) - 1
    in_range = day.astype("datetime64[Y]" if unit == "ordinal" else "datetime64[M]") == first

    hour, minute, second = number("hour"), number("minute"), number("second")
    in_range &= (year > 0) & (month >= 1) & (month <= 12) & (hour < 24) & (minute < 60) & (second < 60)
    hour = np.where(length("half") > 0, hour % 12 + 12 * equals("half", "pm"), hour)
    offset = (60 * number("zone_hour") + number("zone_minute")) * np.where(equals("sign", "-"), -1, 1)
    seconds = ((day.astype(np.int64) * 24 + hour) * 60 + minute - offset) * 60 + second
    fraction = (
        pc.utf8_slice_codeunits(pc.ascii_rpad(text("fraction"), 6, "0"), 0, 6).cast(pa.int64()).to_numpy()
    )
    is_valid = found.is_valid().to_numpy(zero_copy_only=False) & in_range
    micros, is_future = seconds * _MICROS + fraction, is_short & (year > dt.date.today().year)
    return Moments(is_valid, micros, length("hour") > 0, length("zone") > 0, length("year") == 2, is_future)


def as_time(
    cells: pa.Array, spelled: list[str], dtype: str, first_year: int = 0, zone: str = "UTC"
) -> pa.Array:
    """Converts each cell by the first of the patterns that it matches. Any other cell is missing.

    In a column of the type `timestamp`, a cell that has no zone is a time in `zone`.
    """
    is_read, has_zone = np.zeros((2, len(cells)), bool)
    micros = np.zeros(len(cells), np.int64)
    for pattern in spelled:
        moments = parse(cells, pattern, first_year)
        is_new = moments.is_valid & ~is_read
        micros[is_new], has_zone[is_new] = moments.micros[is_new], moments.has_zone[is_new]
        is_read |= is_new
    if dtype == "date":
        return pa.array((micros // (86_400 * _MICROS)).astype(np.int32), pa.date32(), mask=~is_read)
    times = pa.array(micros, pa.timestamp("us"), mask=~is_read)
    if dtype == "timestamp_ntz":
        return times
    instants = times.cast(pa.timestamp("us", "UTC"))
    if (is_read & ~has_zone).any():
        instants = pc.if_else(has_zone, instants, to_instants(times, zone))
    return instants.cast(pa.timestamp("us", zone))
