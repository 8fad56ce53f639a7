"""Reads a time that has no zone as Spark would have: in the session zone of training."""

import datetime as dt
from functools import cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from sparktree.core.errors import SparktreeError
from sparktree.core.values import to_numbers

#: Java's abbreviations, which Spark takes as session zones.
_SHORT_NAMES = {
    "PST": "America/Los_Angeles",
    "CST": "America/Chicago",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "CTT": "Asia/Shanghai",
    "ECT": "Europe/Paris",
    "AET": "Australia/Sydney",
}
_MICROSECOND = dt.timedelta(microseconds=1)
_DAY = 86_400 * 10**6
_EPOCH = dt.datetime(1970, 1, 1)
_FIRST, _LAST = ((dt.datetime(*day) - _EPOCH) // _MICROSECOND for day in ((1, 1, 4), (9999, 12, 28)))


@cache
def zone_named(name: str | None) -> dt.tzinfo | None:
    """Finds a region, or an offset such as +08:00. None stands for this machine's zone, as in `datetime`."""
    if name is None:
        return None
    try:
        if name.startswith(("+", "-")):
            return dt.time.fromisoformat(f"00:00{name}").tzinfo
        return ZoneInfo(_SHORT_NAMES.get(name, name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise SparktreeError(
            f"The model was trained in the time zone {name!r}, which Python does not know here. "
            "Pass times that have a zone, or install tzdata."
        ) from None


def to_instants(wall_times: pa.Array, zone_name: str | None) -> pa.Array:
    """Turns times on the clocks of a zone into instants in UTC.

    A time that the clocks skip or repeat takes the offset from before the change, as in Spark.
    """
    zone = zone_named(zone_name)

    def offsets_at(moments: np.ndarray) -> np.ndarray:
        walls = (_EPOCH + each * _MICROSECOND for each in moments.clip(_FIRST, _LAST).tolist())
        aware = ((wall, wall.replace(tzinfo=zone).astimezone(dt.timezone.utc)) for wall in walls)
        return np.array([(wall - utc.replace(tzinfo=None)) // _MICROSECOND for wall, utc in aware], np.int64)

    # Finding an offset is slow, so it is done once a day, and for each time only when the clocks change.
    moments = to_numbers(wall_times)
    days, day_of = np.unique(moments // _DAY, return_inverse=True)
    at_dawn = offsets_at(days * _DAY)
    offsets, changes = at_dawn[day_of], (at_dawn != offsets_at((days + 1) * _DAY))[day_of]
    offsets[changes] = offsets_at(moments[changes])
    missing = wall_times.is_null().to_numpy(zero_copy_only=False)
    return pa.array(moments - offsets, pa.timestamp("us", "UTC"), mask=missing)
