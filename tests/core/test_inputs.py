import datetime as dt
from collections import namedtuple
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyspark.ml.linalg import Vectors
from pyspark.sql import Row
from scipy import sparse

from sparktree import SparktreeError, Tree
from sparktree.core.inputs.tables import to_table
from sparktree.core.spec import Slot
from sparktree.core.values import check_years
from sparktree.core.zones import to_instants
from tests.support.random_trees import FEATURES, WIDE_FEATURES, random_rows, random_tree

COLUMNS = {"x": [1.5, None, 3.0, 4.0], "word": ["a", "b", None, "b"], "label": [0, 0, 1, 1]}
NAMES, LISTS = list(COLUMNS), [list(row) for row in zip(*COLUMNS.values(), strict=True)]
FRAME = pd.DataFrame(COLUMNS | {"word": pd.Series(["a", "b", np.nan, "b"], dtype=object)})
FORMS = {
    "pandas with an index": (FRAME.set_axis(["p", "q", "r", "s"]), None),
    "pandas categories": (FRAME.astype({"word": "category"}), None),
    "pandas nullable": (FRAME.convert_dtypes(), None),
    "polars": (pl.DataFrame(COLUMNS), None),
    "polars categories": (pl.DataFrame(COLUMNS).cast({"word": pl.Categorical}).lazy(), None),
    "pandas sparse": (FRAME.astype({"x": "Sparse[float]", "label": "Sparse[int]"}), None),
    "polars 128-bit": (pl.DataFrame(COLUMNS).cast({"label": pl.Int128}), None),
    "polars columns": (pl.DataFrame(COLUMNS).cast({"label": pl.Int128}).to_dict(), None),
    "batch": (pa.table(COLUMNS).to_batches()[0], None),
    "columns": (COLUMNS, None),
    "dicts": ([dict(zip(NAMES, row, strict=True)) for row in LISTS], None),
    "named tuples": ([namedtuple("Record", NAMES)(*row) for row in LISTS], None),
    "lists": (LISTS, NAMES),
    "array": (np.array(LISTS, object), NAMES),
}


def with_feature(textbook, **fields):
    tree = Tree.from_dict(textbook)
    return replace(tree, spec=replace(tree.spec, features=(replace(tree.spec.features[0], **fields),)))


@pytest.mark.parametrize(("rows", "columns"), FORMS.values(), ids=FORMS)
def test_every_form_of_table_trains_and_scores_alike(rows, columns):
    assert to_table(rows, columns).to_pydict() == COLUMNS
    tree = Tree.fit(rows, columns, algorithm="id3")
    assert tree == Tree.fit(pa.table(COLUMNS), algorithm="id3")
    assert tree.predict_proba(rows, columns) == tree.predict_proba(pa.table(COLUMNS))


def test_a_key_that_the_first_dict_lacks_is_still_a_column():
    assert to_table([{"a": 1}, {"a": 2, "b": "x"}]).to_pydict() == {"a": [1, 2], "b": [None, "x"]}


@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array, sparse.dok_matrix, sparse.lil_matrix])
def test_what_a_sparse_matrix_does_not_store_is_zero(form):
    dense = np.array([[0, 3, 0], [2, 0, 1], [0, 0, 0], [-1, 0, 1]] * 2, float)
    tree = Tree.fit(form(dense), ["a", "b", "label"], algorithm="cart")
    assert tree == Tree.fit(dense, ["a", "b", "label"], algorithm="cart")
    assert tree.predict(form(dense[:, :2])) == dense[:, 2].tolist()
    with pytest.raises(SparktreeError, match="has 3 columns"):
        tree.predict(form(dense))


def test_sparse_dummies_train_as_dense_ones_do():
    frames = [pd.get_dummies(FRAME, columns=["word"], sparse=each) for each in (True, False)]
    assert to_table(frames[0]) == to_table(frames[1])


def test_integers_past_64_bits_are_kept():
    assert to_table(pl.DataFrame({"x": [2**100, None]}, {"x": pl.Int128}))["x"].to_pylist() == [2**100, None]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": pd.Categorical(["high", "low"], ["low", "mid", "high"], ordered=True)}),
        pl.DataFrame({"x": ["high", "low"]}, {"x": pl.Enum(["low", "mid", "high"])}),
    ],
)
def test_an_ordered_categorical_keeps_its_order(table):
    (column,) = to_table(table)["x"].chunks
    assert column.type.ordered and column.dictionary.to_pylist() == ["low", "mid", "high"]


def test_pandas_categories_of_numbers_and_intervals_are_categories():
    frame = pd.DataFrame(
        {"code": pd.Categorical([1, 2, 3]), "band": pd.cut([1, 5, 9], 3), "label": [0, 1, 0]}
    )
    tree = Tree.fit(frame, algorithm="id3")
    assert all(feature.categorical for feature in tree.spec.features)
    assert tree.predict(frame) == [0, 1, 0]


@pytest.mark.parametrize(
    ("rows", "columns", "cause"),
    [
        (LISTS, None, "columns="),
        ([[1, 2], [1]], ["a", "label"], "Row 1 needs 2 values"),
        ({"a": [1, 2], "label": [1]}, None, "'a' has 2"),
        ({"a": 1, "label": 1}, None, "list for 'a'"),
        ([{"a": 1, "label": 1}, {"a": "one", "label": 0}], None, "Column 'a' must hold values of one type"),
        (FRAME, NAMES, "its own names"),
        (FRAME, FRAME["label"], "labelCol names"),
        ("churn.csv", None, "not str"),
        ([], None, "no rows"),
    ],
)
def test_a_bad_table_is_named(rows, columns, cause):
    with pytest.raises(SparktreeError, match=cause):
        Tree.fit(rows, columns)


def test_named_tuples_are_read_by_name():
    tree = Tree.from_dict({"a": {"<= 1": "low", "> 1": {"b": {"<= 1": "mid", "> 1": "high"}}}})
    rows = list(pd.DataFrame({"b": [0, 5], "a": [5, 0]}).itertuples(index=False))
    assert tree.predict(rows) == ["mid", "low"]
    assert tree.predict(rows[0]) == "mid"
    renamed = pd.DataFrame({"a b": [1]}).itertuples(index=False)
    with pytest.raises(SparktreeError, match="no field 'a b'"):
        Tree.from_dict({"a b": {1: "x", 2: "y"}}).predict(renamed)


@pytest.mark.parametrize("seed", range(8))
def test_one_dict_is_coded_as_in_a_table(seed):
    plain = [each for each in (*FEATURES, *WIDE_FEATURES) if each.family not in ("decimal", "timestamp")]
    tree = random_tree(seed, plain[seed % 4 :: 4], depth=5)
    table = random_rows(tree, 60, seed)
    assert [tree.contributions(row) for row in table.to_pylist()[:3]] == [
        pytest.approx(each) for each in tree.contributions(table)[:3]
    ]
    assert [tree.predict(row) for row in table.to_pylist()] == pytest.approx(tree.predict(table), abs=0)


@pytest.mark.parametrize(
    ("slot", "cells"),
    [
        (Slot("c", fields=("inner", "age")), [{"inner": {"age": 1}}, {"inner": {"age": 9}}, None]),
        (Slot("c", 1, in_array=True), [[9, 1], [1, 9], [9]]),
        (
            Slot("c", 0, fields=("scores",), in_array=True),
            [{"scores": [1]}, {"scores": [9]}, {"scores": None}],
        ),
        (
            Slot("c", 1),
            [
                {"type": 0, "size": 2, "indices": [0], "values": [9.0]},
                {"type": 1, "size": None, "indices": None, "values": [1.0, 9.0]},
                None,
            ],
        ),
    ],
)
def test_a_feature_is_found_inside_its_column(slot, cells):
    tree = with_feature({"x": {"<= 5": "a", "> 5": "b"}}, slot=slot)
    table = pa.table({"C": cells})
    for rows in (table, table.to_pylist(), table.to_pandas(), pl.from_arrow(table)):
        assert tree.predict_proba(rows) == [[1, 0], [0, 1], [0.5, 0.5]]
    assert tree.predict({"c": cells[1]}) == tree.predict({"x": 9}) == "b"
    with pytest.raises(SparktreeError, match="'c' holds"):
        tree.predict(pa.table({"c": [1]}))


def test_indexed_categories_are_found_by_number_or_by_name():
    textbook = {"colour": {"blue": "cold", "red": "warm"}}
    lone = with_feature(textbook, slot=Slot("colour", None, ("red", "blue")))
    assert lone.predict([{"colour": 0.0}, {"colour": 1.0}]) == ["warm", "cold"]
    assert lone.predict({"colour": "red"}) == lone.predict({"colour": 0}) == "warm"
    in_vector = with_feature(textbook, slot=Slot("v", 1, ("red", "blue")))
    assert in_vector.predict([Row(v=Vectors.sparse(2, {})), Row(v=Vectors.dense(0, 1))]) == ["warm", "cold"]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "+09:00"])
def test_a_time_without_a_zone_is_read_in_the_zone_of_training(zone):
    noon = dt.datetime(2024, 1, 1, 12, tzinfo=dt.timezone.utc)
    tree = with_feature({"t": {"<= 1": "a", "> 1": "b"}}, dtype="timestamp", values=(noon,), zone=zone)
    walls = [dt.datetime(2024, 1, 1, 21), dt.datetime(2024, 1, 1, 21, 0, 1)]
    assert tree.predict(pd.DataFrame({"t": walls})) == tree.predict([[each] for each in walls]) == ["a", "b"]
    collected = [Row(t=(noon + dt.timedelta(seconds=s)).astimezone().replace(tzinfo=None)) for s in (0, 1)]
    assert tree.predict(collected) == ["a", "b"]


def test_times_around_a_change_of_the_clocks():
    days = [dt.datetime(2024, 3, 30), dt.datetime(2024, 10, 26), dt.datetime(2060, 7, 1)]
    walls = [day + dt.timedelta(minutes=30 * step) for day in days for step in range(100)]
    expected = [each.replace(tzinfo=ZoneInfo("Europe/Paris")).timestamp() * 1e6 for each in walls]
    assert to_instants(pa.array([*walls, None]), "Europe/Paris").cast("int64").to_pylist() == [
        *expected,
        None,
    ]


def test_a_date_past_9999_is_scored_and_is_named_where_it_cannot_be_kept():
    far = pa.array([5_000_000, 0], pa.date32())
    tree = Tree.from_dict({"day": {dt.date(1970, 1, 1): "a", dt.date(1970, 1, 2): "b"}})
    assert tree.predict_proba(pa.table({"day": far})) == [[0.5, 0.5], [1, 0]]
    with pytest.raises(SparktreeError, match="'day' holds a date outside"):
        check_years("day", far)
