"""What a Forest and a Booster share, beyond what every model does."""

from typing import TYPE_CHECKING, Any

from sparktree.core.errors import TreeOnlyError
from sparktree.predictor import Predictor
from sparktree.render.sections import as_fragment, as_text
from sparktree.render.summary import summary_sections
from sparktree.tree import Tree


class Ensemble(Predictor):
    """A model of many trees. It shows itself as a summary, and refuses what only a single tree can do."""

    def to_text(self) -> str:
        """Returns the model's size, a forest's out-of-bag figures, and the main features.

        A notebook also shows a booster's learning curve.
        """
        return as_text(summary_sections(self))

    def _repr_html_(self) -> str:
        return as_fragment(summary_sections(self))

    def __repr__(self) -> str:
        size = f"trees={self.num_trees}, depth={self.depth}, leaves={self.num_leaves}"
        return f"{self.kind.title()}(label={self.spec.label.name!r}, {size})"

    if not TYPE_CHECKING:  # A type checker should still find a misspelt name.

        def __getattr__(self, name: str) -> Any:
            if not name.startswith("_") and hasattr(Tree, name):
                raise TreeOnlyError(name)
            return object.__getattribute__(self, name)
