"""A forest or a booster in brief: its size, how it did in training, and its most important features."""

from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import headline
from sparktree.explain.display import number, percent, printable, show
from sparktree.explain.importances import feature_importances
from sparktree.render.charts import GREY, Axis, Chart, Mark, Series
from sparktree.render.sections import Cell, Section

_MOST_FEATURES = 15
_OUT_OF_BAG = "oob_"


def training_sections(model: FittedModel) -> list[Section]:
    """Returns what training measured: a forest's out-of-bag figures, or a booster's learning curve."""
    figures = [
        [printable(name.removeprefix(_OUT_OF_BAG).replace("_", " ")), number(figure)]
        for name, figure in model.training.items()
        if name.startswith(_OUT_OF_BAG) and isinstance(figure, int | float)
    ]
    note = "Each training row was scored by the trees that left it out."
    sections = [Section("Out of bag", [["metric", "value"], *figures], "<>", note)] if figures else []
    if losses := model.training.get("learning_curve"):
        rounds = range(1, len(losses) + 1)
        across = Axis.around("round", [0, max(len(losses), 5)])
        kept = min(model.training.get("rounds", len(losses)), len(losses))
        up = Axis.around("loss", losses)
        last = Series(Mark("dashes", GREY), [kept, kept], [up.low, up.high])
        chart = Chart(across, up, [Series(Mark("line"), rounds, losses), last])
        note = "The loss on validation rows after each round. Lower is better."
        sections.append(
            Section("Learning curve", note=note, chart=chart, legend=[(last.look, "last round kept")])
        )
    return sections


def summary_sections(model: FittedModel) -> list[Section]:
    """Returns the whole summary: the headline, what training measured, and the main features."""
    shares = [(show(name), share) for name, share in feature_importances(model).items() if share > 0]
    if rest := shares[_MOST_FEATURES:]:
        shares[_MOST_FEATURES:] = [(f"… {len(rest):,} more", sum(share for _, share in rest))]
    largest = max((share for _, share in shares), default=1)
    rows: list[list[str | Cell]] = [["feature", "", "importance"]]
    rows += [[name, Cell(marks=[Mark("bar", end=share / largest)]), percent(share)] for name, share in shares]
    return [Section(headline(model)), *training_sections(model), *[Section("", rows, "<<>")] * bool(shares)]
