"""Decision trees (ID3, C4.5, CART), random forests and boosted trees, on Apache Spark or without it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:  # For editors and type checkers, which do not run `__getattr__`.
    from sparktree.assess import drift as drift
    from sparktree.assess import evaluate as evaluate
    from sparktree.assess import rank_features as rank_features
    from sparktree.assess import segments as segments
    from sparktree.booster import Booster as Booster
    from sparktree.core.errors import ModelFileError as ModelFileError
    from sparktree.core.errors import SparktreeError as SparktreeError
    from sparktree.core.errors import SparktreeWarning as SparktreeWarning
    from sparktree.forest import Forest as Forest
    from sparktree.interpret.dependence import dependence as dependence
    from sparktree.interpret.distil import distil as distil
    from sparktree.interpret.importances import importances as importances
    from sparktree.interpret.out_of_bag import out_of_bag_predictions as out_of_bag_predictions
    from sparktree.loading import load as load
    from sparktree.ml.estimators import BoostClassifier as BoostClassifier
    from sparktree.ml.estimators import BoostRegressor as BoostRegressor
    from sparktree.ml.estimators import ForestClassifier as ForestClassifier
    from sparktree.ml.estimators import ForestRegressor as ForestRegressor
    from sparktree.ml.estimators import TreeClassifier as TreeClassifier
    from sparktree.ml.estimators import TreeRegressor as TreeRegressor
    from sparktree.ml.evaluator import TreeEvaluator as TreeEvaluator
    from sparktree.ml.models import BoostClassifierModel as BoostClassifierModel
    from sparktree.ml.models import BoostRegressorModel as BoostRegressorModel
    from sparktree.ml.models import ForestClassifierModel as ForestClassifierModel
    from sparktree.ml.models import ForestRegressorModel as ForestRegressorModel
    from sparktree.ml.models import TreeClassifierModel as TreeClassifierModel
    from sparktree.ml.models import TreeRegressorModel as TreeRegressorModel
    from sparktree.reporting import report as report
    from sparktree.tree import Tree as Tree

# Names load on first use, so that a Tree needs no pyspark and an executor imports only what it runs.
_HOMES = {
    "BoostClassifier": "ml.estimators",
    "BoostClassifierModel": "ml.models",
    "BoostRegressor": "ml.estimators",
    "BoostRegressorModel": "ml.models",
    "Booster": "booster",
    "Forest": "forest",
    "ForestClassifier": "ml.estimators",
    "ForestClassifierModel": "ml.models",
    "ForestRegressor": "ml.estimators",
    "ForestRegressorModel": "ml.models",
    "ModelFileError": "core.errors",
    "SparktreeError": "core.errors",
    "SparktreeWarning": "core.errors",
    "Tree": "tree",
    "TreeClassifier": "ml.estimators",
    "TreeClassifierModel": "ml.models",
    "TreeEvaluator": "ml.evaluator",
    "TreeRegressor": "ml.estimators",
    "TreeRegressorModel": "ml.models",
    "dependence": "interpret.dependence",
    "distil": "interpret.distil",
    "drift": "assess",
    "evaluate": "assess",
    "importances": "interpret.importances",
    "load": "loading",
    "out_of_bag_predictions": "interpret.out_of_bag",
    "rank_features": "assess",
    "report": "reporting",
    "segments": "assess",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("mlflow", "sklearn"):
        return import_module(f"sparktree.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'sparktree' has no attribute {name!r}")
    return getattr(import_module(f"sparktree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
