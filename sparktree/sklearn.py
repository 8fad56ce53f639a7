"""The six estimators in scikit-learn's form. They train and score with the same code as `Tree.fit`.

Nothing else in sparktree imports this module, so scikit-learn is needed only by those who use it.
"""

from __future__ import annotations

import inspect
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

import sparktree
from sparktree.core.arrays import Array
from sparktree.core.errors import SparktreeError
from sparktree.core.inputs.tables import named_columns, to_arrow
from sparktree.core.spec import find_column
from sparktree.settings import SETTINGS

#: These settings name columns of the table, which here are the arguments `y` and `sample_weight`.
_PASSED_TO_FIT = ("labelCol", "weightCol")


class _Estimator(BaseEstimator):
    """What the six estimators share. A subclass says which model it trains, and for which task."""

    _model_class: ClassVar[Any]
    _task: ClassVar[str]

    def __init_subclass__(cls, model: str | None = None, **options: Any) -> None:
        """Gives the class a constructor that lists its settings, which is where scikit-learn finds them."""
        super().__init_subclass__(**options)
        if model is None:
            return
        cls._model_class = getattr(sparktree, model)
        defaults = {
            name: setting.default
            for name, setting in SETTINGS.items()
            if setting.applies(cls._task == "regression", model.lower()) and name not in _PASSED_TO_FIT
        }

        def __init__(self: _Estimator, **settings: Any) -> None:
            signature.bind(self, **settings)
            for name, value in (defaults | settings).items():
                setattr(self, name, value)

        keywords = [SETTINGS[name].as_keyword() for name in defaults]
        signature = inspect.Signature(
            [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY), *keywords]
        )
        __init__.__signature__ = signature  # type: ignore[attr-defined]
        cls.__init__ = __init__  # type: ignore[method-assign, assignment]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Trains on a pandas, polars or Arrow table as it is, or on an array, and returns this estimator.

        `sample_weight` says how much each row matters, as `weightCol` does. The model is kept in `model_`.
        """
        columns = self._columns(X, reset=True)
        label = _unused_name(getattr(y, "name", None) or "label", columns)
        labels = self._labels(column_or_1d(y, warn=True))
        check_consistent_length(next(iter(columns.values())), labels, sample_weight)

        table, settings = columns | {label: labels}, self.get_params() | {"labelCol": label}
        if sample_weight is not None:
            settings["weightCol"] = _unused_name("weight", table)
            weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
            table[settings["weightCol"]] = column_or_1d(weights, input_name="sample_weight")
        self.model_ = self._model_class.fit(table, task=self._task, **settings)
        return self

    @property
    def feature_importances_(self) -> Array:
        """Each column's importance, in the order of the columns of `X`. They add up to 1."""
        check_is_fitted(self)
        importances = self.model_.feature_importances
        return np.array([importances.get(name, 0.0) for name in self._names()])

    def _labels(self, y: Array) -> Array:
        raise NotImplementedError

    def _names(self) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{position}" for position in range(self.n_features_in_)]

    def _columns(self, X: Any, reset: bool) -> dict[str, Any]:
        """Checks `X` as scikit-learn does, and returns its columns under the names that they train under."""
        is_frame = hasattr(X, "columns")
        if not is_frame:
            # A list of rows may mix text and numbers, which NumPy would otherwise turn all into text.
            X = np.array(X, object) if isinstance(X, list | tuple) else X
            X = check_array(X, dtype=None, accept_sparse=True, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = named_columns(X, None if is_frame else self._names())
        return {name: table.values_at(position) for position, name in enumerate(self._names())}

    def _answers(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.model_.answer_rows(self._columns(X, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags


class _Classifier(ClassifierMixin, _Estimator):
    _task = "classification"

    def predict(self, X: Any) -> Array:
        """Returns each row's class, by the model's threshold or costs if it has them. Shape (rows,)."""
        answers = self._answers(X)
        return self.classes_[self._class_positions()[self.model_.decide(answers)]]

    def predict_proba(self, X: Any) -> Array:
        """Returns each row's probabilities in the order of `classes_`, with shape (rows, classes)."""
        answers = self._answers(X)
        probabilities = np.zeros((len(answers), len(self.classes_)))
        probabilities[:, self._class_positions()] = answers
        return probabilities

    def _labels(self, y: Array) -> Array:
        if y.dtype == object and to_arrow("y", y).null_count:
            raise SparktreeError("y has missing labels. Leave those rows out of X and y.")
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        return y

    def _class_positions(self) -> Array:
        """Returns the position in `classes_` of each of the model's classes.

        The model lacks any class whose rows all had a weight of 0, but `classes_` has it.
        """
        return np.searchsorted(self.classes_, self.model_.classes)


class _Regressor(RegressorMixin, _Estimator):
    _task = "regression"

    def predict(self, X: Any) -> Array:
        """Returns each row's predicted number, with shape (rows,)."""
        return self._answers(X)[:, 0]

    def _labels(self, y: Array) -> Array:
        return check_array(y, ensure_2d=False, dtype=float, input_name="y")


class TreeClassifier(_Classifier, model="Tree"):
    """A decision tree that predicts a class. It takes the settings of `Tree.fit`."""


class TreeRegressor(_Regressor, model="Tree"):
    """A decision tree that predicts a number. It takes the settings of `Tree.fit`."""


class ForestClassifier(_Classifier, model="Forest"):
    """A random forest that predicts a class. It takes the settings of `Forest.fit`."""


class ForestRegressor(_Regressor, model="Forest"):
    """A random forest that predicts a number. It takes the settings of `Forest.fit`."""


class BoostClassifier(_Classifier, model="Booster"):
    """Boosted trees that predict a class. It takes the settings of `Booster.fit`."""


class BoostRegressor(_Regressor, model="Booster"):
    """Boosted trees that predict a number or a quantile. It takes the settings of `Booster.fit`."""


def _unused_name(wanted: Any, columns: dict[str, Any]) -> str:
    name = str(wanted)
    while find_column(name, columns):
        name += "_"
    return name
