"""Builds a tree from its textbook form. The form holds no counts, so each leaf counts as one row."""

import contextlib
import datetime as dt
import graphlib
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sparktree.core.arrays import starts_of
from sparktree.core.dtypes import NUMBERS, dtype_of, family_of, format_value, from_json, is_usable, to_json
from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedTree
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, LEAF, MAX_NODE_STATS, MAX_NODES, Nodes
from sparktree.core.spec import Feature, Label, Spec, name_some
from sparktree.core.values import plain, to_python
from sparktree.export.textbook import MISSING_KEYS, OR_MISSING, cut_keys, look_like_cut

#: The types that a threshold may be written in. Integers come second, for those that a double would round.
_THRESHOLD_READERS: dict[str, Callable[[str], Any]] = {
    "double": float,
    "bigint": lambda text: int(text) if text.lstrip("-").isdecimal() else float(text),
    "decimal(38,18)": Decimal,
    "date": dt.date.fromisoformat,
    "timestamp_ntz": dt.datetime.fromisoformat,
    "timestamp": dt.datetime.fromisoformat,
}
_AS_CATEGORIES = "If these are categories, write each key as a tuple of one."


class _Split(NamedTuple):
    """A split as the dict writes it, before its threshold or categories have a type."""

    name: str
    kind: int
    subtrees: list[Any]
    threshold: str = ""
    groups: Sequence[tuple[Any, ...]] = ()
    #: The branch that takes missing values, counted from 1.
    default: int = 0


def from_dict(root: Any, order: Sequence[str] | None, label: str, regression: bool) -> FittedTree:
    """Builds the tree that nested dicts describe. `order` lists its features, and `label` names its label."""
    if not isinstance(label, str):
        raise SparktreeError(f"label must be the name of the label column, not {label!r:.80}.")
    splits = _read_splits(root)
    _check_size(splits)
    coded = {name: _feature(name, own) for name, own in _by_feature(splits.values(), order).items()}
    positions = {name: position for position, name in enumerate(coded)}

    subtrees = [root]
    asked: dict[int, _Split] = {}
    for node, subtree in enumerate(subtrees):  # The list grows, level by level, as it is read.
        while (split := splits.get(id(subtree))) and len(split.subtrees) == 1:
            subtrees[node] = subtree = split.subtrees[0]  # A split with one branch decides nothing.
        if split:
            asked[node] = split
            subtrees += split.subtrees

    size = len(subtrees)
    nodes = Nodes.leaves(np.ones(size), np.zeros((size, 1)), np.zeros(size, np.int64))
    lookups: list[tuple[int, int, int]] = []
    for node, split in asked.items():
        codes = coded[split.name][1]
        nodes.kind[node], nodes.feature[node] = split.kind, positions[split.name]
        nodes.child_count[node], nodes.default[node] = len(split.subtrees), split.default
        nodes.cut[node] = codes[split.threshold] if split.kind == CUT else 0
        lookups += [
            (node, codes[each], branch) for branch, group in enumerate(split.groups) for each in group
        ]
    nodes.first_child = 1 + starts_of(nodes.child_count)
    owners, categories, taken = np.array(lookups, np.int64).reshape(-1, 3).T
    nodes.set_lookups(*np.unique(owners, return_inverse=True), categories, taken)

    leaves = [subtree for node, subtree in enumerate(subtrees) if node not in asked]
    spec = Spec(tuple(feature for feature, _ in coded.values()), _fill(nodes, leaves, label, regression))
    return FittedTree(spec, nodes.subtrees(), training={"source": "from_dict"})


def _read_splits(root: Any) -> dict[int, _Split]:
    """Reads the split in each dict, level by level, and returns them by the dict's identity."""
    splits: dict[int, _Split] = {}
    subtrees = [root]
    for subtree in subtrees:
        if isinstance(subtree, Mapping) and id(subtree) not in splits:
            splits[id(subtree)] = split = _read_split(subtree)
            subtrees += split.subtrees
    return splits


def _read_split(subtree: Mapping[Any, Any]) -> _Split:
    name, below = next(iter(subtree.items()), (None, None))
    if len(subtree) != 1 or not isinstance(name, str) or not isinstance(below, Mapping) or not below:
        raise SparktreeError(
            f"A split must read {{'feature name': {{branch: subtree, …}}}}, not {reprlib.repr(subtree):.200}."
        )
    if look_like_cut(below):
        return _read_cut(name, below)
    if set(below) == set(MISSING_KEYS):
        return _Split(name, IS_MISSING, [below[key] for key in MISSING_KEYS])
    return _read_groups(name, below)


def _read_cut(name: str, below: Mapping[str, Any]) -> _Split:
    sides = {key.removesuffix(OR_MISSING): subtree for key, subtree in below.items()}
    threshold = next(iter(sides)).partition(" ")[2]
    keys = cut_keys(threshold)
    defaults = [branch for branch, key in enumerate(keys, 1) if key + OR_MISSING in below]
    if len(below) != 2 or set(sides) != set(keys) or len(defaults) > 1:
        raise SparktreeError(
            f"A cut of {name!r} needs '<= ' and '> ' with the same threshold, and {OR_MISSING!r} after at "
            f"most one, not {name_some(below)}. {_AS_CATEGORIES}"
        )
    return _Split(name, CUT, [sides[key] for key in keys], threshold, default=sum(defaults))


def _read_groups(name: str, below: Mapping[Any, Any]) -> _Split:
    keys = [key if isinstance(key, tuple) else (key,) for key in below]
    groups = [tuple(each for each in key if each is not None) for key in keys]
    listed = [each for key in keys for each in key]
    if not all(groups) or len(set(listed)) < len(listed):
        raise SparktreeError(f"The branches of {name!r} repeat a category or have none: {name_some(below)}.")
    default = sum(branch for branch, key in enumerate(keys, 1) if None in key)
    return _Split(name, GROUPS, list(below.values()), groups=groups, default=default)


def _check_size(splits: dict[int, _Split]) -> None:
    """Refuses a dict that contains itself, or that stands for too many nodes.

    A dict may be used in many places, so a small input can stand for a huge or an endless tree.
    """
    below = {key: [id(each) for each in split.subtrees] for key, split in splits.items()}
    sizes: dict[int, int] = {}
    try:
        for key in graphlib.TopologicalSorter(below).static_order():
            sizes[key] = 1 + sum(sizes[each] for each in below.get(key, ()))
            if sizes[key] > MAX_NODES:
                raise SparktreeError(f"The dict passes the limit of {MAX_NODES:,} nodes.")
    except graphlib.CycleError:
        raise SparktreeError("The dict contains itself, so it is not a tree.") from None


def _by_feature(splits: Iterable[_Split], order: Sequence[str] | None) -> dict[str, list[_Split]]:
    found: dict[str, list[_Split]] = {}
    for split in splits:
        found.setdefault(split.name, []).append(split)
    names = list(found if order is None else order)
    if (
        isinstance(order, str)
        or not all(isinstance(name, str) for name in names)
        or len({*names}) < len(names)
    ):
        raise SparktreeError(f"features must be a list of different names, not {order!r:.200}.")
    if absent := sorted(found.keys() - {*names}):
        raise SparktreeError(f"The dict splits on {name_some(absent)}, which features does not list.")
    return {name: found.get(name, []) for name in names}


def _feature(name: str, splits: list[_Split]) -> tuple[Feature, dict[Any, int]]:
    """Returns a feature, and the code of each of its thresholds or categories as the dict writes them."""
    thresholds = [split.threshold for split in splits if split.kind == CUT]
    categories = [each for split in splits for group in split.groups for each in group]
    if thresholds and categories:
        raise SparktreeError(f"The dict has both cuts and categories for {name!r}: {name_some(categories)}.")
    dtype, read = (
        _read_thresholds(name, thresholds) if thresholds else _typed(categories, f"categories of {name!r}")
    )
    codes = {value: code for code, value in enumerate(sorted(set(read)), 1)}
    written = {key: codes[value] for key, value in zip(thresholds or categories, read, strict=True)}
    return Feature(name, dtype, not thresholds, tuple(codes)), written


def _read_thresholds(name: str, texts: list[str]) -> tuple[str, list[Any]]:
    """Reads thresholds in the first type that spells them as written, or else in the first that can."""
    readings = []
    for dtype, read in _THRESHOLD_READERS.items():
        family = family_of(dtype)
        with contextlib.suppress(ValueError, ArithmeticError):
            values = [from_json(to_json(read(text)), family) for text in texts]
            if [format_value(value, family) for value in values] == texts:
                return dtype, values
            readings.append((dtype, values))
    if not readings:
        raise SparktreeError(
            f"The cuts of {name!r} must be all numbers, all dates or all times: {name_some(texts)}. "
            f"{_AS_CATEGORIES}"
        )
    return readings[0]


def _typed(values: list[Any], what: str) -> tuple[str, list[Any]]:
    """Returns the one type that the values have, and the values as a model file holds them."""
    if not values:
        return "string", []
    try:
        column = plain(pa.array(values))
        dtype = dtype_of(column.type)
        # Arrow would quietly take True for 1.0, and a time for its date.
        kinds = {(isinstance(each, bool | np.bool_), isinstance(each, dt.datetime)) for each in values}
        if is_usable(dtype) and not column.null_count and len(kinds) == 1:
            return dtype, to_python(column)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass
    examples = {(type(each), each != each if isinstance(each, float) else False): each for each in values}
    raise SparktreeError(
        f"The {what} must be of one type (text, number, boolean, date or time), and none may be None or NaN. "
        f"Among them are {reprlib.repr(list(examples.values()))}."
    )


def _fill(nodes: Nodes, leaves: list[Any], name: str, regression: bool) -> Label:
    """Sets every node's weight and stats from the labels at the leaves."""
    dtype, labels = _typed(leaves, "leaves")
    at_leaves = np.flatnonzero(nodes.kind == LEAF)
    if regression:
        if family_of(dtype) not in NUMBERS or not np.isfinite(numbers := np.array(labels, float)).all():
            raise SparktreeError("The leaves of a regression tree must be finite numbers.")
        label = Label(name, "double")
        nodes.stats[at_leaves, 0] = numbers
    else:
        columns = {each: column for column, each in enumerate(sorted(set(labels)))}
        if len(nodes) * len(columns) > MAX_NODE_STATS:
            raise SparktreeError(
                f"The dict passes the limit of {MAX_NODE_STATS:,} nodes × classes. "
                "If its leaves are quantities, pass regression=True."
            )
        label = Label(name, dtype, tuple(columns))
        nodes.stats = np.zeros((len(nodes), len(columns)))
        nodes.stats[at_leaves, [columns[each] for each in labels]] = 1
    for splits in reversed(nodes.split_levels()):
        nodes.weight[splits] = nodes.sum_children(splits, nodes.weight)
        nodes.stats[splits] = nodes.sum_children(splits, nodes.stats)
    nodes.rows = nodes.weight.copy()
    if regression:
        nodes.stats /= nodes.weight[:, None]
    return label
