"""For coded rows: the leaf that each ends at, and its path in words."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, is_first
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT, GROUPS, MISSING, UNSEEN
from sparktree.core.routing import Instances
from sparktree.explain.conditions import EVERY_ROW, Condition, path_text
from sparktree.explain.display import percent, show
from sparktree.explain.view import HANDICAP, TreeView, one_tree

_KNOWN, _MISSING, _UNSEEN = range(3)
_UNKNOWN_WORDS = {_MISSING: "is missing", _UNSEEN: "has a value not seen in training"}
_REASONS_KEPT = 100_000


class _MainEnds(NamedTuple):
    """For each row, the node that gets the largest share of it, and that share."""

    node: Array
    share: Array


def leaves(tree: FittedModel, codes: Array) -> Array:
    """Returns the node that each row ends at.

    For a row that is blended, the first with the largest share of it.
    """
    return _main_ends(one_tree(tree), codes).node


def reasons(tree: FittedModel, codes: Array) -> list[str]:
    """Returns the merged conditions that each row meets on the way to its entry in `leaves`."""
    wording = _wording_of(tree)
    node, share = _main_ends(tree, codes)
    unknown = _unknowns_met(tree, codes)
    is_ordinary = wording.view.is_leaf[node] & ~unknown.any(axis=1)
    texts = np.empty(len(node), object)
    texts[is_ordinary] = wording.of_leaves(node[is_ordinary])
    rest = np.flatnonzero(~is_ordinary)
    causes = zip(node[rest].tolist(), share[rest].tolist(), map(bytes, unknown[rest]), strict=True)
    last_codes = codes[tree.scoring_nodes.feature[node[rest]], rest] * ~wording.view.is_leaf[node[rest]]
    texts[rest] = [
        wording.of_row(*cause, code) for cause, code in zip(causes, last_codes.tolist(), strict=True)
    ]
    return texts.tolist()


def _main_ends(tree: FittedModel, codes: Array) -> _MainEnds:
    node, share = np.zeros(codes.shape[1], np.int64), np.zeros(codes.shape[1])
    for ended in tree.ends(codes):
        if ended.weight is not None:
            ended = _best_per_row(ended)
            ended = ended.where(_claim(ended.node, ended.weights()) > _claim(node, share)[ended.row])
        node[ended.row], share[ended.row] = ended.node, ended.weights()
    return _MainEnds(node, share)


def _best_per_row(ended: Instances) -> Instances:
    order = np.lexsort((-_claim(ended.node, ended.weights()), ended.row))
    return ended.take(order[is_first(ended.row[order])])


def _claim(node: Array, share: Array) -> Array:
    return share * (1 - HANDICAP * node)


def _unknowns_met(tree: FittedModel, codes: Array) -> Array:
    """Tells, for each row and used feature, whether a cut or a grouping found its value missing or unseen."""
    nodes, unknown = tree.scoring_nodes, np.full(codes.shape[::-1], _KNOWN, np.uint8)
    incomplete = np.flatnonzero(((codes == MISSING) | (codes == UNSEEN)).any(axis=0))
    at_root = Instances(incomplete, np.zeros_like(incomplete))
    for (row, node, _), _, code in tree.scorer.router.walk(codes, at_root):
        compares = (nodes.kind[node] == CUT) | (nodes.kind[node] == GROUPS)
        for sign, cause in ((MISSING, _MISSING), (UNSEEN, _UNSEEN)):
            met = compares & (code == sign)
            unknown[row[met], nodes.feature[node[met]]] = cause
    return unknown


class _Wording:
    def __init__(self, tree: FittedModel) -> None:
        self.view = TreeView(tree)
        self._of_leaf = lru_cache(_REASONS_KEPT)(lambda leaf: path_text(self.view.path(leaf)))
        self.of_row = lru_cache(_REASONS_KEPT)(self._of_row)

    def of_leaves(self, nodes: Array) -> Array:
        distinct, which = np.unique(nodes, return_inverse=True)
        return np.array(list(map(self._of_leaf, distinct.tolist())), object)[which]

    def _of_row(self, node: int, share: float, unknown: bytes, last_code: int) -> str:
        """Returns the reason of a row that met an unknown value, or whose category has no branch at `node`.

        `last_code` is the code of that category.
        """
        view, notes = self.view, []
        terms = {condition.feature.name: condition.term for condition in view.path(node)}
        if not view.is_leaf[node]:
            feature = view.split(node).feature
            terms[feature.name] = Condition(feature, categories=(feature.values[last_code - 1],)).text
            notes.append(f"no branch of node {node} takes this {show(feature.name)}")
        # An unknown value meets no comparison, so the cause takes the condition's place.
        for at in np.flatnonzero(np.frombuffer(unknown, np.uint8)).tolist():
            name = view.tree.used_features[at].name
            terms[name] = f"{show(name)} {_UNKNOWN_WORDS[unknown[at]]}"
        if share < 1:
            notes.append(f"a blend of several paths, {percent(share)} from this one")
        text = " and ".join(terms.values()) or EVERY_ROW
        return f"{text} ({'; '.join(notes)})" if notes else text


def _wording_of(tree: FittedModel) -> _Wording:
    """Returns the tree's wording, which is kept on the tree so that all the batches of a job share it."""
    if "_wording" not in vars(tree):
        vars(tree)["_wording"] = _Wording(tree)
    return vars(tree)["_wording"]
