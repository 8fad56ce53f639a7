"""The textbook form of a tree, `{feature: {branch: subtree or label}}`, and how its keys are spelled."""

from collections.abc import Collection
from typing import Any

from sparktree.core.dtypes import format_value
from sparktree.core.fitted import FittedModel
from sparktree.explain.view import Branch, Split, TreeView

MISSING_KEYS = ("is missing", "is not missing")
#: It ends the key of a cut's default branch. A default group of categories holds None.
OR_MISSING = " or missing"


def cut_keys(threshold: str) -> tuple[str, str]:
    """Returns the keys of the two branches of a cut."""
    return f"<= {threshold}", f"> {threshold}"


def look_like_cut(keys: Collection[Any]) -> bool:
    """Tells whether all the keys start as those of a cut do.

    Categories that do so are written in tuples, so that a mistyped cut can be refused.
    """
    return all(isinstance(key, str) and key.startswith(cut_keys("")) for key in keys)


def to_dict(tree: FittedModel) -> Any:
    """Returns the tree as nested dicts, or as a bare label if it is one leaf."""

    def of_split(split: Split, subtrees: dict[int, Any]) -> Any:
        return {split.feature.name: dict(zip(_keys(split), subtrees.values(), strict=True))}

    return TreeView(tree).fold(tree.predictions(tree.answers).__getitem__, of_split)


def _keys(split: Split) -> Collection[Any]:
    if split.asks_missing:
        return MISSING_KEYS
    if not split.feature.categorical:
        threshold = format_value(split.branches[0].value, split.feature.family)
        sides = zip(cut_keys(threshold), split.branches, strict=True)
        return [key + OR_MISSING * (branch is split.otherwise) for key, branch in sides]
    keys = [_group_key(branch, branch is split.otherwise) for branch in split.branches]
    is_ambiguous = look_like_cut(keys) or set(keys) == set(MISSING_KEYS)
    return [(key,) for key in keys] if is_ambiguous else keys


def _group_key(branch: Branch, is_default: bool) -> Any:
    group = (*branch.value, None) if is_default else tuple(branch.value)
    return group[0] if len(group) == 1 else group
