"""What a Tree, a Forest and a Booster share: training, scoring, deciding and saving in plain Python."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from sparktree.core import model_file
from sparktree.core.arrays import Array
from sparktree.core.decision import class_index, cost_matrix, require_clear_positive
from sparktree.core.errors import ModelFileError, SparktreeError
from sparktree.core.files import write_atomically
from sparktree.core.fitted import FittedModel
from sparktree.core.inputs.rows import RowReader
from sparktree.core.inputs.tables import to_table
from sparktree.explain.causes import strongest_causes
from sparktree.explain.contributions import contribution_names, contributions
from sparktree.explain.importances import feature_importances
from sparktree.explain.reasons import reasons as path_reasons
from sparktree.export.indexed import Indexed
from sparktree.export.pmml.document import to_pmml
from sparktree.export.query import to_sql
from sparktree.learn.in_memory import fit_table
from sparktree.settings import SETTINGS, Settings

Self = TypeVar("Self", bound="Predictor")
Fit = TypeVar("Fit", bound=Callable[..., Any])

_ABOUT_FIT = """

`rows` is a pandas, polars or Arrow table, a dict of columns, a list of dicts or named tuples, or a list of
lists or a NumPy array with `columns`.
`task` is "classification", or "regression" for a number. The settings are:

"""


class Predictor(FittedModel):
    """A fitted model of any kind that needs no Spark and no Java."""

    @classmethod
    def _fit(cls: type[Self], rows: Any, columns: Any, task: str, given: Mapping[str, Any]) -> Self:
        settings = Settings.of(given, task, cls.kind)
        return cls.of(fit_table(training_table(rows, columns, settings), settings))

    def predict(self, rows: Any, columns: Sequence[str] | None = None) -> Any:
        """Returns the predicted class or number for one row, or a list of them for many rows.

        One row is a dict, a named tuple, or a list in the order of `columns`, by default `features`.
        Many are a list of those, a dict of columns, or a NumPy, pandas, polars or Arrow table.
        """
        return self._for_each_row(rows, columns, lambda codes: self.predictions(self.answer(codes)))

    def predict_proba(self, rows: Any, columns: Sequence[str] | None = None) -> Any:
        """Like `predict`, but each answer is a list of probabilities in the order of `classes`."""
        self._require_classes("probabilities")
        return self._for_each_row(rows, columns, lambda codes: self.answer(codes).tolist())

    def contributions(self, rows: Any, columns: Sequence[str] | None = None, *, for_class: Any = None) -> Any:
        """Like `predict`, but each answer is a dict: the Shapley value of each used feature, and "(base)".

        They sum to the predicted number or to the probability of `for_class`, and for a booster to its
        margin. By default the class is the positive one of two, and among more each row's predicted class.
        """

        def as_dicts(codes: Array) -> list[dict[str, float]]:
            names, values = contribution_names(self), contributions(self, codes, for_class)
            return [dict(zip(names, row, strict=True)) for row in values.tolist()]

        return self._for_each_row(rows, columns, as_dicts)

    def reasons(
        self,
        rows: Any,
        columns: Sequence[str] | None = None,
        *,
        top: int | None = None,
        for_class: Any = None,
    ) -> Any:
        """Like `predict`, but each answer is a sentence that names the row's `top` strongest causes.

        The causes are the features that push hardest towards `for_class`, or else towards what is predicted.
        The default is three. A single tree that is given neither argument states the row's path instead.
        """
        if self.kind == "tree" and top is None and for_class is None:
            return self._for_each_row(rows, columns, partial(path_reasons, self))
        is_one_row, sentences = self._reader.is_one_row(rows), []
        for values, count in self._reader.pieces([rows] if is_one_row else rows, columns):
            sentences += strongest_causes(self, self.encode(values, count), values, top, for_class)
        return sentences[0] if is_one_row else sentences

    def answer_rows(self, rows: Any, columns: Sequence[str] | None = None) -> Array:
        """Scores a table into an array, with a column of probabilities per class or one of numbers."""
        return np.vstack([self.answer(codes) for codes in self._reader.code_many(rows, columns)])

    def _for_each_row(self, rows: Any, columns: Any, answer: Callable[[Array], list[Any]]) -> Any:
        if self._reader.is_one_row(rows):
            return answer(self._reader.code_one(rows, columns))[0]
        answers = []
        for codes in self._reader.code_many(rows, columns):
            answers += answer(codes)
        return answers

    @cached_property
    def _reader(self) -> RowReader:
        return RowReader(self)

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of the model's work, by name, largest first.

        For a tree, that is the fall in impurity. A forest measures it on the rows that each tree left out,
        and a booster by the fall in its loss.
        """
        return feature_importances(self)

    def with_threshold(self: Self, threshold: float | None, positiveClass: Any = None) -> Self:
        """Returns a copy that predicts the positive class from this probability up, in place of any costs.

        With None it predicts the likeliest class.
        """
        self._require_classes("threshold")
        Settings.of({"threshold": threshold})
        model = self if positiveClass is None else self.with_positive_class(positiveClass)
        if threshold is not None and model.positive is None:
            require_clear_positive(self.spec.label, self.class_shares, "threshold")
        return model._deciding(costs=None, threshold=None if threshold is None else float(threshold))

    def with_costs(self: Self, costs: Any) -> Self:
        """Returns a copy that predicts the class with the least expected cost, in place of any threshold.

        `costs` is `{actual: {predicted: cost}}`, where other mistakes cost 1, or rows of costs in the order
        of `classes`. With None it predicts the likeliest class.
        """
        self._require_classes("costs")
        return self._deciding(costs=cost_matrix(self.spec.label, costs), threshold=None)

    def with_positive_class(self: Self, positiveClass: Any) -> Self:
        """Returns a copy whose rates, lift and threshold speak of this class. None restores the default."""
        self._require_classes("positive class")
        index = (
            None if positiveClass is None else class_index(self.spec.label, positiveClass, "positiveClass")
        )
        model = self._deciding(positive=index)
        if model.positive_index == self.positive_index:
            return model
        if model.positive_index is None and self.threshold is not None:
            raise SparktreeError("The threshold needs a positiveClass. Remove the threshold first.")
        if not any(feature.monotone for feature in self.spec.features):
            return model
        if len(self.classes) > 2:
            raise SparktreeError(
                f"The monotone constraints hold only for {self.positive_class!r}. Train again."
            )
        turned = tuple(replace(feature, monotone=-feature.monotone) for feature in self.spec.features)
        return model._deciding(spec=replace(self.spec, features=turned))

    def _deciding(self: Self, **changes: Any) -> Self:
        copy = replace(self, **changes)
        vars(copy)["_origin"] = self._answers_as
        return copy

    @property
    def _answers_as(self) -> Predictor:
        """The model from which this one differs only in its threshold or costs. They share one broadcast."""
        return vars(self).get("_origin", self)

    def _require_classes(self, what: str) -> None:
        if self.is_regression:
            raise SparktreeError(f"A regression model has no {what}: it predicts a number.")

    def to_sql(
        self,
        dialect: str = "spark",
        probability_of: Any = None,
        *,
        output: str | None = None,
        indexed: Indexed | None = None,
    ) -> str:
        """Returns the model as one SQL expression over the original columns.

        `output` is "prediction" (the default), a single tree's "leaf", or "probability": that of the positive
        class, or of the class `probability_of`. If an indexer numbered a feature's categories, `indexed` must
        give it either the column that holds its text, or the indexer's labels as they are now.
        """
        return to_sql(self, dialect, probability_of, output=output, indexed=indexed)

    def to_pmml(self, *, indexed: Indexed | None = None) -> str:
        """Returns the model as a PMML document. `indexed` is as in `to_sql`."""
        return to_pmml(self, indexed)

    def to_json(self) -> str:
        """Returns the text of the model file."""
        return model_file.dumps(self)

    @classmethod
    def from_json(cls: type[Self], text: str | bytes, source: str = "The model") -> Self:
        """Reads a model from the text that `to_json` returns. `source` names the file in errors."""
        fitted = model_file.loads(text, source)
        if fitted.kind != cls.kind:
            raise ModelFileError(
                f"{source} holds a {fitted.kind}, not a {cls.kind}. "
                f"Use {fitted.kind.title()}.load, or sparktree.load for any kind."
            )
        return cls.of(fitted)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file to a local path, replacing any file there in one step."""
        write_atomically(_local(path), self.to_json().encode())

    @classmethod
    def load(cls: type[Self], path: str | os.PathLike[str]) -> Self:
        """Reads the model file at a local path."""
        return cls.from_json(read_model_file(path), str(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self.to_json(),)

    def __eq__(self, other: object) -> bool:
        """Models are equal if their files are, apart from how the training file spelled its cells."""
        if not isinstance(other, Predictor):
            return False
        return replace(self, reading={}).to_json() == replace(other, reading={}).to_json()


def training_table(rows: Any, columns: Sequence[str] | None, settings: Settings) -> pa.Table:
    """Converts the rows to Arrow. A column that `featureCols` leaves out may hold anything."""
    roles = [getattr(settings, name) for name, each in SETTINGS.items() if each.kind.form == "column"]
    return to_table(rows, columns, settings.featureCols and [*settings.featureCols, *filter(None, roles)])


def lists_settings(kind: str) -> Callable[[Fit], Fit]:
    """Puts the settings into a `fit`'s signature and docstring, for `help()` and for notebooks."""
    settings = [each for each in SETTINGS.values() if each.applies(False, kind) or each.applies(True, kind)]

    def describe(fit: Any) -> Any:
        signature = inspect.signature(fit)
        *fixed, _ = signature.parameters.values()
        keywords = [each.as_keyword() for each in settings]
        fit.__signature__ = signature.replace(parameters=[*fixed, *keywords])
        fit.__doc__ = f"{fit.__doc__}{_ABOUT_FIT}" + "\n".join(
            f"{each.name}: {each.doc}" for each in settings
        )
        return fit

    return describe


def read_model_file(path: str | os.PathLike[str]) -> bytes:
    """Returns the content of a local file, unless it is too large to be a model."""
    file = _local(path)
    model_file.check_size(file.stat().st_size, str(path))
    return file.read_bytes()


def _local(path: str | os.PathLike[str]) -> Path:
    if "://" in str(path):
        raise SparktreeError(
            f"{path} is a URI, and plain Python reads and writes only local files. "
            "Use sparktree.io.load_tree and save_tree, which go through Spark."
        )
    return Path(path)
