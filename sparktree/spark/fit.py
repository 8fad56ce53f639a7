"""From a DataFrame to a Tree."""

import logging
from functools import partial

from pyspark.sql import DataFrame

from sparktree.core.holdout import Holdout
from sparktree.core.settings import Settings
from sparktree.core.tally import Tally
from sparktree.core.train import train
from sparktree.spark.count import merge_counts, summed
from sparktree.spark.encode import encoded
from sparktree.spark.parcels import wrap_rows
from sparktree.spark.rows import Execution
from sparktree.spark.schema import Roles
from sparktree.spark.table import Table
from sparktree.tree import Tree

log = logging.getLogger(__name__)


def fit_tree(df: DataFrame, roles: Roles, settings: Settings, execution: Execution) -> Tree:
    table = Table.of(df, roles, settings)
    with encoded(table, settings, execution) as (profile, open_rows):
        tree = Tree.of(train(profile, open_rows, settings, partial(_tally_validation, table)))
    log.info("Grew a tree of depth %d with %s leaves", tree.depth, f"{tree.num_leaves:,}")
    return tree


def _tally_validation(table: Table, holdout: Holdout) -> Tally:
    log.info("Counting errors on %s validation rows", f"{table.totals.all_rows - table.totals.rows:,}")
    transfer = table.transfer(holdout.spec.features)
    parcels = wrap_rows(
        transfer.pack(table.validation),
        lambda batches: summed(map(holdout.count, transfer.tables(batches))),
    )
    return Tally.of(merge_counts(parcels)[0], len(holdout.nodes))
