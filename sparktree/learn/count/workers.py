"""Where tasks run side by side: in this process's threads, or on Spark's executors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from sparktree.core.arrays import Array, pack
from sparktree.core.cores import free_cores, on_all_cores
from sparktree.progress import progress


def share_out(roots: Array, sizes: Array, fair_share: float) -> list[Array]:
    """Returns each task's roots, given their rows, of which no root has much over `fair_share`.

    The largest go first, and small ones are joined up to only half that share, so the last tasks are short.
    """
    order = np.argsort(-sizes, kind="stable")
    return [roots[order[part]] for part in pack(sizes[order], fair_share / 2)]


def run_in_threads(shared: Any, work: Callable[[Any, Any], Any], tasks: Sequence[Any]) -> list[Any]:
    """Returns `work(shared, task)` for each task, using all the cores."""
    done = count(1)
    with progress("Growing", "tasks") as show:

        def run(task: Any) -> Any:
            result = work(shared, task)
            show(next(done), len(tasks))
            return result

        return on_all_cores(run, tasks)


@dataclass(frozen=True)
class Workers:
    """By default, a thread for each free core."""

    #: How many tasks run at once.
    slots: int = field(default_factory=free_cores)
    #: Takes `shared`, `work` and `tasks`, and returns `work(shared, task)` for each task.
    run: Callable[[Any, Callable[[Any, Any], Any], Sequence[Any]], list[Any]] = run_in_threads
