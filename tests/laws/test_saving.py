"""A model does not depend on the order of its rows, and saving it changes none of its answers."""

import pickle

import numpy as np

import sparktree
from tests.laws.cases import every_case, trained


@every_case()
def test_the_same_rows_give_the_same_file_and_the_file_gives_the_same_answers(kind, shape, seed, tmp_path):
    table, model = trained(kind, shape, seed, rows=400)
    shuffled = table.take(np.random.default_rng(seed).permutation(len(table)))
    assert kind.fit(shuffled, shape.task, **shape.settings).to_json() == model.to_json()

    model.save(tmp_path / "model.json")
    fresh = shape.table(seed + 1000, 100)
    for reopened in (sparktree.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert type(reopened) is type(model)
        assert reopened.predict(fresh) == model.predict(fresh)
        assert reopened.to_json() == model.to_json()
