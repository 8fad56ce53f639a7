"""The fitted stages."""

from typing import Any, ClassVar, TypeVar

from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import MLReadable, MLReader
from pyspark.sql import Column, DataFrame

from sparktree.core.dtypes import NUMBERS
from sparktree.core.errors import SparktreeError
from sparktree.ml.params import ClassifierParams, TreeParams
from sparktree.ml.persistence import ModelReader, SafelyWritable
from sparktree.spark.native import to_column
from sparktree.spark.score import add_scores
from sparktree.tree import Tree

Self = TypeVar("Self", bound="TreeModel")


class TreeModel(Model, TreeParams, MLReadable, SafelyWritable):
    _is_regression: ClassVar[bool]

    def __init__(self, tree: Tree) -> None:
        super().__init__()
        if tree.is_regression != self._is_regression:
            fitting = TreeRegressorModel if tree.is_regression else TreeClassifierModel
            raise SparktreeError(f"This tree needs a {fitting.__name__}, not a {type(self).__name__}.")
        #: Plain Python: it needs no Spark and no Java.
        self.tree = tree

    @classmethod
    def from_tree(cls: type[Self], tree: Tree) -> Self:
        return cls(tree)._set(labelCol=tree.spec.label.name)

    @classmethod
    def read(cls) -> MLReader:
        return ModelReader(cls)

    def to_column(self, output: str = "prediction") -> Column:
        """The tree as a native expression, which needs no Python workers.

        `output` is "prediction", "probabilities", or "both" as a struct.
        """
        return to_column(self.tree, output)

    def _extra_metadata(self) -> dict[str, Any]:
        return {"tree": self.tree.to_json()}

    def _outputs(self) -> list[tuple[str, str | None]]:
        """What to add, and under which name. An output without a name is not added."""
        return [
            ("prediction", self.getPredictionCol()),
            ("leaf", self.getLeafCol()),
            ("reason", self.getReasonCol()),
            ("contributions", self.getContributionsCol()),
        ]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        named = [(output, name) for output, name in self._outputs() if name]

        def convert(output: str, column: Column) -> Column:
            if output == "probabilities":
                return array_to_vector(column)
            # Spark's evaluators take only doubles.
            return (
                column.cast("double")
                if output == "prediction" and self.tree.spec.label.family in NUMBERS
                else column
            )

        return add_scores(dataset, self.tree, named, convert)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}: uid={self.uid}, depth={self.tree.depth}, leaves={self.tree.num_leaves}"
        )


class TreeClassifierModel(TreeModel, ClassifierParams):
    """Adds `prediction`, `probability` and `rawPrediction`, lazily, and keeps every row."""

    _is_regression = False

    def _outputs(self) -> list[tuple[str, str | None]]:
        prediction, *optional = super()._outputs()
        vectors = [("probabilities", name) for name in (self.getProbabilityCol(), self.getRawPredictionCol())]
        return [prediction, *vectors, *optional]


class TreeRegressorModel(TreeModel):
    """Adds `prediction`, lazily, and keeps every row."""

    _is_regression = True
