"""All that differs between Spark's versions, and between classic Spark and Spark Connect."""

from sparktree.spark.compat.executors import explain_failure, ship_package, tidy_worker
from sparktree.spark.compat.folds import without_unbuilt_cache
from sparktree.spark.compat.hand_over import UNMEASURED_BATCH_ROWS, can_skip_measuring, unmeasured_batches
from sparktree.spark.compat.jobs import on_interrupt, run_job
from sparktree.spark.compat.partitions import (
    partition_by_key,
    tasks_for,
    tasks_for_bytes,
    with_usual_partitions,
)
from sparktree.spark.compat.plans import FileScan, FileSplit, file_scan
from sparktree.spark.compat.session import (
    Shared,
    cached,
    driver_jvm,
    runs_here,
    server_version,
    session_setting,
    share_model,
    shared,
    shared_disk,
    task_slots,
)
from sparktree.spark.compat.udf import call_arrow, compiles_lambdas, has_arrow_udf, to_vector

__all__ = [
    "UNMEASURED_BATCH_ROWS",
    "FileScan",
    "FileSplit",
    "Shared",
    "cached",
    "call_arrow",
    "can_skip_measuring",
    "compiles_lambdas",
    "driver_jvm",
    "explain_failure",
    "file_scan",
    "has_arrow_udf",
    "on_interrupt",
    "partition_by_key",
    "run_job",
    "runs_here",
    "server_version",
    "session_setting",
    "share_model",
    "shared",
    "shared_disk",
    "ship_package",
    "task_slots",
    "tasks_for",
    "tasks_for_bytes",
    "tidy_worker",
    "to_vector",
    "unmeasured_batches",
    "with_usual_partitions",
    "without_unbuilt_cache",
]
