"""Whether new rows flow through a model as its training rows did, or as the rows of a reference table do.

Every comparison allows for chance, so that a small sample of unchanged data raises no alarm.
"""

from __future__ import annotations

import math
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError, warn
from sparktree.core.fitted import FittedModel
from sparktree.core.nodes import CUT, LEAF, MISSING, UNSEEN, Nodes
from sparktree.core.spec import find_column, name_some
from sparktree.explain.display import counted, percent, show
from sparktree.metrics.result import Result, plain_fields
from sparktree.render.sections import Section

#: The usual line for a population stability index that calls for action.
LARGE_PSI = 0.25
#: A share of missing or unseen values has jumped if it moves by this much.
LARGE_JUMP = 0.05

#: At least the first few trees are watched. Small trees are watched until they have so many nodes together.
_FEWEST_TREES, _ENOUGH_NODES = 4, 200
_MOST_SPLITS = 2000
#: With many leaves and few rows, chance alone gives a large PSI. Small leaves are therefore joined until it
#: gives about this much, or until a tree has so few leaves.
_MOST_CHANCE, _FEWEST_LEAVES = 0.03, 20
_STANDARD_ERRORS = 4
#: A branch is emptied or flooded if it gets so many times fewer or more rows than its due, and if the
#: difference is such a share of all the rows.
_FLOOD_FACTOR, _FLOOD_SHARE = 5, 0.005
#: The logarithm of the odds against chance that an emptied or flooded branch must reach.
_FLOOD_EVIDENCE = 10


class Watch:
    """Counts the traffic of rows: where they end, and which of their values are missing or unseen.

    Only the busiest splits of the first few trees are watched, which bounds the time and the counts.
    """

    def __init__(self, model: FittedModel) -> None:
        trees = max(_FEWEST_TREES, _ENOUGH_NODES * model.num_trees // len(model.nodes))
        nodes = model.nodes.subtrees(np.arange(min(model.num_trees, trees)))
        splits = np.flatnonzero(nodes.kind != LEAF)
        nodes.make_leaves(splits[np.argsort(-nodes.rows[splits], kind="stable")[_MOST_SPLITS:]])
        top = nodes.subtrees(nodes.roots())
        # No answer is read, and a booster's `stats` are not class weights from which to work one out.
        self.top = FittedModel(model.spec, top, adjusted=top.stats)
        self._model = model
        self._code_rows = np.searchsorted(model.used_indices, self.top.used_indices)

    def nothing(self) -> Array:
        """Returns the traffic of no rows."""
        return np.zeros(1 + 2 * len(self._model.used_features) + len(self.top.nodes))

    def count(self, codes: Array, frequencies: Array | None = None) -> Array:
        """Returns the traffic of rows from their codes, of shape (used features, rows).

        Traffic is one flat array, so that batches simply add up. It holds the number of rows, the missing
        values of each feature, the unseen values of each feature, and the rows that end at each node.
        """

        def rows_with(marks: Array) -> Any:
            return np.count_nonzero(marks) if frequencies is None else frequencies[marks].sum()

        ended = np.zeros(len(self.top.nodes))
        for part in self.top.ends(codes[self._code_rows]):
            weights = part.weight if frequencies is None else part.weights() * frequencies[part.row]
            ended += np.bincount(part.node, weights, len(ended))
        rows = codes.shape[1] if frequencies is None else frequencies.sum()
        odd = [rows_with(own == code) for code in (MISSING, UNSEEN) for own in codes]
        return np.concatenate([[rows], odd, ended])

    def read(self, traffic: Array) -> _Traffic:
        """Takes apart an array that `count` returned, or a sum of them."""
        features, nodes, rows = self._model.used_features, self.top.nodes, float(traffic[0])
        missing, unseen, reached = np.split(traffic[1:].copy(), [len(features), 2 * len(features)])
        for splits in reversed(nodes.split_levels(nodes.roots())):
            reached[splits] += nodes.sum_children(splits, reached)
        # A feature that is only asked whether it is missing keeps no values, so all of them count as unseen.
        unseen *= [bool(feature.values) for feature in features]
        return _Traffic(rows, (missing / rows).tolist(), (unseen / rows).tolist(), reached)

    def in_training(self) -> _Traffic:
        """Returns what the model file says of the training rows."""
        features, nodes = self._model.used_features, self.top.nodes
        rows = float(nodes.rows[: self.top.num_trees].mean())
        # Fresh rows bring new categories about as often as training met one only once: at most this often.
        novelty = [min(1.0, len(feature.values) / rows) for feature in features]
        return _Traffic(rows, [feature.missing_share for feature in features], novelty, nodes.rows)


@dataclass(frozen=True)
class _Traffic:
    rows: float
    #: For each used feature, the share of the rows in which it is missing, and in which it is unseen.
    missing: list[Any]
    unseen: list[float]
    #: The rows that reach each watched node.
    reached: Array


def pack_traffic(traffic: Array) -> str:
    """Turns traffic into text with no comma, because an Observation on Spark 3.5 cannot return a list."""
    return b64encode(zlib.compress(traffic.astype("<f8").tobytes())).decode()


def check_drift_settings(model: FittedModel, limit: float, ignore: Iterable[str]) -> set[int]:
    """Refuses a wrong limit or an unknown column, and returns the positions of the features to ignore.

    The name of a Vector, an array or a struct stands for all the features in it.
    """
    if not (isinstance(limit, Real) and limit > 0):
        raise SparktreeError(f"The limit is a PSI, and must be a number above 0, not {limit!r}.")
    names = [(each.name, each.slot.column if each.slot else each.name) for each in model.spec.features]
    ignored = set()
    for given in [ignore] if isinstance(ignore, str) else ignore or ():
        if not (name := find_column(given, {name for both in names for name in both})):
            raise SparktreeError(f"Cannot ignore {given!r}: the features are {name_some(model.features)}.")
        ignored |= {at for at, both in enumerate(names) if name in both}
    return ignored


@dataclass(frozen=True)
class ColumnDrift:
    """How one column has changed."""

    name: str
    #: The PSI of the branches taken at the column's splits, among the rows that reach them.
    psi: float
    missing_share: float
    #: The same share in training, or in the reference table. None if the model file does not say.
    training_missing_share: float | None
    #: Rows with a category that training never saw.
    unseen_rows: int
    unseen_share: float


@dataclass(frozen=True, repr=False)
class Drift(Result):
    """How far some rows differ from the training rows or a reference table, as far as a model can feel."""

    rows: int
    #: The population stability index of the leaves' shares. For an ensemble, the mean over a few trees.
    psi: float
    #: What a sample of this size would show, on average, if nothing had changed.
    chance_psi: float
    #: One for each column that the model splits on, unless it was ignored.
    columns: list[ColumnDrift]
    #: A sentence for each change that is large, and more than chance.
    findings: list[str]
    #: The PSI above which a shift is large.
    limit: float = LARGE_PSI
    #: What the rows were compared with: "training" or "the reference".
    compared_with: str = "training"

    @property
    def is_large(self) -> bool:
        """Whether there is any finding."""
        return bool(self.findings)

    @classmethod
    def of_packed(cls, model: FittedModel, parts: Iterable[str], **settings: Any) -> Drift:
        """Does what `of` does, from the values of the scoring UDF's `traffic` output."""
        counts = (np.frombuffer(zlib.decompress(b64decode(part)), "<f8") for part in parts if part)
        return cls.of(model, sum(counts, Watch(model).nothing()), **settings)

    @classmethod
    def of(
        cls,
        model: FittedModel,
        traffic: Array,
        reference: Array | None = None,
        limit: float = LARGE_PSI,
        ignore: Iterable[str] = (),
    ) -> Drift:
        """Compares traffic, as `Watch.count` gives it, with that of training or of a `reference` table."""
        ignored, watch = check_drift_settings(model, limit, ignore), Watch(model)
        against = "training" if reference is None else "the reference"
        if reference is not None and not reference[0]:
            raise SparktreeError("The reference table has no rows.")
        if not traffic[0]:
            return cls(0, 0.0, 0.0, [], [], float(limit), against)
        now, before = watch.read(traffic), watch.in_training() if reference is None else watch.read(reference)
        flow = _Flow(watch.top.nodes, now, before, limit)
        psi, chance_psi, has_shifted = flow.leaf_shift(ignored)
        findings = [f"The shares of the leaves have shifted (PSI {psi:.2f})."] * has_shifted
        columns = []
        for at, index in enumerate(model.used_indices.tolist()):
            if index in ignored:
                continue
            name, unseen = model.spec.features[index].name, now.unseen[at]
            column_psi, shifts = flow.column_shift(index, against)
            shares = now.missing[at], before.missing[at], round(unseen * now.rows), unseen
            columns.append(ColumnDrift(name, column_psi, *shares))
            # A jump in missing or unseen values is the cause of any shift, so it is told in its place.
            findings += [f"Column {name!r} {each}." for each in _jumps(now, before, at, against) or shifts]
        return cls(round(now.rows), psi, chance_psi, columns, findings, float(limit), against)

    def warn(self) -> None:
        """Raises a SparktreeWarning with the findings, if there are any."""
        if self.findings:
            others = self.compared_with.removeprefix("the ")
            warn(f"These rows differ from the {others} rows. {' '.join(self.findings)}")

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields, and `is_large`, in values that JSON can hold."""
        return plain_fields(self) | {"is_large": self.is_large}

    def sections(self) -> list[Section]:
        """Returns the verdict with its findings, and a table of the columns' figures."""
        rows = [["column", "PSI", "missing", f"in {self.compared_with}", "unseen"]]
        for each in sorted(self.columns, key=lambda each: -each.psi):
            before = "-" if each.training_missing_share is None else percent(each.training_missing_share)
            shares = percent(each.missing_share), before, percent(each.unseen_share)
            rows.append([show(each.name), f"{each.psi:.3f}", *shares])
        lines = [self._verdict(), *(f"  {each}" for each in self.findings)]
        return [
            Section("\n".join(lines), style="alert" * self.is_large),
            Section("Drift by column", rows, "<>>>>", style="folded", is_page_only=True),
        ]

    def _verdict(self) -> str:
        measure = f"PSI, the shift in the leaves' shares of the rows, is {self.psi:.3f}"
        if self.psi <= self.limit:
            verdict = "large in some columns" if self.is_large else "no large change"
            measure += f", within the limit of {self.limit:g}."
        elif self.is_large:
            verdict, measure = "large", f"{measure}, over the limit of {self.limit:g}."
        else:
            verdict = "too few rows to tell"
            measure += f", over the limit of {self.limit:g}.\n  But chance alone gives about "
            measure += f"{self.chance_psi:.3f} with {counted(self.rows, 'row')}, and often more."
        return f"Drift from {self.compared_with}: {verdict}.\n  {measure}"


def psi_terms(rows: Array, expected_share: Array, total: Array | float) -> Array:
    """Returns each cell's part of the population stability index. An empty cell counts as half a row."""
    total, expected_share = np.maximum(total, 1e-300), np.maximum(expected_share, 1e-300)
    share = np.maximum(rows / total, np.minimum(0.5 / total, expected_share))
    return (share - expected_share) * np.log(share / expected_share)


class _Flow:
    """Compares the rows that reach each watched node now with those that did before."""

    def __init__(self, nodes: Nodes, now: _Traffic, before: _Traffic, limit: float) -> None:
        self._nodes, self._parents, self._trees = nodes, nodes.parents(), len(nodes.roots())
        self._now, self._rows_before, self._limit = now.reached, before.rows, limit
        # A node that no reference row reached counts as up to half a row, as an empty cell of a PSI does.
        due = nodes.rows / nodes.rows[: self._trees].mean() * before.rows
        self._before = np.maximum(before.reached, np.minimum(0.5, due))

    def leaf_shift(self, ignored: set[int]) -> tuple[float, float, bool]:
        """Returns the PSI of the leaves, what chance gives, and whether the PSI is large beyond chance."""
        nodes, rows = self._nodes, self._now[0]
        expected = np.ones(len(nodes))
        for splits in nodes.split_levels(nodes.roots()):
            branches = nodes.children(splits)
            parents = self._parents[branches]
            # A split on an ignored column is expected to send the rows wherever they now go.
            is_ignored = np.isin(nodes.feature[parents], list(ignored))
            shares_now = self._now[branches] / np.maximum(self._now[parents], 1e-300)
            shares_before = self._before[branches] / self._before[parents]
            expected[branches] = expected[parents] * np.where(is_ignored, shares_now, shares_before)
        per_leaf = 1 / rows + 1 / self._rows_before
        leaves = self._ends_of_top(self._trees * max(_FEWEST_LEAVES, _MOST_CHANCE / per_leaf))
        psi = float(psi_terms(self._now[leaves], expected[leaves], rows).sum() / self._trees)
        chance = float((leaves.sum() / self._trees - 1) * per_leaf)
        return psi, chance, bool(psi > self._limit + _allowance(chance, per_leaf))

    def _ends_of_top(self, most: float) -> Array:
        """Marks the nodes that would be leaves if only the busiest splits were kept, up to `most` leaves."""
        nodes = self._nodes
        splits = np.flatnonzero(nodes.kind != LEAF)
        busiest = splits[np.argsort(-nodes.rows[splits], kind="stable")]
        added = nodes.child_count[busiest] - 1
        kept = busiest[np.cumsum(added) - added < most]
        is_end = nodes.depth == 0
        is_end[nodes.children(kept)] = True
        is_end[kept] = False
        return is_end

    def column_shift(self, feature: int, against: str) -> tuple[float, list[str]]:
        """Returns the PSI at a feature's splits, and a finding if its values have plainly changed."""
        nodes, now, before = self._nodes, self._now, self._before
        splits = np.flatnonzero((nodes.kind != LEAF) & (nodes.feature == feature) & (now > 0))
        if not len(splits):
            return 0.0, []
        branches = nodes.children(splits)
        parents, visits = self._parents[branches], now[splits].sum()
        terms = psi_terms(now[branches], before[branches] / before[parents], now[parents])
        psi = float(terms @ now[parents] / visits)
        per_branch = (1 + now[splits] / before[splits]) / visits
        chance = float(per_branch @ (nodes.child_count[splits] - 1))
        if psi > self._limit + _allowance(chance, per_branch.max() * self._trees):
            return psi, [f"sends rows down other branches than in {against} (PSI {psi:.2f})"]
        # Whoever raises the limit expects some branches to empty, as they do with the seasons.
        if self._limit <= LARGE_PSI and self._are_flooded(branches).any():
            return psi, [f"sends far more or far fewer rows down one branch than in {against}"]
        return psi, []

    def _are_flooded(self, branches: Array) -> Array:
        """Marks the branches of cuts that were emptied or flooded, as by a change of units.

        A PSI misses these where the branch is small, and the small ones hold the high risks.
        """
        splits = self._parents[branches]
        # A forest draws some rows twice, so its counts say about half as much.
        went, of_went = (self._before[each] / min(self._trees, 2) for each in (branches, splits))
        came, of_came = self._now[branches], self._now[splits]
        due = of_came * went / of_went
        is_far = (came * _FLOOD_FACTOR < due) | (came > _FLOOD_FACTOR * due)
        is_far &= np.abs(came - due) > _FLOOD_SHARE * self._now[0]
        pooled = _log_likelihood(went + came, of_went + of_came)
        evidence = _log_likelihood(went, of_went) + _log_likelihood(came, of_came) - pooled
        is_beyond_chance = evidence > _FLOOD_EVIDENCE + math.log(len(branches))
        return (self._nodes.kind[splits] == CUT) & is_far & is_beyond_chance


def _log_likelihood(part: Array, whole: Array) -> Array:
    """Returns the log likelihood of drawing `part` of `whole`, at the rate that makes that likeliest."""
    hits, misses = (np.maximum(each, 1e-12) for each in (part, whole - part))
    return hits * np.log(hits / whole) + misses * np.log(misses / whole)


def _allowance(mean: float, unit: float) -> float:
    """Returns a PSI that chance hardly ever passes.

    A PSI that arises by chance is `unit` times a chi-squared variable, and has this `mean`.
    """
    return 2 * mean + 15 * unit


def _jumps(now: _Traffic, before: _Traffic, at: int, against: str) -> list[str]:
    """Returns a finding for each large change in the missing or unseen values of the used feature `at`."""

    def has_jumped(share: float, earlier: float) -> bool:
        pooled = (share * now.rows + earlier * before.rows) / (now.rows + before.rows)
        variance = max(pooled * (1 - pooled), earlier * (1 - earlier), 0) * (1 / now.rows + 1 / before.rows)
        # The last term is for a handful of rows, whose shares are far from normally distributed.
        by_chance = _STANDARD_ERRORS * math.sqrt(variance) + 3 / now.rows
        return abs(share - earlier) > max(LARGE_JUMP, by_chance)

    jumps = []
    missing, earlier = now.missing[at], before.missing[at]
    if earlier is not None and has_jumped(missing, earlier):
        jumps.append(f"is missing in {percent(missing)} of the rows, against {percent(earlier)} in {against}")
    if now.unseen[at] > before.unseen[at] and has_jumped(now.unseen[at], before.unseen[at]):
        jumps.append(f"holds a value unseen in training in {percent(now.unseen[at])} of the rows")
    return jumps
