"""The page for one tree. Its script draws the tree and the rules, and its template writes the rest."""

from sparktree.core.fitted import FittedModel
from sparktree.explain.captions import captions_of, decision_rule
from sparktree.explain.importances import feature_importances
from sparktree.export.indexed import Indexed
from sparktree.export.sql.dialects import get_dialect
from sparktree.export.sql.filters import Filters
from sparktree.render.colours import Colours
from sparktree.render.html import fill
from sparktree.render.outline import outline
from sparktree.render.page.data import page_data

MAX_NODES = 20_000


def to_html(
    tree: FittedModel, max_depth: int | None = None, dialect: str = "spark", indexed: Indexed | None = None
) -> str:
    """Returns an HTML document that needs no network. `dialect` and `indexed` are for its SQL filters."""
    captions, sql = captions_of(tree), get_dialect(dialect)
    lines = list(outline(captions.view, max_depth, MAX_NODES))
    return fill(
        "tree.html",
        model=tree,
        captions=captions,
        decision=decision_rule(tree),
        legend=Colours(captions).legend(),
        importances=feature_importances(tree),
        dialect=sql.title,
        data=page_data(captions, lines, Filters(tree, sql, indexed)),
    )
