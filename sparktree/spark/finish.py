"""Finishes small subtrees: one shuffle brings each one's rows to a single task."""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.nodes import Nodes
from sparktree.core.routing import Instances
from sparktree.data.block import Block
from sparktree.data.pieces import Keyed
from sparktree.learn.count.arrivals import arrivals
from sparktree.learn.count.histogram import positions_in
from sparktree.learn.count.layout import Layout
from sparktree.learn.count.memory import MemoryRows
from sparktree.learn.count.rows import Work
from sparktree.spark.passes import Partitions, Task


class _TaskRows(NamedTuple):
    """Some of one task's rows, with the frequencies that they have at their nodes."""

    task: int
    rows: Block
    node: Array


def finish_subtrees(blocks: Partitions, nodes: Nodes, tasks: list[Array], work: Work, layout: Layout) -> None:
    """Does `work` on the subtrees under each task's roots, and grafts the results onto `nodes`."""
    dealt = blocks.map(partial(_deal_rows, nodes, tasks, layout)).shuffled(len(tasks))
    subtrees = [nodes.subtrees(roots) for roots in tasks]
    finished = collect_compressed(dealt, "Finishing", partial(_finish, subtrees, tasks, work, layout))
    nodes.graft(*((tasks[key], finished.pop(key)) for key in sorted(finished)))


def collect_compressed(scan: Partitions, title: str, task: Task) -> dict[int, Any]:
    """Collects one compressed result per key, to spare the driver's heap. Grown trees are mostly zeros."""

    def compressed(values: Iterator[Any]) -> Keyed:
        return ((key, zlib.compress(pickle.dumps(result), 1)) for key, result in task(values))

    return scan.map(compressed).collect(title, lambda _, parts: pickle.loads(zlib.decompress(next(parts))))


def _deal_rows(nodes: Nodes, tasks: list[Array], layout: Layout, blocks: Iterator[Block]) -> Keyed:
    """Sends each block's rows down to the roots, and yields them under the numbers of the roots' tasks."""
    roots, top = np.concatenate(tasks), nodes.copy()
    top.make_leaves(roots)
    task_of = np.repeat(np.arange(len(tasks), dtype=np.min_scalar_type(len(tasks))), list(map(len, tasks)))
    for block in blocks:
        for instances in arrivals(top, block, roots, layout):
            task = task_of.take(positions_in(roots, instances.node))
            order = np.argsort(task, kind="stable")
            for start, length in zip(*runs(task[order]), strict=True):
                own, key = instances.take(order[start : start + length]), int(task[order[start]])
                rows = block.take(own.row)._replace(frequencies=own.weight)
                yield key, _TaskRows(key, rows, own.node.astype(np.min_scalar_type(len(nodes))))


def _finish(
    subtrees: list[Nodes], tasks: list[Array], work: Work, layout: Layout, dealt: Iterator[_TaskRows]
) -> Keyed:
    """Joins the rows that were dealt to each task, and works on its subtrees in memory."""
    by_task = defaultdict(list)
    for part in dealt:
        by_task[part.task].append(part)
    while by_task:
        task, parts = by_task.popitem()
        block = Block.join([part.rows for part in parts])
        node = np.concatenate([part.node for part in parts]).astype(np.int64)
        del parts
        instances = Instances(np.arange(len(node)), positions_in(tasks[task], node), block.frequencies)
        own_roots = np.arange(len(tasks[task]))
        work(subtrees[task], own_roots, MemoryRows(block, layout, instances))
        yield task, subtrees[task].subtrees(own_roots)
