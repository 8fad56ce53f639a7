"""One page about any model, for the person who must sign it.

The metrics come from one pass over every row. Everything else is worked out from one bounded sample.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from html import escape
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sparktree.assess import evaluate, model_and_rows
from sparktree.core.arrays import sum_by
from sparktree.core.errors import SparktreeError
from sparktree.core.files import write_atomically
from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import captions_of, positive_outcome
from sparktree.explain.display import count, counted, listed, number, percent, printable, show
from sparktree.explain.reasons import leaves
from sparktree.interpret.blind_spots import BlindSpot, blind_spots
from sparktree.interpret.dependence import Dependence, dependence
from sparktree.interpret.distil import check_max_leaves, distil
from sparktree.interpret.importances import Importances, importances
from sparktree.interpret.sample import Sample, require_labels, sample_rows
from sparktree.metrics.report import HOW_GOOD, WHERE_IT_ERRS, Report
from sparktree.metrics.result import Result, plain_fields, plain_rows
from sparktree.render.charts import ACTUAL, Axis, Mark
from sparktree.render.outline import outline
from sparktree.render.sections import Cell, Section, as_page
from sparktree.render.summary import training_sections
from sparktree.tree import Tree

#: So many of the most important features are listed, and so many of them are plotted.
_FEATURES_LISTED, _FEATURES_PLOTTED = 25, 12


@dataclass(frozen=True, repr=False)
class ModelReport(Result):
    """All that `report` found about a model. `save` and `to_html` give it as a page."""

    title: str
    #: What `evaluate` gives for all the rows.
    evaluation: Report
    importances: Importances
    #: For the most important features, most important first.
    dependences: list[Dependence]
    blind_spots: list[BlindSpot]
    #: The distilled tree or, for a tree that is small enough already, the model. None if it has no split.
    small_tree: Tree | None
    #: The sections of the page, under their headings. They hold no row of the table.
    _chapters: dict[str, list[Section]]

    def sections(self) -> list[Section]:
        """Returns the sections of all the chapters."""
        return list(chain(*self._chapters.values()))

    def to_dict(self) -> dict[str, Any]:
        """Returns every part in values that JSON can hold. The small tree is given as its rules."""
        return {
            "title": self.title,
            "evaluation": self.evaluation.to_dict(),
            "importances": plain_rows(self.importances.to_table()),
            "dependences": [each.to_dict() for each in self.dependences],
            "blind_spots": list(map(plain_fields, self.blind_spots)),
            "small_tree": self.small_tree and plain_rows(self.small_tree.rules().to_table()),
        }

    def to_html(self) -> str:
        """Returns the page as one document that needs no network."""
        return as_page(self.title, self._chapters, self.evaluation.threshold_stops())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a local path, replacing any file there in one step."""
        if "://" in str(path):
            raise SparktreeError(
                f"{path} is a URI, and save writes only local files. Upload to_html() there."
            )
        write_atomically(Path(path), self.to_html().encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and script apart from the notebook's.
        size = "width:100%;height:760px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{size}" srcdoc="{escape(self.to_html())}"></iframe>'


def report(
    model: Any,
    rows: Any,
    labelCol: str | None = None,
    weightCol: str | None = None,
    frequencyCol: str | None = None,
    *,
    positiveClass: Any = None,
    maxLeaves: int = 12,
    name: str | None = None,
    columns: Sequence[str] | None = None,
) -> ModelReport:
    """Judges and explains a model of any kind on labelled rows, which should be new to it.

    The report says what the model is, how good it is, where it errs, which features it relies on and how,
    and shows a tree of at most `maxLeaves` leaves that follows it. `name` is what the page calls the model.
    The other arguments are those of `evaluate`.
    """
    check_max_leaves(maxLeaves)
    model, rows = model_and_rows(model, rows, positiveClass)
    evaluation = evaluate(model, rows, labelCol, weightCol, frequencyCol, columns=columns)
    sample = sample_rows(model, rows, labelCol, weightCol, frequencyCol, columns=columns)
    sample = require_labels(sample, model.spec.label, "`report`")

    ranked, used = importances(model, sample), {feature.name: feature for feature in model.used_features}
    main = [used[each] for each in ranked.features if each in used][:_FEATURES_LISTED]
    dependences = [dependence(model, sample, feature.name) for feature in main[:_FEATURES_PLOTTED]]
    quantile = getattr(evaluation, "quantile", None)
    spots = blind_spots(model, sample, main, quantile)
    is_small = isinstance(model, Tree) and model.num_leaves <= maxLeaves
    small: Any = None if not used else model if is_small else distil(model, sample, maxLeaves)

    judged = evaluation.chapters()
    chapters = {
        "": judged.pop("") + _cautions(model, evaluation, sample),
        HOW_GOOD: judged.pop(HOW_GOOD),
        WHERE_IT_ERRS: [*judged.pop(WHERE_IT_ERRS), _blind_spot_section(model, spots, quantile)],
        "What it relies on": _importance_sections(ranked),
        "How features move it": _dependence_sections(model, dependences),
        "As a small tree": [_tree_section(small, sample, is_small)] if small else [],
        **judged,
        "How it was trained": [_about(model), *training_sections(model)],
    }
    title = (
        f"Report on {printable(str(name))}"
        if name
        else f"Report on the model for {show(model.spec.label.name)}"
    )
    return ModelReport(title, evaluation, ranked, dependences, spots, small, chapters)


def _cautions(model: FittedModel, evaluation: Report, sample: Sample) -> list[Section]:
    """Returns what a reader must know before trusting any figure."""
    cautions = []
    if evaluation.rows == model.training.get("rows"):
        doubt = "There are exactly as many rows as in training. If they are the same, these figures flatter."
        cautions.append(Section(doubt, style="alert"))
    if evaluation.drift and evaluation.drift.is_large:
        cautions.append(Section("These rows differ from the training rows. See Drift, below.", style="alert"))
    if quantile := getattr(evaluation, "quantile", None):
        cautions.append(
            Section(f"The model predicts the {percent(quantile)} quantile. Actual figures are means.")
        )
    if not sample.is_whole:
        parts = "Blind spots, importances, dependence and the small tree"
        cautions.append(Section(f"{parts} come from a sample of {counted(len(sample), 'distinct row')}."))
    return cautions


def _about(model: FittedModel) -> Section:
    label = model.spec.label
    rows = [["", ""], ["kind", model.kind], ["label", show(label.name)]]
    rows += [["classes", listed(label.classes, label.family)]] if label.classes else []
    rows.append(["features", f"{len(model.used_features):,} used, of {len(model.features):,}"])
    signs = {1: "the answer never falls as it rises", -1: "the answer never rises as it rises"}
    rows += [[show(each.name), signs[each.monotone]] for each in model.spec.features if each.monotone]
    for name, value in model.training.items():
        if isinstance(value, str | int | float) and not name.startswith("oob_"):
            is_figure = name == "rows" or isinstance(value, float)
            rows.append([printable(name), number(float(value)) if is_figure else show(value)])
    return Section("The model and its settings", rows, "<<", style="settings", is_page_only=True)


def _blind_spot_section(model: FittedModel, spots: list[BlindSpot], quantile: float | None) -> Section:
    if not spots:
        return Section("No blind spot was found among the categories and bands of the main features.")
    spell: Callable[[float], str] = percent
    if quantile is not None:
        subject = "coverage"
    elif model.classes:
        subject = f"rate of {positive_outcome(model)}" if positive_outcome(model) else "accuracy"
    else:
        subject, spell = f"mean {show(model.spec.label.name)}", number
    rows = [[each.condition, count(each.rows), spell(each.expected), spell(each.actual)] for each in spots]
    note = "Groups of rows in which the model is off by more than chance explains, the surest first."
    header = ["group", "rows", "expected", "actual"]
    return Section(f"Blind spots: {subject}", [header, *rows], "<>>>", note, style="wide")


def _importance_sections(ranked: Importances) -> list[Section]:
    most = _FEATURES_LISTED
    shown = replace(
        ranked,
        features=ranked.features[:most],
        importances=ranked.importances[:most],
        errors=ranked.errors[:most],
    )
    rest = len(ranked.features) - len(shown.features)
    return shown.sections() + [Section(f"{counted(rest, 'more feature')} with less are not listed.")] * bool(
        rest
    )


def _dependence_sections(model: FittedModel, found: list[Dependence]) -> list[Section]:
    answer = f"probability of {positive_outcome(model) or 'each class'}" if model.classes else "prediction"
    how_to_read = (
        f"The model's mean {answer} if every row had the same value of one feature, and kept its others. "
        "Actual figures are of the rows that really have that value, so they also carry the effects of "
        "related features. Numbers are spaced by rank, and each plot has its own scale."
    )
    # Plots of one shape stand side by side more neatly.
    ordered = sorted(found, key=lambda each: each.feature.categorical)
    plots = [each.plot(show(each.feature.name)) for each in ordered]
    return [Section(how_to_read, is_page_only=True), *plots] if plots else []


@np.errstate(invalid="ignore")
def _tree_section(tree: Tree, sample: Sample, is_the_model: bool) -> Section:
    """Lays the tree out as an indented table. Each leaf shows its estimate beside what these rows did."""
    captions, ends = captions_of(tree), leaves(tree, sample.codes(tree))
    addends = [sample.frequencies, sample.weights, sample.weights * captions.outcomes(sample.labels, ends)]
    rows, weight, outcome = sum_by(ends, np.stack(addends), len(tree.nodes))
    shares, actual = tree.nodes.over_leaves(rows) / rows.sum(), outcome / weight
    axis = Axis.around("", [captions.estimates, actual])
    table: list[list[str | Cell]] = [["condition", "rows", "", "estimate", "actual"]]
    for line in outline(captions.view):
        node, text, marks, figures = line.node, line.title, [], ["", ""]
        if not line.is_open:
            text += f" → {captions.prediction(node)}" if tree.classes else ""
            marks.append(Mark("dot", start=axis.place(captions.estimates[node])))
            figures[0] = captions.figure(captions.estimates[node])
        if weight[node] and not line.is_open:
            marks.append(Mark("ring", ACTUAL, axis.place(actual[node])))
            figures[1] = captions.figure(actual[node])
        condition = Cell(text, style="branch" * line.is_open, indent=line.depth)
        table.append([condition, percent(shares[node]), Cell(marks=marks, style="extra"), *figures])
    title = "The tree itself" if is_the_model else _fidelity(tree)
    note = f"Estimates and actual figures are the {captions.statistic} of {captions.subject}."
    legend = [(Mark("dot"), "estimate"), (Mark("ring", ACTUAL), "actual")]
    return Section(title, table, "<><>>", note, legend=legend, style="wide outline")


def _fidelity(tree: Tree) -> str:
    size, kept = counted(tree.num_leaves, "leaf", "leaves"), percent(tree.training["fidelity"])
    words = f"A tree of {size} that follows {kept} of the variance of the model's answers"
    if "agreement" in tree.training:
        words += f", and its class for {percent(tree.training['agreement'])} of the rows"
    return words
