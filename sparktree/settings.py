"""What a user can choose about training. Keywords, Params, flags and checks all come from these fields."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from inspect import Parameter
from numbers import Integral, Real
from typing import Any, NamedTuple

from sparktree.algorithms import ALGORITHMS, Algorithm
from sparktree.core.errors import SparktreeError, warn


class Kind(NamedTuple):
    """The values that a setting takes."""

    #: column, columns, choice, switch, whole, number, class, or json for a structure.
    form: str
    wanted: str
    holds: Callable[[Any], bool]
    choices: tuple[str, ...] = ()


def _one_of(*choices: str) -> Kind:
    return Kind("choice", f"one of {', '.join(choices)}", lambda value: value in choices, choices)


def _number(wanted: str, holds: Callable[[Any], bool], whole: bool = False) -> Kind:
    def check(value: Any) -> bool:
        is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
        return is_number and math.isfinite(value) and holds(value)

    return Kind("whole" if whole else "number", wanted, check)


def _whole_from(least: int) -> Kind:
    return _number(f"a whole number from {least}", lambda value: value >= least, whole=True)


def _are_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)


def _are_signs(value: Any) -> bool:
    return isinstance(value, Mapping) and all(sign in (-1, 0, 1) for sign in value.values())


def _is_subset_strategy(value: Any) -> bool:
    try:
        return value in _SUBSETS or 0 < float(value) <= 1 or int(str(value)) > 0
    except (TypeError, ValueError):
        return False


TASKS = ("classification", "regression")
MODEL_KINDS = ("tree", "forest", "booster")
_SUBSETS = ("auto", "all", "sqrt", "log2", "onethird")
MAX_ROUNDS = 100_000
_COLUMN = Kind("column", "a column's name", lambda value: isinstance(value, str))
_COLUMNS = Kind("columns", "a list of column names", _are_names)
_SWITCH = Kind("switch", "true or false", lambda value: isinstance(value, bool))
_FRACTION = _number("between 0 and 1", lambda value: 0 < value < 1)
_FROM_ZERO = _number("0 or more", lambda value: value >= 0)
_BINS = _number("0 (every value), or 2 or more", lambda bins: bins == 0 or bins >= 2, whole=True)
_CLASS_WEIGHTS = Kind(
    "json",
    "'balanced' or a dict of weights by class",
    lambda value: isinstance(value, Mapping) or value == "balanced",
)


class Setting(NamedTuple):
    """One setting as it was declared, from which its keyword, its Param and its flag are made."""

    name: str
    default: Any
    kind: Kind
    doc: str
    #: The TASKS and the MODEL_KINDS that it is limited to. Where it names none, it applies to them all.
    only: tuple[str, ...]
    #: Whether it changes only how the work is done, and never the model.
    is_execution: bool

    def applies(self, regression: bool, kind: str) -> bool:
        """Tells whether the setting means anything to this task and this kind of model."""
        fits_task = TASKS[regression] in self.only or set(TASKS).isdisjoint(self.only)
        return fits_task and (kind in self.only or set(MODEL_KINDS).isdisjoint(self.only))

    def as_keyword(self) -> Parameter:
        """Returns the setting as it stands in a signature, where `help()` and notebooks find it."""
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=self.default)


def _declare(default: Any, kind: Kind, doc: str, only: str = "", is_execution: bool = False) -> Any:
    return field(default=default, metadata={"about": (kind, doc, tuple(only.split()), is_execution)})


@dataclass(frozen=True)
class Settings:
    """The checked settings of one fit. None means no such column or limit, or the algorithm's own choice."""

    # These two say what is being trained. They follow from the class that the user calls, and are no Params.
    regression: bool = False
    kind: str = "tree"

    labelCol: str = _declare("label", _COLUMN, "the column to predict")
    featureCols: Sequence[str] | None = _declare(
        None, _COLUMNS, "the columns to learn from; by default every other column of a usable type"
    )
    excludeCols: Sequence[str] | None = _declare(None, _COLUMNS, "columns not to learn from")
    categoricalCols: Sequence[str] | None = _declare(None, _COLUMNS, "numeric columns to treat as categories")
    weightCol: str | None = _declare(None, _COLUMN, "how much each row matters")
    frequencyCol: str | None = _declare(None, _COLUMN, "how many rows each row stands for")
    maxBins: int | None = _declare(None, _BINS, "bins per numeric column; 0 tries every value")

    algorithm: str = _declare("auto", _one_of(*ALGORITHMS), "how splits are chosen", "tree forest")
    impurity: str | None = _declare(
        None, _one_of("entropy", "gini", "variance", "poisson"), "what a split lowers", "tree forest"
    )
    missing: str | None = _declare(
        None,
        _one_of("branch", "blend"),
        "whether missing and unseen values take one branch, or all",
        "tree forest",
    )
    maxDepth: int | None = _declare(None, _whole_from(0), "the most splits on a path")
    maxLeaves: int | None = _declare(None, _whole_from(1), "the most leaves")
    minInstancesPerNode: float | None = _declare(
        None, _number("above 0", lambda rows: rows > 0), "the rows that two branches of a split must have"
    )
    minInfoGain: float = _declare(0.0, _FROM_ZERO, "the least gain of a split", "tree forest")
    monotoneConstraints: Mapping[str, int] | None = _declare(
        None,
        Kind("json", "a dict of 1 or -1 by column", _are_signs),
        "{column: 1} if the answer never falls as the column rises, or -1 if it never rises",
    )

    pruning: str | None = _declare(
        None,
        _one_of("auto", "none", "error", "loss", "cost_complexity", "reduced_error", "pre"),
        "how the grown tree is cut back",
        "tree forest",
    )
    confidence: float = _declare(
        0.25, _FRACTION, "the confidence of error pruning; lower prunes more", "classification tree"
    )
    subtreeRaising: bool | None = _declare(
        None, _SWITCH, "let error pruning replace a split by its heaviest branch", "classification tree"
    )
    alpha: float | None = _declare(
        None, _FROM_ZERO, "the price of a leaf in loss and cost_complexity", "tree"
    )
    validationIndicatorCol: str | None = _declare(
        None, _COLUMN, "a boolean column that marks the validation rows", "tree booster"
    )
    validationFraction: float = _declare(
        0.25, _FRACTION, "the share of rows to validate on, when no column marks them", "tree"
    )
    validationMargin: float = _declare(
        0.0, _number("finite", math.isfinite), "prune a split that adds this many validation errors", "tree"
    )

    classWeights: str | Mapping[Any, float] | None = _declare(
        None, _CLASS_WEIGHTS, "balanced, or {class: weight}", "classification"
    )
    costMatrix: Mapping[Any, Mapping[Any, float]] | Sequence[Sequence[float]] | None = _declare(
        None,
        Kind("json", "a dict or rows of costs", lambda value: hasattr(value, "__len__")),
        "{actual: {predicted: cost}}, or rows of costs in the order of the classes",
        "classification",
    )
    positiveClass: Any = _declare(
        None,
        Kind("class", "a class", lambda _: True),
        "the class that rates, lift, thresholds and constraints speak of",
        "classification",
    )
    threshold: float | None = _declare(
        None,
        _number("from 0 to 1", lambda value: 0 <= value <= 1),
        "predict the positive class from this probability up",
        "classification",
    )

    numTrees: int = _declare(100, _whole_from(1), "how many trees to grow", "forest")
    featureSubsetStrategy: str = _declare(
        "auto",
        Kind("class", f"one of {', '.join(_SUBSETS)}, a share or a count", _is_subset_strategy),
        f"the features that a forest's node or a boosted tree draws: {', '.join(_SUBSETS)}, "
        "a share or a count",
        "forest booster",
    )
    subsamplingRate: float | None = _declare(
        None,
        _number("above 0 and at most 1", lambda rate: 0 < rate <= 1),
        "each tree's share of rows",
        "forest booster",
    )
    bootstrap: bool = _declare(
        True, _SWITCH, "draw rows with replacement, if there are several trees", "forest"
    )
    seed: int = _declare(
        0,
        _number("a whole number", math.isfinite, whole=True),
        "the seed of the random draws",
        "forest booster",
    )

    maxIter: int | None = _declare(
        None,
        _number(
            f"a whole number from 1 to {MAX_ROUNDS:,}", lambda rounds: 1 <= rounds <= MAX_ROUNDS, whole=True
        ),
        "exactly so many boosting rounds; by default they are chosen on validation rows",
        "booster",
    )
    stepSize: float | None = _declare(
        None,
        _number("above 0 and at most 1", lambda step: 0 < step <= 1),
        "the learning rate; by default it suits the table's size and the rounds",
        "booster",
    )
    loss: str = _declare(
        "squared",
        _one_of("squared", "absolute", "quantile", "poisson", "tweedie"),
        "what the trees lower",
        "regression booster",
    )
    quantile: float | None = _declare(
        None, _FRACTION, "the quantile that loss 'quantile' predicts", "regression booster"
    )
    tweediePower: float | None = _declare(
        None,
        _number("above 1 and below 2", lambda power: 1 < power < 2),
        "the power of loss 'tweedie'; by default 1.5",
        "regression booster",
    )

    finishSubtrees: bool = _declare(True, _SWITCH, "finish small subtrees in one task", is_execution=True)
    memoryBudget: float = _declare(
        64.0,
        _number("above 0 and at most 1024 (MB)", lambda megabytes: 0 < megabytes <= 1024),
        "MB for one pass's counts, and for one finishing task's rows",
        is_execution=True,
    )

    @classmethod
    def of(cls, given: Mapping[str, Any], task: str = "classification", kind: str = "tree") -> Settings:
        """Checks a caller's keywords and returns them as Settings. None leaves a setting at its default."""
        _require("task", task, task in TASKS, "classification or regression")
        if unknown := [name for name in given if name not in SETTINGS]:
            raise TypeError(f"There is no setting {unknown[0]!r}. The settings are {', '.join(SETTINGS)}.")
        chosen = {name: _as_python(value) for name, value in given.items() if value is not None}
        return cls(task == "regression", kind, **chosen)

    def __post_init__(self) -> None:
        for name, value in self.changed().items():
            setting = SETTINGS[name]
            _require(name, value, setting.kind.holds(value), setting.kind.wanted)
            if not setting.applies(self.regression, self.kind):
                raise SparktreeError(f"{name} applies only to: {', '.join(setting.only)}.")
        self._check_task()
        self._check_combinations()
        self._warn_of_idle()

    def _check_task(self) -> None:
        if self.regression:
            able = [name for name, each in ALGORITHMS.items() if each.regresses]
            _require("algorithm", self.algorithm, self.algorithm in able, f"one of {', '.join(able)}")
            _require("pruning", self.pruning, self.pruning != "error", "another kind for regression")
        criteria = ("variance", "poisson") if self.regression else ("entropy", "gini")
        _require("impurity", self.criterion, self.criterion in criteria, f"one of {', '.join(criteria)}")

    def _check_combinations(self) -> None:
        if self.alpha is not None and self.pruning_kind not in ("loss", "cost_complexity"):
            raise SparktreeError("alpha needs pruning to be 'loss' or 'cost_complexity'.")
        if self.subtreeRaising and self.pruning_kind != "error" and not self.method.raises_subtrees:
            raise SparktreeError("subtreeRaising needs pruning to be 'error'.")
        if self.is_monotone and self.blends:
            raise SparktreeError("monotoneConstraints cannot hold for blended rows. Set missing to 'branch'.")
        if self.is_ensemble and self.pruning not in (None, "none"):
            raise SparktreeError(
                "A forest's trees are not pruned. To keep them small, set maxLeaves or maxDepth."
            )
        if self.loss == "quantile" and self.quantile is None:
            raise SparktreeError("loss 'quantile' needs quantile to be set, such as to 0.9.")
        for name, loss in (("quantile", "quantile"), ("tweediePower", "tweedie")):
            if getattr(self, name) is not None and self.loss != loss:
                raise SparktreeError(f"{name} needs loss to be {loss!r}, not {self.loss!r}.")
        if self.maxIter and self.validationIndicatorCol:
            raise SparktreeError(
                "maxIter and validationIndicatorCol both decide the number of rounds. Set only one."
            )
        if self.threshold is not None and self.costMatrix is not None:
            raise SparktreeError("threshold and costMatrix both decide the prediction. Set only one.")

    def _warn_of_idle(self) -> None:
        """Warns of a setting that the pruning ignores. It is no error, since a tuning grid may hold one."""
        kind, changed = self.pruning_kind, self.changed()
        has_effect = {
            "confidence": kind == "error",
            "subtreeRaising": kind == "error" or not self.subtreeRaising,
            "validationFraction": self.needs_validation and not self.validationIndicatorCol,
            "validationMargin": kind in ("pre", "reduced_error"),
        }
        for name in (name for name in changed if not has_effect.get(name, True)):
            marked = " and marked validation rows" * (name == "validationFraction" and self.needs_validation)
            warn(f"{name} has no effect with pruning {kind!r}{marked}.")

    @property
    def method(self) -> Algorithm:
        """The record of the chosen algorithm."""
        return ALGORITHMS[self.algorithm]

    @property
    def is_ensemble(self) -> bool:
        """Whether a real forest is wanted. One tree that draws no rows and no features is simply a tree."""
        draws_rows = (self.subsamplingRate or 1) < 1
        draws_features = str(self.featureSubsetStrategy) not in ("auto", "all", "1.0")
        return self.kind == "forest" and (self.numTrees > 1 or draws_rows or draws_features)

    @property
    def pruning_kind(self) -> str:
        """The kind of pruning that will be done. An `alpha` alone asks for cost-complexity pruning."""
        if self.is_ensemble or self.kind == "booster":
            return "none"
        return self.pruning or (self.method.pruning if self.alpha is None else "cost_complexity")

    @property
    def criterion(self) -> str:
        """The name of the impurity that splits will lower."""
        return self.impurity or ("variance" if self.regression else self.method.impurity)

    @property
    def blends(self) -> bool:
        """Whether a missing value will follow every branch of a split, and not just one."""
        own = "branch" if self.kind != "tree" or self.is_monotone else self.method.missing
        return (self.missing or own) == "blend"

    @property
    def is_monotone(self) -> bool:
        """Whether any feature has a monotone constraint."""
        return any((self.monotoneConstraints or {}).values())

    @property
    def raises_subtrees(self) -> bool:
        """Whether pruning may replace a split by its heaviest branch."""
        wanted = self.method.raises_subtrees if self.subtreeRaising is None else self.subtreeRaising
        return wanted and self.pruning_kind == "error"

    @property
    def needs_validation(self) -> bool:
        """Whether the pruning needs rows that the tree was not grown on."""
        chooses_alpha = self.pruning_kind in ("loss", "cost_complexity") and self.alpha is None
        return chooses_alpha or self.pruning_kind in ("pre", "reduced_error")

    @property
    def budget(self) -> int:
        """`memoryBudget` in bytes."""
        return max(1, int(self.memoryBudget * 2**20))

    def changed(self) -> dict[str, Any]:
        """Returns the settings that are not at their defaults."""
        values = ((setting, getattr(self, name)) for name, setting in SETTINGS.items())
        return {
            setting.name: value
            for setting, value in values
            if (value is not None if setting.default is None else value != setting.default)
        }

    def summary(self) -> dict[str, Any]:
        """Returns what the model file records: the main choices, and each changed number and switch."""
        as_plain = {"whole": int, "number": float, "switch": bool, "choice": str}
        shaping = {
            name: as_plain[SETTINGS[name].kind.form](value)
            for name, value in self.changed().items()
            if SETTINGS[name].kind.form in as_plain
            and not SETTINGS[name].is_execution
            and name != "threshold"
        }
        main = {"algorithm": self.algorithm, "pruning": self.pruning_kind, "impurity": self.criterion}
        return shaping if self.kind == "booster" else main | shaping


SETTINGS = {
    each.name: Setting(each.name, each.default, *each.metadata["about"])
    for each in fields(Settings)
    if each.metadata
}


def _as_python(value: Any) -> Any:
    """Turns NumPy's scalars and arrays, and pandas' indexes, into Python's numbers and lists."""
    if isinstance(value, Mapping):
        return {_as_python(key): _as_python(each) for key, each in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def _require(name: str, value: Any, holds: bool, wanted: str) -> None:
    if not holds:
        raise SparktreeError(f"{name} must be {wanted}, not {value!r:.80}.")
