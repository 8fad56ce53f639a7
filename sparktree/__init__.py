"""Decision trees (ID3, C4.5, CART) on Apache Spark."""

from importlib import import_module
from typing import Any

# Names load on first use, so that a Tree needs no pyspark and an executor imports only what it runs.
_HOMES = {
    "ModelFileError": "core.errors",
    "SparktreeError": "core.errors",
    "SparktreeWarning": "core.errors",
    "Tree": "tree",
    "TreeClassifier": "ml.estimators",
    "TreeClassifierModel": "ml.models",
    "TreeRegressor": "ml.estimators",
    "TreeRegressorModel": "ml.models",
    "evaluate": "spark.evaluate",
    "rank_features": "spark.rank",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sparktree' has no attribute {name!r}")
    return getattr(import_module(f"sparktree.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
