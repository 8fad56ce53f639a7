"""Whether new rows flow through a model as its training rows did.

Every comparison allows for chance, so that a small sample of unchanged data raises no alarm.
"""

from __future__ import annotations

import math
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import warn
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT, LEAF, MISSING, UNSEEN
from sparktree.core.spec import Feature
from sparktree.explain.display import counted, html_table, percent, show
from sparktree.metrics.result import Result

#: The usual line for a population stability index that calls for action.
LARGE_PSI = 0.25
#: A share of missing or unseen values has jumped if it moves by this much.
LARGE_JUMP = 0.05

_WATCHED_TREES, _WATCHED_TESTS = 4, 2000
_STANDARD_ERRORS = 4
#: A branch is upset if it gets so many times more or less than its due, and that is such a share of all rows.
_UPSET_FACTOR, _UPSET_SHARE = 5, 0.005
#: The log of the odds against chance that an upset must reach.
_UPSET_EVIDENCE = 10


class Watch:
    """Counts the traffic of rows: where they end, and which of their values are missing or unseen.

    Only the busiest tests of the first few trees are watched, which bounds the time and the counts.
    """

    def __init__(self, model: FittedModel) -> None:
        nodes = model.nodes.subtrees(np.arange(min(model.num_trees, _WATCHED_TREES)))
        tests = np.flatnonzero(nodes.kind != LEAF)
        nodes.make_leaves(tests[np.argsort(-nodes.rows[tests], kind="stable")[_WATCHED_TESTS:]])
        self.top = FittedModel(model.spec, nodes.subtrees(nodes.roots()))
        self._model = model
        self._code_rows = np.searchsorted(model.used_indices, self.top.used_indices)

    def nothing(self) -> Array:
        return np.zeros(1 + 2 * len(self._model.used_features) + len(self.top.nodes))

    def count(self, codes: Array, frequencies: Array | None = None) -> Array:
        """One flat array, which adds up over batches: rows, missing and unseen by feature, ends by node."""

        def rows_with(marks: Array) -> Any:
            return np.count_nonzero(marks) if frequencies is None else frequencies[marks].sum()

        ended = np.zeros(len(self.top.nodes))
        for part in self.top.ends(codes[self._code_rows]):
            weights = part.weight if frequencies is None else part.weights() * frequencies[part.row]
            ended += np.bincount(part.node, weights, len(ended))
        rows = codes.shape[1] if frequencies is None else frequencies.sum()
        odd = [rows_with(own == code) for code in (MISSING, UNSEEN) for own in codes]
        return np.concatenate([[rows], odd, ended])


def pack_traffic(traffic: Array) -> str:
    """As text with no comma, because an Observation on Spark 3.5 can give Python text, but no list."""
    return b64encode(zlib.compress(traffic.astype("<f8").tobytes())).decode()


@dataclass(frozen=True)
class ColumnDrift:
    name: str
    #: Of the branches taken at the column's tests, among the rows that reach them.
    psi: float
    missing_share: float
    #: None if the model file does not say.
    training_missing_share: float | None
    #: Rows with a category that training never saw.
    unseen_rows: int
    unseen_share: float


@dataclass(frozen=True, repr=False)
class Drift(Result):
    rows: int
    #: The population stability index of the leaves' shares. For a forest, the mean over a few trees.
    psi: float
    #: What a sample of this size would show if nothing had changed.
    chance_psi: float
    #: One for each column that the model tests.
    columns: list[ColumnDrift]
    #: A sentence for each change that is large, and more than chance.
    findings: list[str]

    @property
    def is_large(self) -> bool:
        return bool(self.findings)

    @classmethod
    def of_packed(cls, model: FittedModel, parts: Iterable[str]) -> Drift:
        """From the values of the scoring UDF's `traffic` output."""
        counts = (np.frombuffer(zlib.decompress(b64decode(part)), "<f8") for part in parts if part)
        return cls.of(model, sum(counts, Watch(model).nothing()))

    @classmethod
    def of(cls, model: FittedModel, traffic: Array) -> Drift:
        features, rows = model.used_features, float(traffic[0])
        if not rows:
            return cls(0, 0.0, 0.0, [], [])
        missing, unseen, ended = np.split(traffic[1:], [len(features), 2 * len(features)])
        flow = _Flow(Watch(model).top, ended)
        psi, chance_psi, is_large = flow.leaf_shift()
        findings = [f"The shares of the leaves have shifted (PSI {psi:.2f})."] if is_large else []
        columns = []
        for at, index in enumerate(model.used_indices):
            feature = features[at]
            # A feature that is only tested for being missing keeps no values, so all of them are unseen.
            strangers = unseen[at] if feature.values else 0.0
            shift, has_shifted = flow.column_shift(index)
            shares = (
                float(missing[at] / rows),
                feature.missing_share,
                round(strangers),
                float(strangers / rows),
            )
            columns.append(ColumnDrift(feature.name, shift, *shares))
            jumps = _jumps(columns[-1], feature, rows, flow.training_rows)
            if has_shifted and not jumps:
                jumps = [f"sends rows down other branches than in training (PSI {shift:.2f})"]
            findings += [f"Column {feature.name!r} {each}." for each in jumps]
        return cls(round(rows), psi, chance_psi, columns, findings)

    def warn(self) -> None:
        if self.findings:
            warn(f"These rows differ from the training rows. {' '.join(self.findings)}")

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"is_large": self.is_large}

    def to_text(self) -> str:
        verdict = "large" if self.is_large else "no large change"
        heading = f"Drift: {verdict}; leaf PSI {self.psi:.3f}, where chance may give {self.chance_psi:.3f}"
        return "\n  ".join([heading, *self.findings])

    def _repr_html_(self) -> str:
        rows = [["column", "PSI", "missing", "in training", "unseen"]]
        for each in self.columns:
            before = "-" if each.training_missing_share is None else percent(each.training_missing_share)
            shares = percent(each.missing_share), before, percent(each.unseen_share)
            rows.append([show(each.name), f"{each.psi:.3f}", *shares])
        return html_table(
            rows, "<>>>>", f"{counted(self.rows, 'row')}. " + self.to_text().replace("\n ", ".")
        )


def psi_terms(rows: Array, expected_share: Array, total: Array | float) -> Array:
    """Each cell's part of the population stability index. An empty cell counts as up to half a row."""
    total = np.maximum(total, 1e-300)
    share = np.maximum(rows / total, np.minimum(0.5 / total, expected_share))
    return (share - expected_share) * np.log(share / expected_share)


class _Flow:
    """The rows that reach each watched node, now and in training."""

    def __init__(self, top: FittedModel, ended: Array) -> None:
        self._nodes = nodes = top.nodes
        self._trees = top.num_trees
        self._reached = reached = ended.copy()
        for tests in reversed(nodes.split_levels(nodes.roots())):
            reached[tests] += nodes.sum_children(tests, reached)
        self._parents = nodes.parents()
        self.training_rows = float(nodes.rows[: self._trees].mean())

    def leaf_shift(self) -> tuple[float, float, bool]:
        """The PSI, what chance gives, and whether it is large beyond chance."""
        leaves, rows = self._nodes.kind == LEAF, self._reached[0]
        expected = self._nodes.rows[leaves] / self.training_rows
        psi = float(psi_terms(self._reached[leaves], expected, rows).sum() / self._trees)
        per_leaf = 1 / rows + 1 / self.training_rows
        chance = float((leaves.sum() / self._trees - 1) * per_leaf)
        return psi, chance, psi > LARGE_PSI + _allowance(chance, per_leaf)

    def column_shift(self, feature: int) -> tuple[float, bool]:
        """The PSI at a feature's tests, and whether the feature's values have plainly changed."""
        nodes, reached = self._nodes, self._reached
        tests = np.flatnonzero((nodes.kind != LEAF) & (nodes.feature == feature) & (reached > 0))
        if not len(tests):
            return 0.0, False
        branches = nodes.children(tests)
        arrived, trained = reached[self._parents[branches]], nodes.rows[branches]
        expected, visits = trained / nodes.rows[self._parents[branches]], reached[tests].sum()
        psi = float(psi_terms(reached[branches], expected, arrived) @ arrived / visits)
        per_branch = (1 + reached[tests] / nodes.rows[tests]) / visits
        chance = float(per_branch @ (nodes.child_count[tests] - 1))
        is_large = psi > LARGE_PSI + _allowance(chance, per_branch.max() * self._trees)
        return psi, bool(is_large or self._are_upset(branches).any())

    def _are_upset(self, branches: Array) -> Array:
        """Marks the branches of cuts that were emptied or flooded, as by a change of units.

        A PSI misses these where the branch is small, and the small ones hold the high risks.
        """
        nodes, tests = self._nodes, self._parents[branches]
        # A forest draws some rows twice, so its counts say about half as much.
        trained, of_trained = (nodes.rows[each] / min(self._trees, 2) for each in (branches, tests))
        came, of_came = self._reached[branches], self._reached[tests]
        due = of_came * trained / of_trained
        is_far = (came * _UPSET_FACTOR < due) | (came > _UPSET_FACTOR * due)
        is_far &= np.abs(came - due) > _UPSET_SHARE * self._reached[0]
        pooled = _log_likelihood(trained + came, of_trained + of_came)
        evidence = _log_likelihood(trained, of_trained) + _log_likelihood(came, of_came) - pooled
        return (nodes.kind[tests] == CUT) & is_far & (evidence > _UPSET_EVIDENCE + math.log(len(branches)))


def _log_likelihood(part: Array, whole: Array) -> Array:
    """Of drawing `part` of `whole`, at the rate that makes that likeliest."""
    hits, misses = (np.maximum(each, 1e-12) for each in (part, whole - part))
    return hits * np.log(hits / whole) + misses * np.log(misses / whole)


def _allowance(mean: float, unit: float) -> float:
    """By chance a PSI is about `unit` times a chi-squared variable. This lies far out in its tail."""
    return 2 * mean + 15 * unit


def _jumps(column: ColumnDrift, feature: Feature, rows: float, training_rows: float) -> list[str]:
    def has_jumped(now: float, before: float) -> bool:
        pooled = (now * rows + before * training_rows) / (rows + training_rows)
        variance = max(pooled * (1 - pooled), before * (1 - before), 0) * (1 / rows + 1 / training_rows)
        # The last term is for a handful of rows, which are far from normal.
        return abs(now - before) > max(LARGE_JUMP, _STANDARD_ERRORS * math.sqrt(variance) + 3 / rows)

    jumps = []
    missing, before = column.missing_share, feature.missing_share
    if before is not None and has_jumped(missing, before):
        jumps.append(f"is missing in {percent(missing)} of the rows, against {percent(before)} in training")
    # Fresh rows bring new categories about as often as training met one only once: at most this often.
    novelty = min(1.0, len(feature.values) / training_rows)
    if column.unseen_share > novelty and has_jumped(column.unseen_share, novelty):
        jumps.append(f"holds a value unseen in training in {percent(column.unseen_share)} of the rows")
    return jumps
