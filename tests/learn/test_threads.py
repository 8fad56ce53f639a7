"""Threads, and the ways of counting that only large tables reach, change no model."""

import pyarrow as pa
import pytest

from sparktree import Tree
from sparktree.learn.count import counters, full_tables, memory
from tests.support.tables import mixed_table

SETTINGS = {
    "auto": ({"pruning": "none"}, 0.05),
    "c45 raises subtrees": ({"algorithm": "c45"}, 0),
    "c45 blends": ({"algorithm": "c45"}, 0.05),
    "weighted regression": ({"algorithm": "cart", "task": "regression", "weightCol": "weight"}, 0),
    "weighted classes": ({"algorithm": "cart", "weightCol": "weight"}, 0),
}


@pytest.mark.parametrize(("settings", "missing"), SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("has_quick_add_at", [True, False])
def test_three_threads_grow_the_tree_that_one_does(monkeypatch, settings, missing, has_quick_add_at):
    table = mixed_table(
        2, 600, missing=missing, regression="task" in settings, weighted="weightCol" in settings
    )
    alone = Tree.fit(table, **settings)
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)
    for module, name, value in [
        (memory, "_WORTH_THREADS", 0),
        (memory, "_INSTANCES_PER_TASK", 100),
        (counters, "_WORTH_THREADS", 0),
        (counters, "_MANY_INSTANCES", 1),
        (counters, "_CHUNK", 128),
        (full_tables, "_HAS_QUICK_ADD_AT", has_quick_add_at),
    ]:
        monkeypatch.setattr(module, name, value)
    assert Tree.fit(table, **settings).to_json() == alone.to_json()
