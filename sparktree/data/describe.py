"""Decides from a table's schema what to train on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sparktree.core.dtypes import NUMBERS, family_of, is_usable
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.spec import Feature, Label, Slot, name_some, require_column
from sparktree.data.limits import MAX_FEATURES
from sparktree.data.schema import TableColumn, category_names, is_category, slot_attributes
from sparktree.settings import Settings

#: Reads the least and the greatest length of some Vector and array columns, which a schema does not tell.
MeasureLengths = Callable[[list[TableColumn]], list[tuple[int, int]]]


@dataclass(frozen=True)
class Description:
    """Which columns of a table are read for training, and what each is for."""

    #: The label, and any of the weight, frequency and validation indicator, by those words.
    roles: Mapping[str, TableColumn]
    #: The columns that hold the features, each with how many it holds.
    inputs: tuple[tuple[TableColumn, int], ...]
    #: Only an ordered categorical has `values` yet. They are its categories, from the lowest up.
    features: tuple[Feature, ...]
    regression: bool
    #: Whether the user listed the features. Then one that cannot be used is an error, and is not left out.
    listed: bool

    @property
    def columns(self) -> list[TableColumn]:
        """All that is read of the table, in the order in which it is read."""
        return [*self.roles.values(), *(column for column, _ in self.inputs)]

    @property
    def label(self) -> Label:
        """The label's name and type. Its classes are not known yet."""
        return Label(self.roles["label"].name, self.roles["label"].dtype)

    @property
    def numeric(self) -> list[int]:
        """The positions of the features that are cut, and not grouped."""
        return [at for at, feature in enumerate(self.features) if not feature.categorical]


def describe(columns: Sequence[TableColumn], settings: Settings, measure: MeasureLengths) -> Description:
    """Finds the label and the features among a table's columns, or raises an error that says why not."""
    roles = _find_roles(columns, settings)
    listed = settings.featureCols is not None
    excluded = {each.path for each in _named(columns, settings.excludeCols or (), "excluded")}
    chosen = _feature_columns(columns, settings.featureCols, roles)
    candidates = [each for each in chosen if each.path not in excluded]
    categorical = {each.path for each in _named(columns, settings.categoricalCols or (), "categorical")}
    widths = _widths(candidates, measure)
    _report_unusable([each for each in candidates if not widths[each.path]], len(candidates), listed)
    inputs = tuple((each, widths[each.path]) for each in candidates if widths[each.path])
    _check_width(inputs)
    features = [
        feature for each, width in inputs for feature in _features(each, width, each.path in categorical)
    ]
    return Description(roles, inputs, _with_unique_names(features), settings.regression, listed)


def _find_roles(columns: Sequence[TableColumn], settings: Settings) -> dict[str, TableColumn]:
    names = {
        "label": settings.labelCol,
        "weight": settings.weightCol,
        "frequency": settings.frequencyCol,
        "validation indicator": settings.validationIndicatorCol,
    }
    top_level = _top_level_names(columns)
    roles = {}
    for role, name in names.items():
        if name or role == "label":
            spelled = require_column(name or "", top_level, role)
            roles[role] = next(each for each in columns if each.path[0] == spelled)
            _check_role(role, roles[role], settings.regression)
    return roles


def _top_level_names(columns: Sequence[TableColumn]) -> list[str]:
    structs = dict.fromkeys(each.path[0] for each in columns if len(each.path) > 1)
    return [each.name for each in columns if len(each.path) == 1] + list(structs)


def _check_role(role: str, column: TableColumn, regression: bool) -> None:
    dtype = "struct" if len(column.path) > 1 else column.container or column.dtype
    if role == "validation indicator":
        fits, needed = dtype == "boolean", "a boolean"
    elif role == "label" and not regression:
        fits, needed = is_usable(dtype), "text, a number, a boolean or a date"
    else:
        fits, needed = family_of(dtype) in NUMBERS, "a number" + ", for regression" * (role == "label")
    if not fits:
        raise SparktreeError(
            f"The {role} column {column.path[0]!r} holds {dtype} values, and must be {needed}."
        )


def _named(columns: Sequence[TableColumn], names: Sequence[str], role: str) -> list[TableColumn]:
    """Returns the columns that some names stand for. A struct's name stands for all its fields."""
    under: dict[str, list[TableColumn]] = {}
    for column in columns:
        for depth in range(len(column.path)):
            under.setdefault(".".join(column.path[: depth + 1]), []).append(column)
    spelled = (name if name in under else require_column(name, under, role) for name in names)
    return [column for name in spelled for column in under[name]]


def _feature_columns(
    columns: Sequence[TableColumn], listed: Sequence[str] | None, roles: Mapping[str, TableColumn]
) -> list[TableColumn]:
    taken = [column.path for column in roles.values()]
    if listed is None:
        chosen = [column for column in columns if column.path not in taken]
    else:
        chosen = _named(columns, listed, "feature")
    if clashes := [column.name for column in chosen if column.path in taken]:
        raise SparktreeError(
            f"{name_some(clashes)} cannot be both a feature and the label, weight, frequency or indicator."
        )
    if repeated := [name for name, times in Counter(each.name for each in chosen).items() if times > 1]:
        raise SparktreeError(
            f"More than one feature is named {name_some(repeated)}. Rename or drop all but one."
        )
    return chosen


def _widths(columns: Sequence[TableColumn], measure: MeasureLengths) -> dict[tuple[str, ...], int]:
    """Returns how many features each column holds, which is 0 if a tree cannot use it."""
    widths, unknown = {}, []
    for column in columns:
        if not column.container:
            widths[column.path] = int(is_usable(column.dtype))
        else:
            widths[column.path] = column.attributes.get("num_attrs", 0)
            if not widths[column.path] and family_of(column.dtype) in NUMBERS:
                unknown.append(column)
    for column, (shortest, longest) in zip(unknown, measure(unknown) if unknown else [], strict=True):
        widths[column.path] = longest if column.container == "vector" or shortest == longest else 0
    return widths


def _report_unusable(unusable: list[TableColumn], candidates: int, listed: bool) -> None:
    if not candidates:
        raise SparktreeError("No usable feature: the table has only the label, and any excluded columns.")
    if not unusable:
        return
    named = ", ".join(f"{each.name!r} ({each.container or each.dtype})" for each in unusable)
    arrays = any(each.container == "array" for each in unusable)
    fault = (
        f"{named}: a tree cannot use that type" + ". An array must hold numbers, as many in each row" * arrays
    )
    if len(unusable) == candidates:
        raise SparktreeError(f"No usable feature: {fault}.")
    if listed:
        raise SparktreeError(f"Unusable features {fault}.")
    warn(f"Left out {fault}.")


def _check_width(inputs: Sequence[tuple[TableColumn, int]]) -> None:
    if (features := sum(width for _, width in inputs)) > MAX_FEATURES:
        widest, width = max(inputs, key=lambda each: each[1])
        share = f", {width:,} of them in {widest.name!r}" if width > 1 else ""
        raise SparktreeError(
            f"The table has {features:,} features{share}, past the limit of {MAX_FEATURES:,}. Choose fewer."
        )


def _features(column: TableColumn, width: int, as_category: bool) -> list[Feature]:
    def feature(name: str, index: int | None, attribute: Mapping[str, Any]) -> Feature:
        names = category_names(attribute) if family_of(column.dtype) in NUMBERS else ()
        dtype = "string" if names else column.dtype
        categorical = as_category or is_category(attribute) or dtype in ("string", "boolean")
        slot = Slot(column.path[0], index, names, column.path[1:], column.container == "array")
        order = () if as_category else column.order
        return Feature(name, dtype, categorical, order, None if slot == Slot(name) else slot, column.zone)

    if not column.container:
        return [feature(column.name, None, column.attributes)]
    described = slot_attributes(column)
    attributes = [described.get(index, {}) for index in range(width)]
    return [feature(each.get("name", f"{column.name}[{at}]"), at, each) for at, each in enumerate(attributes)]


def _with_unique_names(features: list[Feature]) -> tuple[Feature, ...]:
    """Renames each slot of a Vector or an array that has the same name as another feature."""
    times = Counter(feature.name for feature in features)
    return tuple(
        replace(each, name=f"{each.slot.column}[{each.slot.index}]:{each.name}")
        if each.slot and each.slot.index is not None and times[each.name] > 1
        else each
        for each in features
    )
