"""What the results of `evaluate` share, and the result for a model that predicts a number."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar

from sparktree.explain.display import count, counted, number, percent, show
from sparktree.metrics.drift import Drift
from sparktree.metrics.result import Result
from sparktree.render.charts import Mark, against_diagonal
from sparktree.render.sections import Cell, Section, as_page

#: The chapters of a page, in their order.
HOW_GOOD, WHERE_IT_ERRS, THRESHOLD, DRIFT = "How good it is", "Where it errs", "Threshold", "Drift"


@dataclass(frozen=True, repr=False)
class Report(Result):
    """How well a model did on labelled rows."""

    METRICS: ClassVar[tuple[str, ...]]

    #: One line that says which model was judged.
    model: str
    label: str
    #: The column that weighted the rows, if any did.
    weighted_by: str | None
    rows: float
    #: Rows whose label is null or NaN. They count in no metric.
    unlabelled_rows: float
    #: None where only predictions were at hand, and no model.
    drift: Drift | None

    @property
    def metrics(self) -> dict[str, float]:
        """A flat dict of the figures that are defined, ready for a tracker such as MLflow."""
        figures = {name: getattr(self, name) for name in ("rows", *self.METRICS)}
        figures["psi"] = self.drift and self.drift.psi
        return {name: float(value) for name, value in figures.items() if value is not None}

    def chapters(self) -> dict[str, list[Section]]:
        """Returns the sections, grouped under the headings of a page."""
        heading = f"{self.model}\nJudged on {counted(self.rows, 'row')} with a value of {show(self.label)}"
        if self.weighted_by:
            heading += f", weighted by {show(self.weighted_by)}"
        if self.unlabelled_rows:
            heading += f", and {count(self.unlabelled_rows)} left out without one"
        drift = self.drift.sections() if self.drift else []
        return {"": [Section(heading)], **self._own_chapters(), DRIFT: drift}

    def sections(self) -> list[Section]:
        """Returns the sections of all the chapters."""
        return list(chain(*self.chapters().values()))

    def to_html(self) -> str:
        """Returns a page that needs no network, with the tables, the charts and a threshold to move."""
        return as_page(f"Evaluation of {show(self.label)}", self.chapters(), self.threshold_stops())

    def threshold_stops(self) -> list[dict[str, Any]]:
        """Returns, for each class that a page offers a threshold for, what its slider needs."""
        return []

    @abstractmethod
    def _own_chapters(self) -> dict[str, list[Section]]: ...


@dataclass(frozen=True)
class Band:
    """About a tenth of the rows, whose predictions lie together. All the figures are weighted means."""

    share: float
    predicted: float
    actual: float
    mae: float
    #: The share of its labels that are at or below their predictions.
    coverage: float


@dataclass(frozen=True, repr=False)
class RegressionReport(Report):
    """How well a model predicted a number."""

    METRICS = ("rmse", "mae", "r2", "baseline_rmse", "deviance", "pinball_loss", "coverage")

    rmse: float
    mae: float
    #: None when every label is the same.
    r2: float | None
    #: The RMSE of always predicting these rows' mean.
    baseline_rmse: float
    #: The weighted sums of the labels and of the predictions.
    actual_total: float
    predicted_total: float
    #: The mean deviance at `tweedie_power`, where 1 is Poisson's. None without a power.
    tweedie_power: float | None
    deviance: float | None
    #: The mean pinball loss at `quantile`, and the share of the labels that are at or below their
    #: predictions. None without a quantile.
    quantile: float | None
    pinball_loss: float | None
    coverage: float | None
    #: Up to ten bands of the rows, by rising prediction.
    bands: list[Band]

    def _own_chapters(self) -> dict[str, list[Section]]:
        points = [(each.predicted, each.actual) for each in self.bands]
        chart = against_diagonal("mean prediction", "mean actual", points, ["line", "dot"], None)
        note = "Each dot is a band of the rows. Above the dashed line, the model predicts too little."
        # A quantile is not meant to match the mean, so this chart would not judge it fairly.
        of_means = [Section("Actual against predicted", note=note, chart=chart)] * (self.quantile is None)
        return {HOW_GOOD: [self._overall()], WHERE_IT_ERRS: [*of_means, self._by_band()]}

    def _overall(self) -> Section:
        baseline = f"always predicting the mean gives {number(self.baseline_rmse)}"
        rows = [
            ["RMSE", number(self.rmse), f"root of the mean squared error; {baseline}"],
            ["MAE", number(self.mae), "mean size of an error"],
            ["R²", figure(self.r2), "share of the label's variance that is explained; 1 is perfect"],
        ]
        if self.deviance is not None:
            family = "Poisson" if self.tweedie_power == 1 else f"Tweedie (power {self.tweedie_power:g})"
            rows.append(["deviance", number(self.deviance), f"mean {family} deviance; 0 is perfect"])
        if self.quantile is not None:
            aim = percent(self.quantile)
            of_quantile = [
                ["pinball loss", figure(self.pinball_loss), f"error as the {aim} quantile; 0 is perfect"],
                ["coverage", figure(self.coverage), f"share of labels at or below the prediction; aim {aim}"],
            ]
            rows = of_quantile + rows
        else:
            excess = self.predicted_total / self.actual_total - 1 if self.actual_total > 0 else None
            of_actual = "" if excess is None else f"; {excess:+.1%} against the actual total"
            rows += [
                ["actual total", number(self.actual_total), "sum of the labels"],
                ["predicted total", number(self.predicted_total), f"sum of the predictions{of_actual}"],
            ]
        return overall(rows)

    def _by_band(self) -> Section:
        spread = self.bands[-1].predicted - self.bands[0].predicted
        largest = max(each.mae for each in self.bands) or 1.0
        last = "actual − predicted" if self.quantile is None else "coverage"
        rows: list[list[str | Cell]] = [["share", "predicted", "actual", last, "MAE", ""]]
        for each in self.bands:
            gap = number(each.actual - each.predicted) if self.quantile is None else percent(each.coverage)
            means = number(each.predicted, spread), number(each.actual, spread)
            bar = Cell(marks=[Mark("bar", end=each.mae / largest)], style="extra")
            rows.append([percent(each.share), *means, gap, number(each.mae), bar])
        note = "The rows are sorted by their prediction, and cut into bands. Each figure is a band's mean."
        return Section("Error by band of the prediction", rows, ">>>>><", note)


def overall(rows: list[list[str]]) -> Section:
    """Returns the section of a report's single figures. Each row has a name, a figure and its meaning."""
    return Section("", [["metric", "value", "meaning"], *rows], "<><", style="wide overall")


def figure(value: float | None) -> str:
    """Spells a metric with four decimals, or as a dash if it is undefined."""
    return "-" if value is None else f"{value:,.4f}"
