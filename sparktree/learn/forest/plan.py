"""Turns the job of one tree into that of a forest: what is drawn, and how large the trees may grow."""

from dataclasses import replace

from sparktree.core.errors import SparktreeError
from sparktree.core.nodes import MAX_NODE_STATS, MAX_NODES
from sparktree.learn.draws import Bagging, features_to_draw
from sparktree.learn.job import Job
from sparktree.settings import Settings

#: By default, leaves are large enough that a forest has at most about so many nodes, and nodes × classes.
_DEFAULT_NODES, _DEFAULT_NODE_STATS = 1_500_000, 15_000_000


def features_per_node(settings: Settings, features: int) -> int | None:
    """As in MLlib. None stands for all."""
    strategy = str(settings.featureSubsetStrategy)
    if strategy == "auto":
        strategy = "all" if settings.numTrees == 1 else "onethird" if settings.regression else "sqrt"
    wanted = features_to_draw(strategy, features)
    return None if wanted == features else wanted


def for_forest(job: Job) -> Job:
    settings, layout = job.settings, job.layout
    with_replacement = settings.bootstrap and settings.numTrees > 1
    bagging = Bagging(settings.numTrees, settings.seed, settings.subsamplingRate or 1.0, with_replacement)
    layout = replace(
        layout,
        bagging=bagging,
        features_per_node=features_per_node(settings, len(layout.widths)),
    )
    recipe = replace(job.recipe, min_rows=_min_rows(job), max_leaves=None)
    if recipe.adapts:  # The mean of many trees undoes their noise, so only groupings pay for their choice.
        recipe = replace(
            recipe,
            balances_cuts=False,
            charges_choice=False,
            most_free_categories=0,
            by_ratio=False,
        )
    return replace(job, layout=layout, recipe=recipe)


def _min_rows(job: Job) -> float:
    """The least rows in a branch. Refuses settings under which the forest could pass the limits."""
    settings, width = job.settings, job.layout.objective.width
    drawn_rows = float(job.root.rows[0]) * (settings.subsamplingRate or 1.0)
    # A tree has about two nodes for each leaf, and leaves hold about twice the least rows.
    full_tree = 2 ** (min(job.recipe.max_depth, 62) + 1)
    room = min(_DEFAULT_NODES, _DEFAULT_NODE_STATS / width) / settings.numTrees
    least = settings.minInstancesPerNode or (1 if full_tree <= room else max(1, round(drawn_rows / room)))
    nodes = settings.numTrees * max(1, min(full_tree, drawn_rows / max(least, 2)))
    if nodes > min(MAX_NODES, MAX_NODE_STATS / width):
        raise SparktreeError(
            f"The forest could grow to {nodes:,.0f} nodes, and the limit is {MAX_NODES:,} nodes, or "
            f"{MAX_NODE_STATS:,} nodes × classes. Lower numTrees or maxDepth, or raise minInstancesPerNode."
        )
    return float(least)
