import pytest

from sparktree import Booster, Tree
from sparktree.learn.count import siblings
from tests.support.tables import mixed_table

FITS = {
    "auto": (Tree, {"pruning": "none"}),
    "c45": (Tree, {"algorithm": "c45"}),
    "cart": (Tree, {"algorithm": "cart", "task": "regression"}),
    "booster": (Booster, {"maxIter": 3}),
}


@pytest.mark.parametrize(("model", "settings"), FITS.values(), ids=FITS)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_subtracting_gives_the_model_that_counting_gives(monkeypatch, model, settings, weight):
    table = mixed_table(4, 500, missing=0.02, regression="task" in settings, weighted=bool(weight))
    subtracted, subtract = [], siblings._count_and_subtract

    def watched(batch, parents, families, layout):
        subtracted.extend(families.large)
        return subtract(batch, parents, families, layout)

    monkeypatch.setattr(siblings, "_count_and_subtract", watched)
    monkeypatch.setattr(siblings, "_ROWS_PER_CELL", 10**9)
    by_counting = model.fit(table, weightCol=weight, **settings)
    assert not subtracted
    monkeypatch.setattr(siblings, "_ROWS_PER_CELL", 0)
    assert model.fit(table, weightCol=weight, **settings).to_json() == by_counting.to_json()
    assert len(subtracted) >= 3
