"""Writes a tree for the rows that end at one node: with a line for each leaf, or a CASE for each split.

CASE takes the first line that holds. Each default branch comes after its siblings, so it needs no condition
of its own: it gets what they did not ask for, null, NaN and unseen values included.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from sparktree.explain.conditions import Path, extended
from sparktree.explain.view import Branch, Split, TreeView
from sparktree.export.limits import require_within
from sparktree.export.sql.dialect import Dialect

#: A row is tried against the lines one by one, so a branch with more leaves than this gets a CASE of its own.
_MOST_LINES = 32


def plain_case(view: TreeView, sql: Dialect, results: Sequence[str], name_leaves: bool) -> str:
    """Writes a tree that never blends for people to read, with a line for each leaf and its `results`."""
    if view.is_leaf[0]:
        return results[0]
    require_within(sql.max_depth, nesting(view), "levels of CASE", sql.title)
    lines = ["CASE"]
    pending = [_clauses(view, 0)]
    while pending:
        indent = "  " * len(pending)
        path, node = next(pending[-1], (None, 0))
        if path is None:
            pending.pop()
            lines.append(indent[2:] + "END")
            continue
        start = f"{indent}WHEN {sql.filter(path)} THEN" if path else f"{indent}ELSE"
        if view.is_leaf[node]:
            lines.append(f"{start} {results[node]}" + f"  /* leaf {node} */" * name_leaves)
        else:
            lines.append(f"{start} CASE")
            pending.append(_clauses(view, node))
    return sql.kept_uncompiled("\n".join(lines), view.tree.num_leaves)


def nested_case(view: TreeView, sql: Dialect, results: Sequence[str], on_one_line: bool) -> str:
    """Writes a tree in its shortest and fastest form, a CASE for each split. A row that blends gets null."""

    def of_split(split: Split, below: Mapping[int, str]) -> str:
        indent = "" if on_one_line else indent_of(view, split.node)
        return split_case(sql, split, below, lambda _, branch: sql.condition(branch.condition), indent)

    return view.fold(results.__getitem__, of_split)


def split_case(
    sql: Dialect, split: Split, below: Mapping[int, str], takes: Callable[[Split, Branch], str], indent: str
) -> str:
    """Writes one split. `below` has each child's expression, and `takes` writes a branch's condition."""
    whens = [(takes(split, branch), below[branch.child]) for branch in split.asked]
    return sql.choose(whens, below[split.otherwise.child] if split.otherwise else "", indent)


def indent_of(view: TreeView, node: int) -> str:
    """Returns what starts a new line at this node's depth."""
    return "\n" + "  " * int(view.depth[node])


def nesting(view: TreeView) -> int:
    """Counts how deep the CASEs of `plain_case` lie within each other."""
    depths = {0: 1}
    for split in view.splits():
        for branch in split.branches:
            opens_case = branch is not split.otherwise and _is_large(view, branch.child)
            depths[branch.child] = depths[split.node] + opens_case
    return max(depths.values())


def _is_large(view: TreeView, node: int) -> bool:
    return bool(view.leaves_under[node] > _MOST_LINES)


def _clauses(view: TreeView, root: int) -> Iterator[tuple[Path, int]]:
    """Yields one CASE's conditions in order, each with its leaf or large branch. The last asks nothing."""
    pending: list[tuple[Path, int]] = [((), root)]
    while pending:
        path, node = pending.pop()
        if view.is_leaf[node] or (path and _is_large(view, node)):
            yield path, node
            continue
        split = view.split(node)
        assert split.otherwise
        pending.append((path, split.otherwise.child))
        pending += [(extended(path, branch.condition), branch.child) for branch in reversed(split.asked)]
