"""Several models from one call, as CrossValidator asks for them."""

from sparktree import Tree, TreeClassifier
from tests.support.tables import mixed_table

GRID = [
    {"maxDepth": 1},
    {"maxDepth": 3},
    {"maxDepth": 2, "threshold": 0.2},
    {"maxDepth": 2, "maxBins": 4},
    {"maxDepth": 1, "excludeCols": ["x"]},
]


def test_a_grid_reads_each_set_of_columns_once_and_gives_the_models_of_separate_fits(spark, distributed):
    table, tree = mixed_table(3, 400, classes=2), TreeClassifier(algorithm="cart")
    maps = [{tree.getParam(name): value for name, value in each.items()} for each in GRID]

    models = dict(tree.fitMultiple(spark.createDataFrame(table), maps))

    assert distributed.text.count("Reading the table") == 2
    for at, settings in enumerate(GRID):
        assert models[at].tree.to_json() == Tree.fit(table, algorithm="cart", **settings).to_json()
        assert (models[at].uid, models[at].getMaxDepth()) == (tree.uid, settings["maxDepth"])
