"""The Params that an estimator and its model share: one for each setting, and one for each output column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from pyspark.ml.param import Param, Params, TypeConverters

from sparktree.settings import SETTINGS, Setting, Settings


def _output(default: str | None, doc: str, only: str = "", like: str = "labelCol") -> Any:
    """Declares a Param about the output. `like` names a setting that takes the same kind of value."""
    return field(default=default, metadata={"about": (SETTINGS[like].kind, doc, tuple(only.split()), False)})


@dataclass(frozen=True)
class Keywords(Settings):
    """All that a stage takes: the settings, and the names of the columns that its model adds."""

    predictionCol: str | None = _output("prediction", "output: the prediction")
    probabilityCol: str | None = _output(
        "probability", "output: a Vector of probabilities, in the order of the classes", "classification"
    )
    rawPredictionCol: str | None = _output(
        "rawPrediction", "output: the same probabilities, for the binary evaluator", "classification"
    )
    leafCol: str | None = _output(None, "optional output: the row's leaf", "tree")
    reasonCol: str | None = _output(
        None, "optional output: a tree's path in words, or an ensemble's three strongest causes"
    )
    contributionsCol: str | None = _output(None, "optional output: each feature's Shapley contribution")
    contributionsClass: Any = _output(
        None,
        "the class that contributionsCol explains; by default the positive one of two, or else the predicted",
        "classification",
        "positiveClass",
    )


_KEYWORDS = [
    Setting(each.name, each.default, *each.metadata["about"]) for each in fields(Keywords) if each.metadata
]


def _saveable(value: Any) -> Any:
    """Returns a class, weights or costs in a form that JSON holds. Any other class is named by its text."""
    if isinstance(value, Mapping):
        return {_saveable(key): _saveable(each) for key, each in value.items()}
    if hasattr(value, "tolist"):
        return _saveable(value.tolist())
    if isinstance(value, list | tuple):
        return [_saveable(each) for each in value]
    return value if isinstance(value, str | int | float) else str(value)


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "column": TypeConverters.toString,
    "columns": TypeConverters.toListString,
    "choice": TypeConverters.toString,
    "switch": TypeConverters.toBoolean,
    "whole": TypeConverters.toInt,
    "number": TypeConverters.toFloat,
    "class": _saveable,
    "json": _saveable,
}


def _members(setting: Setting) -> dict[str, Any]:
    """Returns a setting's Param, which may also be None, with its getter and its setter, by their names."""
    name, convert = setting.name, _CONVERTERS[setting.kind.form]

    def getter(self: Params) -> Any:
        return self.getOrDefault(name)

    def setter(self: Params, value: Any) -> Params:
        return self._set(**{name: value})

    doc = f"{setting.doc}: {', '.join(setting.kind.choices)}" if setting.kind.choices else setting.doc
    param = Param(Params._dummy(), name, doc, lambda value: None if value is None else convert(value))
    methods = {f"get{name[0].upper()}{name[1:]}": getter, f"set{name[0].upper()}{name[1:]}": setter}
    for method_name, method in methods.items():
        method.__name__, method.__doc__ = method_name, doc
    return {name: param, **methods}


class StageParams(Params):
    """The Params of a stage. A subclass says what it trains, and gets the Params that apply to that."""

    _regression: ClassVar[bool]
    _kind: ClassVar[str]
    _keywords: ClassVar[list[Setting]]

    def __init_subclass__(cls, regression: bool | None = None, kind: str = "tree", **rest: Any) -> None:
        super().__init_subclass__(**rest)
        if regression is not None:
            cls._regression, cls._kind = regression, kind
            cls._keywords = [each for each in _KEYWORDS if each.applies(regression, kind)]
            for setting in cls._keywords:
                for name, member in _members(setting).items():
                    setattr(cls, name, member)

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(**{setting.name: setting.default for setting in self._keywords})

    def _settings(self) -> Settings:
        given = {name: self.getOrDefault(name) for name in SETTINGS if self.hasParam(name)}
        return Settings.of(given, "regression" if self._regression else "classification", self._kind)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
