"""Writes the lambda functions that take a row down the tables. In them, `x` is the row's array of inputs."""

import numpy as np

from sparktree.core.fitted import FittedModel
from sparktree.export.tables.constants import constant
from sparktree.export.tables.layout import Tables

#: A part of a blended row has a position `n`, and its share `w` of the row.
_PARTS = "array<struct<n: int, w: double>>"


def to_ends(model: FittedModel, tables: Tables) -> str:
    """Writes the function from a row to the node where it ends in each tree, or null where it blends."""
    nodes = model.nodes
    depths = np.zeros(model.num_trees, int)
    np.maximum.at(depths, nodes.trees_of(nodes.levels(nodes.roots())), nodes.depth)
    roots = tables.positions[: model.num_trees].tolist()
    # Spark's only loop runs over an array, so each tree brings one with an element for each of its levels.
    trees = [{"root": root, "levels": [0] * depth} for root, depth in zip(roots, depths, strict=True)]
    listed = constant(trees, "array<struct<root: int, levels: array<int>>>")
    return f"x -> transform({listed}, tree -> {walk(tables, 'tree.root', 'tree.levels', '~n')})"


def walk(tables: Tables, root: str, levels: str, result: str) -> str:
    """Writes the loop that takes a row from `root` one step down for each element of `levels`.

    `result` is what to make of the last position `n`. The node there is `~n`, which is -1 - n without the
    check for overflow. It is null if the row blends.
    """
    return f"aggregate({levels}, {root}, (n, _) ->\nif(n < 0, n, {_step(tables, 'n')}), n -> {result})"


def to_parts(model: FittedModel, tables: Tables) -> str:
    """Writes the function from a row that blends to all its parts, once each has ended at a node."""
    branches = f"get({constant(tables.branches(), f'array<{_PARTS}>')}, part.n)"
    everywhere = f"transform({branches}, branch -> named_struct('n', branch.n, 'w', part.w * branch.w))"
    onwards = f"if(isnull(n), {everywhere}, array(named_struct('n', n, 'w', part.w)))"
    descend = f"part ->\ntransform(array({_step(tables, 'part.n')}), n -> {onwards})[0]"

    ended = "concat(level.ended, filter(level.going, part -> part.n < 0))"
    going = f"flatten(transform(filter(level.going, part -> part.n >= 0), {descend}))"
    next_level = f"(level, _) -> named_struct('ended', {ended}, 'going', {going})"
    roots = [{"n": root, "w": 1} for root in tables.positions[: model.num_trees].tolist()]
    start = constant({"ended": [], "going": roots}, f"struct<ended: {_PARTS}, going: {_PARTS}>")
    return f"x -> aggregate(array_repeat(0, {model.depth + 1}), {start}, {next_level}).ended"


def _step(tables: Tables, n: str) -> str:
    """Writes the position that follows the split at position `n`. It is null if the row blends there."""
    coded, listed, splits = tables.first_coded, tables.first_listed, len(tables.splits)

    def value(start: int, stop: int) -> str:
        place = f"{n} - {start}" if start else n
        return f"get(x, get({constant(tables.input[start:stop], 'array<int>')}, {place}))"

    offset = "0"
    if listed < splits:
        codes = f"get({constant(tables.listed, 'array<array<double>>')}, {n} - {listed})"
        offset = f"int(array_position({codes}, {value(listed, splits)}))"
    if coded < listed:
        by_code = f"int({value(coded, listed)})"
        offset = f"if({n} < {listed}, {by_code}, {offset})" if listed < splits else by_code
    if coded:
        by_cut = f"int({value(0, coded)} > get({constant(tables.cut, 'array<double>')}, {n}))"
        offset = f"if({n} < {coded}, {by_cut}, {offset})" if coded < splits else by_cut
    first, following, unknown = (
        constant(table, "array<int>") for table in (tables.first, tables.next, tables.unknown)
    )
    return f"coalesce(get({following}, get({first}, {n}) + {offset}), get({unknown}, {n}))"
