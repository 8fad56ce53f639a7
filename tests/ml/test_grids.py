"""Several models from one call, as CrossValidator asks for them."""

import shutil

import pytest
from pyspark.sql import functions as F

from sparktree import Tree, TreeClassifier
from sparktree.learn.fit import fit
from sparktree.learn.in_memory import encode_arrow
from sparktree.learn.shared_growth import SharedGrowth
from sparktree.settings import Settings
from tests.laws.cases import SHAPES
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
    assert distributed.text.count("Level 0") == 3
    for at, settings in enumerate(GRID):
        assert models[at].tree.to_json() == Tree.fit(table, algorithm="cart", **settings).to_json()
        assert (models[at].uid, models[at].getMaxDepth()) == (tree.uid, settings["maxDepth"])


@pytest.mark.parametrize("algorithm", ["auto", "cart", "c45", "id3"])
@pytest.mark.parametrize("shape", ["many classes, nulls", "weighted classes"])
def test_the_top_of_a_deep_growth_is_the_tree_that_a_shallow_one_gives(algorithm, shape):
    table, shared = SHAPES[shape].table(rows=600), SharedGrowth()
    priced = {"pruning": "cost_complexity"}
    for own in [
        {},
        {"maxDepth": 4},
        {"maxDepth": 1},
        {"maxDepth": 0},
        priced,
        priced | {"alpha": 0.01},
    ]:
        settings = Settings.of({"algorithm": algorithm, **SHAPES[shape].settings, **own})
        encoded = encode_arrow(table, settings)
        ours, alone = fit(encoded, settings, shared), fit(encoded, settings)
        assert Tree.of(ours).to_json() == Tree.of(alone).to_json()


def fold_of(df):
    """Draws a training fold as CrossValidator does."""
    return df.select("*", F.rand(5).alias("lot")).where("lot > 0.3").cache()


def grid_on(fold):
    tree = TreeClassifier(algorithm="cart", excludeCols=["lot"])
    return [model.tree for _, model in tree.fitMultiple(fold, [{tree.maxDepth: depth} for depth in (2, 4)])]


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_a_fold_gives_the_rows_of_its_cache_whether_or_not_that_is_built(spark, tmp_path, is_shuffled):
    spark.createDataFrame(mixed_table(4, 400, classes=2)).repartition(5).write.parquet(str(tmp_path / "rows"))
    rows = spark.read.parquet(str(tmp_path / "rows"))
    fold = fold_of(rows.distinct() if is_shuffled else rows)

    trees = grid_on(fold)

    assert fold.storageLevel.useMemory
    shown = fold.toArrow()
    assert trees == [
        Tree.fit(shown, algorithm="cart", excludeCols=["lot"], maxDepth=depth) for depth in (2, 4)
    ]
    shutil.rmtree(tmp_path / "rows")  # The cache has been built by now, and so must be used.
    assert grid_on(fold) == trees
    fold.unpersist()
