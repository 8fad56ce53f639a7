"""Features that an indexer, such as StringIndexer, had numbered. The model knows their categories by name.

An indexer that is fitted afresh gives the same names other numbers. An export sees no schema and could not
notice, so its user must say where the names are, or how they are numbered now.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from sparktree.core.errors import SparktreeError
from sparktree.core.fitted import FittedModel
from sparktree.core.spec import Feature, Slot, name_some

#: For each indexed feature, either the column that holds its names, or the names in the indexer's order.
Indexed = Mapping[str, str | Sequence[str]]

#: The name under which StringIndexer, with handleInvalid="keep", files nulls and values that it never saw.
CATCH_ALL = "__unknown"

_SAY_WHERE_THE_NAMES_ARE = (
    "For each, name the column that holds its text, as in indexed={'colour_index': 'colour'}. Or give "
    "the names as they are numbered now, as in indexed={'colour_index': indexer_model.labels}."
)


@dataclass(frozen=True)
class CatchAllFeature(Feature):
    """A feature that is read from an indexer's input. Any value but its `labels` counts as CATCH_ALL."""

    labels: tuple[str, ...] = ()


def is_indexed(feature: Feature) -> bool:
    """Tells whether the feature's column holds numbers that stand for its categories."""
    return bool(feature.slot and feature.slot.names)


def refuse_indexed(features: Sequence[Feature], advice: str = _SAY_WHERE_THE_NAMES_ARE) -> None:
    """Raises an error that ends in this advice, if any of the features is indexed."""
    if names := [feature.name for feature in features if is_indexed(feature)]:
        raise SparktreeError(
            f"An indexer numbered the categories of {name_some(names)}, and one that is fitted afresh would "
            f"number them differently. {advice}"
        )


def with_indexers(model: FittedModel, indexed: Indexed | None) -> FittedModel:
    """Returns the model with each indexed feature to be read as `indexed` says.

    It refuses a model that uses an indexed feature which `indexed` does not name.
    """
    sources = indexed_sources(model, indexed)
    refuse_indexed([feature for feature in model.used_features if feature.name not in sources])
    return with_features(model, list(sources.values()))


def indexed_sources(model: FittedModel, indexed: Indexed | None) -> dict[str, Feature]:
    """Returns each feature that `indexed` names, changed so that it is read as `indexed` says."""
    indexed = indexed or {}
    features = {feature.name: feature for feature in model.spec.features if is_indexed(feature)}
    if strangers := [name for name in indexed if name not in features]:
        raise SparktreeError(f"indexed names {name_some(strangers)}, but no indexer numbered such a feature.")
    return {name: _read_from(features[name], source) for name, source in indexed.items()}


def with_features(model: FittedModel, features: Sequence[Feature]) -> FittedModel:
    """Returns the model with these features in the place of those that have their names."""
    by_name = {feature.name: feature for feature in features}
    changed = tuple(by_name.get(feature.name, feature) for feature in model.spec.features)
    return replace(model, spec=replace(model.spec, features=changed))


def _read_from(feature: Feature, source: str | Sequence[str]) -> Feature:
    assert feature.slot
    if not isinstance(source, str):
        names = tuple(dict.fromkeys([*map(str, source), CATCH_ALL]))
        return replace(feature, slot=replace(feature.slot, names=names))
    plain = replace(feature, slot=Slot(source))
    return CatchAllFeature(**vars(plain), labels=feature.slot.names) if CATCH_ALL in feature.values else plain


def index_numbers(feature: Feature, categories: Sequence[Any]) -> list[float]:
    """Returns the numbers that stand for these categories in an indexed feature's column."""
    assert feature.slot
    numbers = _numbers_by_name(feature.slot.names, feature.values)
    return [numbers[category] for category in categories]


@lru_cache(64)
def _numbers_by_name(names: tuple[str, ...], categories: tuple[str, ...]) -> dict[str, float]:
    """Returns the number that stands for each category, under an indexer with these `names`.

    A category that this indexer lacks gets a negative number, which no row holds.
    """
    numbers = {category: -1.0 - at for at, category in enumerate(categories)}
    # In training, a number that had no name became a category of its own, spelled like "7.0".
    nameless = (each for each in categories if each.endswith(".0") and each[:-2].isdecimal())
    numbers |= {each: float(each) for each in nameless if float(each) >= len(names)}
    return numbers | {name: float(number) for number, name in enumerate(names)}


def as_numbered(feature: Feature) -> Feature:
    """Returns the feature as its column holds it. The categories keep their order, and so their codes."""
    if not is_indexed(feature):
        return feature
    return replace(feature, dtype="double", values=tuple(index_numbers(feature, feature.values)))
