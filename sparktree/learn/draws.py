"""Which features each node of an ensemble draws.

Every draw is a hash of the seed and of what is drawn for, so no order, partitioning or budget changes it.
"""

import math

import numpy as np

from sparktree.core.arrays import Array, mix

#: A node whose key has this bit drew no feature that could split it, and now looks at all.
ALL_FEATURES = np.uint64(1)


def child_keys(parent_keys: Array, branches: Array) -> Array:
    """Returns the key of the child on each of these branches, which depends only on its tree and path."""
    return mix(mix(parent_keys & ~ALL_FEATURES) + branches.astype(np.uint64)) & ~ALL_FEATURES


def features_to_draw(strategy: str, features: int) -> int:
    """Returns how many of the features a `featureSubsetStrategy` other than "auto" means, as in MLlib."""
    named = {
        "all": features,
        "sqrt": math.sqrt(features),
        "log2": math.log2(features),
        "onethird": features / 3,
    }
    if strategy in named:
        wanted = named[strategy]
    else:
        wanted = int(strategy) if strategy.isdecimal() else float(strategy) * features
    return min(features, max(1, math.ceil(wanted)))


def draw_features(keys: Array, features: int, wanted: int) -> Array:
    """Marks the features that the nodes with these keys draw, with shape (features, nodes)."""
    lots = mix(keys[:, None] + mix(np.arange(features, dtype=np.uint64)))
    highest_drawn = np.partition(lots, wanted - 1, axis=1)[:, wanted - 1 : wanted]
    return ((lots <= highest_drawn) | (keys[:, None] & ALL_FEATURES > 0)).T
