"""Finishes small subtrees: one shuffle brings each one's rows to a single task."""

import pickle
import zlib
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from sparktree.core.arrays import Array, runs
from sparktree.core.block import Block, Layout
from sparktree.core.counts import slots_of
from sparktree.core.nodes import Nodes
from sparktree.core.routing import Entries
from sparktree.core.rows import MemoryRows, Work, arrivals
from sparktree.spark.blocks import Blocks
from sparktree.spark.parcels import Keyed, collect_parcels, map_parcels
from sparktree.spark.platform import Shared, share

#: The tree so far, and each task's roots.
Plan = Shared[tuple[Nodes, list[Array]]]


class _Hand(NamedTuple):
    """Some of one task's rows, with the weights that they have at their nodes."""

    task: int
    rows: Block
    node: Array


def finish_subtrees(blocks: Blocks, nodes: Nodes, tasks: list[Array], work: Work, layout: Layout) -> None:
    """Does `work` on the subtrees under each task's roots, and grafts the results onto `nodes`."""
    plan = share(blocks.drafts.sparkSession, (nodes, tasks))
    dealt = blocks.map(partial(_deal_rows, plan, layout)).repartitionById(len(tasks), "key")
    finished = collect_parcels(map_parcels(dealt, partial(_finish, plan, work, layout)))
    nodes.graft(*((tasks[key], pickle.loads(zlib.decompress(finished.pop(key)))) for key in sorted(finished)))


def _deal_rows(plan: Plan, layout: Layout, blocks: Iterator[Block]) -> Keyed:
    nodes, tasks = plan.value
    roots, top = np.concatenate(tasks), nodes.copy()
    top.make_leaves(roots)
    task_of = np.repeat(np.arange(len(tasks)), [len(task) for task in tasks])
    for block in blocks:
        for entries in arrivals(top, block, roots, layout.target):
            slots = slots_of(roots, entries.node).astype(np.min_scalar_type(len(roots)))
            order = np.argsort(slots, kind="stable")
            entries, task = entries.take(order), task_of[slots[order]]
            for start, length in zip(*runs(task), strict=True):
                own = entries.take(slice(start, start + length))
                rows = block.take(own.row)._replace(weights=own.weight)
                yield int(task[start]), _Hand(int(task[start]), rows, own.node.astype(np.int32))


def _finish(plan: Plan, work: Work, layout: Layout, dealt: Iterator[_Hand]) -> Keyed:
    nodes, tasks = plan.value
    hands = list(dealt)
    if not hands:
        return
    task, roots = hands[0].task, tasks[hands[0].task]
    block, slots = Block.join([hand.rows for hand in hands]), np.concatenate([hand.node for hand in hands])
    del hands
    entries = Entries(np.arange(len(slots)), slots_of(roots, slots), block.weights)
    subtrees, own_roots = nodes.subtrees(roots), np.arange(len(roots))
    work(subtrees, own_roots, MemoryRows(block, layout, entries))
    # Mostly zeros, and all the tasks' results meet in the driver's heap.
    yield task, zlib.compress(pickle.dumps(subtrees.subtrees(own_roots)), 1)
