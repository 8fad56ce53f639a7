"""The model file: one JSON document. Reading it checks everything and never runs code."""

import itertools
import json
from dataclasses import asdict
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, starts_of
from sparktree.core.combination import LINKS
from sparktree.core.dtypes import arrow_type, family_of, from_json, is_usable, to_json
from sparktree.core.errors import ModelFileError
from sparktree.core.fitted import FITTED_KINDS, FittedModel
from sparktree.core.nodes import CUT, GROUPS, IS_MISSING, LEAF, MAX_NODE_STATS, MAX_NODES, Nodes
from sparktree.core.spec import Feature, Label, Slot, Spec

FORMAT = "sparktree"
VERSION = 3
MAX_BYTES = 2**31

#: What version 2 added, as version 1 implies it.
_NEW_IN_2: dict[str, Any] = {"trees": None, "positive": None, "threshold": None, "reading": {}}
#: What version 3 added, as earlier versions imply it.
_NEW_IN_3: dict[str, Any] = {
    "class_totals": None,
    "importances": None,
    "base": None,
    "link": "identity",
    "class_factors": None,
}


def dumps(model: FittedModel) -> str:
    """Returns the text of a model's file. Equal models give equal text."""
    nodes, label = model.nodes, model.spec.label
    owners, codes, branches = nodes.lookups(np.flatnonzero(nodes.kind == GROUPS))
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": model.kind,
        "trees": model.num_trees,
        "base": _listed(model.base),
        "link": model.link,
        "training": dict(model.training),
        "reading": dict(model.reading),
        "label": {"name": label.name, "type": label.dtype, "classes": [to_json(c) for c in label.classes]},
        "features": [_feature_document(feature) for feature in model.spec.features],
        "smoothing": float(model.smoothing),
        "costs": _listed(model.costs),
        "class_totals": _listed(model.class_totals),
        "class_factors": _listed(model.class_factors),
        "importances": _listed(model.importances),
        "positive": model.positive,
        "threshold": model.threshold,
        "nodes": {
            "kind": nodes.kind.tolist(),
            "feature": nodes.feature.tolist(),
            "cut": nodes.cut.tolist(),
            "children": nodes.child_count.tolist(),
            "default": nodes.default.tolist(),
            "weight": nodes.weight.tolist(),
            **_stats_document(nodes.stats.ravel()),
            **({} if model.trust is None else {"trust": model.trust.tolist()}),
            **({} if np.array_equal(nodes.rows, nodes.weight) else {"rows": nodes.rows.tolist()}),
            **({} if model.adjusted is None else {"answers": model.adjusted.ravel().tolist()}),
        },
        "groups": {"test": owners.tolist(), "category": codes.tolist(), "branch": branches.tolist()},
    }
    return json.dumps(document, ensure_ascii=False, allow_nan=False, separators=(",", ":")) + "\n"


def _stats_document(stats: Array) -> dict[str, list[Any]]:
    """Returns the fields of the file that hold the nodes' statistics.

    Among many classes, a node has rows of only a few. Then only the numbers other than 0 are listed.
    """
    if 4 * np.count_nonzero(stats) >= len(stats):
        return {"stats": stats.tolist()}
    listed = np.flatnonzero(stats)
    return {"stats": stats[listed].tolist(), "zeros_before": (np.diff(listed, prepend=-1) - 1).tolist()}


def _listed(numbers: Array | None) -> list[float] | None:
    return None if numbers is None else numbers.astype(np.float64).ravel().tolist()


def _feature_document(feature: Feature) -> dict[str, Any]:
    document: dict[str, Any] = {"name": feature.name, "type": feature.dtype}
    document["categories" if feature.categorical else "cuts"] = [to_json(value) for value in feature.values]
    if slot := feature.slot:
        document["slot"] = asdict(slot)
    optional = {"zone": feature.zone, "missing": feature.missing_share, "monotone": feature.monotone or None}
    optional["padded"] = feature.padded or None
    return document | {key: value for key, value in optional.items() if value is not None}


def check_size(size: int, source: str) -> None:
    """Refuses a file of `size` bytes that is too large to be a model, before it is read."""
    if size > MAX_BYTES:
        raise ModelFileError(
            f"{source} is not a sparktree model: it passes the limit of {MAX_BYTES:,} bytes."
        )


def loads(text: str | bytes, source: str) -> FittedModel:
    """Reads the text of a model file of any released version. `source` names the file in messages."""
    document = _parse(text, source)
    try:
        _require(_get(document, "version", int) >= 1, "its version is below 1")
        if document["version"] <= VERSION:
            return _model(_upgraded(document))
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise ModelFileError(f"{source} is damaged: {error}.") from None
    raise ModelFileError(
        f"{source} has format version {document['version']}, which is newer than this sparktree reads "
        f"({VERSION}). Upgrade sparktree."
    )


def _parse(text: str | bytes, source: str) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except RecursionError:
        raise ModelFileError(f"{source} is not a sparktree model: its JSON is nested too deeply.") from None
    except ValueError as error:
        head = text[:64].decode("latin-1") if isinstance(text, bytes) else text[:64]
        if FORMAT in head or f'{{"format":"{FORMAT}'.startswith(head):
            raise ModelFileError(f"{source} is truncated or damaged: {error}.") from None
        raise ModelFileError(f"{source} is not a sparktree model: it is not JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ModelFileError(f'{source} is not a sparktree model: it lacks "format": "{FORMAT}".')
    return document


def _upgraded(document: dict[str, Any]) -> dict[str, Any]:
    """Fills in what each later version added, so that the rest of this file knows only the newest."""
    if document["version"] < 2:
        nodes = _get(document, "nodes", dict)
        always_blends = [0] * len(_get(nodes, "kind", list))
        document = _NEW_IN_2 | document | {"nodes": nodes | {"default": always_blends}}
    if document["version"] < 3:
        trees = _get(document, "trees", int, type(None))
        size = {"kind": "tree", "trees": 1} if trees is None else {"kind": "forest"}
        document = _NEW_IN_3 | document | size
    return document


def _model(document: dict[str, Any]) -> FittedModel:
    kind, trees, spec = _get(document, "kind", str), _get(document, "trees", int), _spec(document)
    _require(kind in FITTED_KINDS and (kind != "tree" or trees == 1), "it is of no known kind")
    classes = len(spec.label.classes)
    link, outputs = _link(document, kind, classes)
    holds_class_weights = bool(classes) and link == "identity"

    nodes = _nodes(_get(document, "nodes", dict), spec, trees, outputs)
    _check_weights(nodes, holds_class_weights)
    _add_groups(nodes, _get(document, "groups", dict), spec)
    nodes = nodes.subtrees(np.arange(trees))
    smoothing = _get(document, "smoothing", float, int)
    _require(0 <= smoothing < 1e300, "'smoothing' is out of range")

    model = FITTED_KINDS[kind](
        spec,
        nodes,
        float(smoothing),
        adjusted=_answers(document["nodes"], nodes, holds_class_weights),
        importances=_optional_numbers(document, "importances", len(spec.features)),
        base=_optional_numbers(document, "base", outputs),
        link=link,
        **_smoothing_of_forest(document, len(nodes), classes if holds_class_weights else 0),
        **_decision(document, classes),
        **_notes(document),
    )
    _require((model.base is None) == (kind != "booster"), "'base' misfits its kind")
    _require(model.class_totals is not None or holds_class_weights or not classes, "it lacks 'class_totals'")
    needs_positive = classes and (model.threshold is not None or any(each.monotone for each in spec.features))
    _require(not needs_positive or model.positive_index is not None, "it lacks a positive class")
    return model


def _spec(document: dict[str, Any]) -> Spec:
    label = _get(document, "label", dict)
    features = tuple(_feature(each) for each in _get(document, "features", list))
    _require(len({each.name for each in features}) == len(features), "two features share a name")
    return Spec(features, Label(_get(label, "name", str), _dtype(label), _values(label, "classes")))


def _link(document: dict[str, Any], kind: str, classes: int) -> tuple[str, int]:
    """Returns the model's link, and how many values each node holds under it."""
    link = _get(document, "link", str)
    if kind != "booster":
        fits = link == "identity"
    elif classes:
        fits = link == "softmax" or (link == "logistic" and classes == 2)
    else:
        fits = link in ("identity", "log")
    _require(link in LINKS and fits, "'link' misfits its kind or its label")
    return link, 1 if link == "logistic" else classes or 1


def _decision(document: dict[str, Any], classes: int) -> dict[str, Any]:
    """Returns the fields by which a model turns probabilities into a class."""
    costs = _optional_numbers(document, "costs", classes**2)
    totals = _optional_numbers(document, "class_totals", classes)
    for key, amounts in (("costs", costs), ("class_totals", totals)):
        _require(amounts is None or ((amounts >= 0).all() and amounts.any()), f"{key!r} is out of range")
    positive = _get(document, "positive", int, type(None))
    _require(positive is None or 0 <= positive < classes, "'positive' is no class")
    threshold = _get(document, "threshold", float, int, type(None))
    _require(threshold is None or (0 <= threshold <= 1 and costs is None), "'threshold' is out of range")
    costs = None if costs is None else costs.reshape(classes, classes)
    return {"costs": costs, "class_totals": totals, "positive": positive, "threshold": threshold}


def _smoothing_of_forest(document: dict[str, Any], size: int, classes: int) -> dict[str, Any]:
    """Returns the fields by which a forest turns the statistics of its nodes into answers."""
    trust = _optional_numbers({"trust": None} | document["nodes"], "trust", size)
    _require(trust is None or ((trust >= 0) & (trust <= 1)).all(), "'trust' is out of range")
    factors = _optional_numbers(document, "class_factors", classes)
    _require(factors is None or (classes and (factors > 0).all()), "'class_factors' are out of range")
    _require(document["kind"] == "forest" or trust is factors is None, "it has fields of a forest")
    return {"trust": trust, "class_factors": factors}


def _notes(document: dict[str, Any]) -> dict[str, Any]:
    """Returns the fields that record how the model was trained."""
    training, reading = _get(document, "training", dict), _get(document, "reading", dict)
    for value in training.values():
        items = value if isinstance(value, list) else [value]
        is_plain = all(isinstance(item, str | int | float | None) for item in items)
        _require(is_plain, "'training' holds more than plain values and lists of them")
    # Encoding refuses text that is no Unicode, such as a lone surrogate, which could not be saved again.
    texts = {key: document[key] for key in ("training", "reading", "label", "features")}
    json.dumps(texts, ensure_ascii=False, allow_nan=False).encode()
    return {"training": training, "reading": reading}


def _answers(document: dict[str, Any], nodes: Nodes, are_probabilities: bool) -> Array | None:
    if "answers" not in document:
        return None
    answers = _numbers(document, "answers", float, nodes.stats.size).reshape(nodes.stats.shape)
    in_range = not are_probabilities or ((answers >= 0).all() and np.allclose(answers.sum(axis=1), 1))
    _require(in_range, "'answers' are not probabilities")
    return answers


def _feature(document: Any) -> Feature:
    name, categorical = _get(document, "name", str), "categories" in document
    _require(categorical or _dtype(document) not in ("string", "boolean"), f"{name!r:.40} lacks categories")
    values = _values(document, "categories" if categorical else "cuts")
    document = {"zone": None, "missing": None, "monotone": 0, "padded": False} | document
    zone, missing = _get(document, "zone", str, type(None)), _get(document, "missing", float, type(None))
    _require(missing is None or 0 <= missing <= 1, "a share of missing values is out of range")
    _require(_get(document, "monotone", int) in (-1, 0, 1), "a constraint is out of range")
    slot = _slot(_get(document, "slot", dict)) if "slot" in document else None
    monotone, padded = document["monotone"], _get(document, "padded", bool)
    return Feature(name, _dtype(document), categorical, values, slot, zone, missing, monotone, padded)


def _slot(document: dict[str, Any]) -> Slot:
    document = {"fields": [], "in_array": False} | document
    names, fields = (
        tuple(from_json(each, "string") for each in _get(document, key, list)) for key in ("names", "fields")
    )
    index = _get(document, "index", int, type(None))
    _require(index is None or 0 <= index < 2**31, "a slot's index is out of range")
    return Slot(_get(document, "column", str), index, names, fields, _get(document, "in_array", bool))


def _dtype(document: dict[str, Any]) -> str:
    dtype = _get(document, "type", str)
    _require(is_usable(dtype) and arrow_type(dtype) is not None, f"{dtype!r:.40} is not a column type")
    return dtype


def _values(document: dict[str, Any], key: str) -> tuple[Any, ...]:
    family = family_of(_dtype(document))
    values = tuple(from_json(each, family) for each in _get(document, key, list))
    _require(all(low < high for low, high in itertools.pairwise(values)), f"{key!r} are out of order")
    return values


def _nodes(document: dict[str, Any], spec: Spec, roots: int, width: int) -> Nodes:
    size = len(_get(document, "kind", list))
    _require(
        0 < roots <= size <= MAX_NODES, f"it must have a root for each tree, and at most {MAX_NODES:,} nodes"
    )
    stats = _stats(document, size * width).reshape(size, width)
    nodes = Nodes.leaves(_numbers(document, "weight", float, size), stats, np.zeros(size, np.int64))
    if "rows" in document:
        nodes.rows = _numbers(document, "rows", float, size)
        _require((nodes.rows > 0).all(), "a node has no rows")
    nodes.kind, nodes.feature, nodes.cut, nodes.default, nodes.child_count = (
        _numbers(document, key, int, size) for key in ("kind", "feature", "cut", "default", "children")
    )
    # Children follow from the counts alone, so the file has no links that could form a cycle.
    nodes.first_child = roots + starts_of(nodes.child_count)
    splits = np.flatnonzero(nodes.kind != LEAF)
    kind, feature, branches = nodes.kind[splits], nodes.feature[splits], nodes.child_count[splits]
    _require((kind <= IS_MISSING).all(), "a node is of an unknown kind")
    _require(
        nodes.child_count.sum() == branches.sum() == size - roots
        and (nodes.first_child[splits] > splits).all()
        and np.where(kind == GROUPS, branches >= 2, branches == 2).all(),
        "its nodes do not form a tree",
    )
    _require((nodes.default <= nodes.child_count).all(), "a default branch is not there")
    _require((feature < len(spec.features)).all(), "a node splits on a feature that is not there")
    categorical = np.array([each.categorical for each in spec.features], bool)[feature]
    _require(((kind == IS_MISSING) | (categorical == (kind == GROUPS))).all(), "a split misfits its feature")
    cut, last_cut = nodes.cut[splits], _value_counts(spec)[feature]
    _require(np.where(kind == CUT, (cut >= 1) & (cut <= last_cut), cut == 0).all(), "a cut is not there")
    return nodes


def _stats(document: dict[str, Any], size: int) -> Array:
    if "zeros_before" not in document:
        return _numbers(document, "stats", float, size)
    listed = len(_get(document, "stats", list))
    positions = np.cumsum(_numbers(document, "zeros_before", int, listed) + 1) - 1
    _require(positions.max(initial=0) < size <= MAX_NODE_STATS, "'stats' has too many items")
    stats = np.zeros(size)
    stats[positions] = _numbers(document, "stats", float, listed)
    return stats


def _check_weights(nodes: Nodes, has_classes: bool) -> None:
    weight, splits = nodes.weight, np.flatnonzero(nodes.kind != LEAF)
    _require(((weight > 0) & (weight < 1e300)).all(), "a node's weight is out of range")
    # Weights are rounded as they are shared out, so their sums are only close.
    slack = weight[0] * 1e-9
    below = nodes.sum_children(splits, weight)
    _require(np.allclose(below, weight[splits], 1e-4, slack), "branches do not add up to their node")
    if has_classes:
        in_range = ((nodes.stats >= 0) & (nodes.stats < 1e300)).all() and nodes.stats.any(axis=1).all()
        adds_up = in_range and np.allclose(nodes.stats.sum(axis=1), weight, 1e-9, 0)
        _require(adds_up, "class counts do not add up to their node")


def _add_groups(nodes: Nodes, document: dict[str, Any], spec: Spec) -> None:
    splits = np.flatnonzero(nodes.kind == GROUPS)
    size = len(_get(document, "test", list))
    owners, codes, branches = (_numbers(document, key, int, size) for key in ("test", "category", "branch"))
    _require((owners < len(splits)).all(), "a group belongs to no split")
    node = splits[owners]
    _require(
        ((codes >= 1) & (codes <= _value_counts(spec)[nodes.feature[node]])).all(), "a category is not there"
    )
    reached = np.unique(nodes.first_child[node] + branches)
    whole = (branches < nodes.child_count[node]).all() and len(reached) == nodes.child_count[splits].sum()
    _require(whole, "groups do not match their split's branches")
    nodes.set_lookups(splits, owners, codes, branches)
    _require((np.diff(nodes.table_keys) > 0).all(), "a category is in two groups")


def _value_counts(spec: Spec) -> Array:
    return np.array([len(feature.values) for feature in spec.features], np.int64)


def _optional_numbers(document: dict[str, Any], key: str, size: int) -> Array | None:
    return None if _get(document, key, list, type(None)) is None else _numbers(document, key, float, size)


def _numbers(document: dict[str, Any], key: str, kind: type, size: int) -> Array:
    held = _get(document, key, list)
    _require(len(held) == size, f"{key!r} has {len(held):,} items, not {size:,}")
    _require(set(map(type, held)) <= {int, kind}, f"{key!r} holds something that is not a number")
    numbers = np.array(held, np.float64)
    in_range = np.isfinite(numbers) if kind is float else (numbers >= 0) & (numbers < 2**31)
    _require(in_range.all(), f"{key!r} holds a number that is out of range")
    return numbers if kind is float else numbers.astype(np.int64)


def _get(document: Any, key: str, *kinds: type) -> Any:
    _require(isinstance(document, dict) and key in document, f"{key!r} is missing")
    _require(type(document[key]) in kinds, f"{key!r} has the wrong type")
    return document[key]


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
