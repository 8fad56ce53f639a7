"""Turns the text of flags into values, and gives each of the settings a flag."""

import argparse
import csv
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from shlex import quote
from typing import Any

from sparktree.core.fitted import FittedModel
from sparktree.io.options import KINDS
from sparktree.metrics.drift import check_drift_settings
from sparktree.settings import SETTINGS, Kind, Setting


def names(text: str) -> list[str]:
    """Splits a list of names at its commas. Double quotes protect a name that holds a comma."""
    return next(csv.reader([text], skipinitialspace=True), [])


def pair(text: str) -> tuple[str, str]:
    """Splits KEY=VALUE at its first equals sign."""
    key, sign, value = text.partition("=")
    if not key or not sign:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value


def column_type(text: str) -> tuple[str, str]:
    """Splits COL=KIND at its last equals sign, since a column's name may hold one."""
    name, _, kind = text.rpartition("=")
    if not name or kind not in KINDS:
        raise argparse.ArgumentTypeError(f"expected COL={'|'.join(KINDS)}, not {text!r}")
    return name, kind


def fraction(text: str) -> float:
    """Reads a number above 0 and below 1."""
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, not {text}")
    return float(text)


def count(text: str) -> int:
    """Reads a whole number that is not negative."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a whole number from 0, not {text!r}")
    return int(text)


def json_object(text: str) -> dict[str, Any]:
    """Reads the text of a JSON object."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError(f'expected a JSON object such as {{"yes": ...}}, not {text!r:.60}')
    return value


def _json_or_balanced(text: str) -> Any:
    return text if text == "balanced" else json_object(text)


NAMES: dict[str, Any] = {"type": names, "action": "extend", "metavar": "COL,..."}
PAIRS: dict[str, Any] = {"type": pair, "action": "append", "default": [], "metavar": "KEY=VALUE"}

_BY_FORM: dict[str, dict[str, Any]] = {
    "column": {"metavar": "COL"},
    "columns": NAMES,
    "switch": {"action": argparse.BooleanOptionalAction},
    "class": {"metavar": "VALUE"},
    "json": {"type": _json_or_balanced, "metavar": "JSON"},
}
#: Any other setting's flag is its name with hyphens.
_SHORTER = {
    "labelCol": "--label",
    "featureCols": "--features",
    "excludeCols": "--exclude",
    "categoricalCols": "--categorical",
    "weightCol": "--weight",
    "frequencyCol": "--frequency",
    "validationIndicatorCol": "--validation-col",
    "numTrees": "--trees",
    "missing": "--missing-values",  # --missing names a text that stands for no value.
}
FLAGS = {name: _SHORTER.get(name) or "--" + re.sub("([A-Z])", r"-\1", name).lower() for name in SETTINGS}


def add_settings(group: Any, names: Iterable[str], **more: Any) -> None:
    """Adds a flag for each of these settings to a parser or a group. `more` overrides argparse's keywords."""
    for name in names:
        setting = SETTINGS[name]
        kind = setting.kind
        how = {"choices": kind.choices} if kind.choices else _BY_FORM.get(kind.form)
        how = how or {"type": partial(_number, kind), "metavar": "N"}
        group.add_argument(FLAGS[name], dest=dest(name), **{"help": _help(setting), **how, **more})


def _number(kind: Kind, text: str) -> float:
    with suppress(ValueError):
        if kind.holds(value := int(text) if kind.form == "whole" else float(text)):
            return value
    raise argparse.ArgumentTypeError(f"must be {kind.wanted}, not {text!r}")


def _help(setting: Setting) -> str:
    is_shown = setting.default is not None and setting.name != "labelCol"
    return (setting.doc + (f" (default: {setting.default})" if is_shown else "")).replace("%", "%%")


def dest(name: str) -> str:
    """Returns the attribute under which argparse keeps a setting's value."""
    return "missing_values" if name == "missing" else name


def given_settings(args: argparse.Namespace) -> dict[str, Any]:
    """Returns the settings that the user has given. The others keep the library's defaults."""
    return {name: value for name in SETTINGS if (value := getattr(args, dest(name), None)) is not None}


def drift_options(args: argparse.Namespace, model: FittedModel) -> dict[str, Any]:
    """Returns the keywords for `drift` that the flags give, after a check that they fit the model."""
    check_drift_settings(model, args.drift_limit, args.drift_ignore)
    return {"limit": args.drift_limit, "ignore": args.drift_ignore}


def spell_flag(name: str, value: Any) -> str:
    """Writes a field of ReadOptions or WriteOptions as a person would type it in a shell."""
    flag = "--" + {"types": "type", "options": "option"}.get(name, name).replace("_", "-")
    if isinstance(value, Mapping):
        value = [f"{key}={each}" for key, each in value.items()]
    values = [] if value is True else [value] if isinstance(value, str) else value
    return " ".join(f"{flag}{'=' if each.startswith('-') else ' '}{quote(each)}" for each in values) or flag
