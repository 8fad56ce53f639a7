"""Which columns become features, and what is recorded of them."""

import datetime as dt
import pickle

import numpy as np
import pyarrow as pa
import pytest

from sparktree import SparktreeError, SparktreeWarning, Tree
from sparktree.data.block import Block
from sparktree.data.schema import zone_name
from sparktree.learn.in_memory import encode_arrow
from sparktree.settings import Settings

LABEL = [0] * 20 + [1] * 20


def profile_of(table, **settings):
    return encode_arrow(pa.table(table), Settings(**settings)).profile


def names_of(table, **settings):
    return [feature.name for feature in profile_of(table, **settings).spec.features]


@pytest.mark.parametrize(
    "name",
    [
        "id",
        "ID",
        "customer_id",
        "PassengerId",
        "userid",
        "loanid",
        "loan_number",
        "PolicyNo",
        "Unnamed: 0",
        "rownames",
        "编号",
    ],
)
def test_a_row_number_is_left_out_unless_named_or_alone(name):
    table = {name: range(40), "temp": [1.5, 2.5] * 20, "label": LABEL}
    with pytest.warns(SparktreeWarning, match="an identifier"):
        assert names_of(table) == ["temp"]
    assert names_of(table, featureCols=[name, "temp"]) == [name, "temp"]
    assert names_of({name: range(40), "label": LABEL}) == [name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("x", range(40)),
        ("paid", range(40)),
        ("amountpaid", range(40)),
        ("uric_acid", range(40)),
        ("visit_number", [1, 2, 3, 4] * 10),
        ("heat_index", range(40)),
        ("store_id", [1, 2] * 20),
        ("id", np.arange(40) / 7),
    ],
)
def test_other_numbers_are_no_identifiers(name, values):
    assert names_of({name: values, "temp": [1.5, 2.5] * 20, "label": LABEL}) == [name, "temp"]


def test_a_row_number_is_found_from_the_sample_of_a_large_table():
    index = np.arange(150_000)
    with pytest.warns(SparktreeWarning, match="'id'"):
        assert names_of({"id": index, "user_id": index // 10, "label": index % 2}) == ["user_id"]


def test_fields_and_the_elements_of_even_arrays_are_features():
    table = {
        "customer": [{"age": at, "home": {"city": "ab"[at % 2]}} if at else None for at in range(40)],
        "pair": [[at, None] if at else None for at in range(40)],
        "ragged": [[1] * at for at in range(40)],
        "label": LABEL,
    }
    with pytest.warns(SparktreeWarning, match="'ragged'"):
        features = profile_of(table).spec.features
    shares = {feature.name: feature.missing_share for feature in features}
    assert shares == {"customer.age": 1 / 40, "customer.home.city": 1 / 40, "pair[0]": 1 / 40, "pair[1]": 1}
    assert names_of(table, featureCols=["customer.home"]) == ["customer.home.city"]


def test_sparse_dense_short_and_null_vectors_give_their_slots():
    vectors = [
        {"type": 0, "size": 3, "indices": [2], "values": [5.0]},
        {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0]},
        None,
    ]
    stored = pa.struct(
        {
            "type": pa.int8(),
            "size": pa.int32(),
            "indices": pa.list_(pa.int32()),
            "values": pa.list_(pa.float64()),
        }
    )
    table = encode_arrow(pa.table({"v": pa.array(vectors, stored), "label": [0, 1, 1]}), Settings())
    assert [each.edges.tolist() for each in table.profile.codebooks] == [[0, 1], [0, 2], [5]]
    assert table.block.codes.tolist() == [[1, 2, 0], [1, 2, 0], [1, 0, 0]]


def test_a_dictionary_counts_only_the_values_that_rows_hold():
    words = pa.DictionaryArray.from_arrays([3, 1, 0, None], ["b", "a", "unused", "b"])
    assert profile_of({"word": words, "label": [0, 1, 0, 1]}).spec.features[0].values == ("a", "b")


def test_a_timestamp_remembers_its_zone():
    moments = pa.array(
        [dt.datetime(2024, 1, 1, at % 24) for at in range(40)], pa.timestamp("ns", "Asia/Tokyo")
    )
    assert profile_of({"seen": moments, "label": LABEL}).spec.features[0].zone == "Asia/Tokyo"
    assert list(map(zone_name, ["Etc/UTC", "GMT+0", "GMT+8", "-0330"])) == ["UTC", "UTC", "+08:00", "-03:30"]


@pytest.mark.parametrize(("classes", "width"), [(2, 50_001), (999, 256), (1000, 256)])
def test_the_default_bins_allow_for_the_classes(classes, width):
    columns = {f"x{at}": each for at, each in enumerate(np.random.default_rng(0).random((5, 50_000)))}
    assert profile_of(columns | {"label": np.arange(50_000) % classes}).codebooks[0].width == width


@pytest.mark.parametrize("frequency", [1.5, -1, None, float("inf")])
def test_a_frequency_must_be_a_whole_number(frequency):
    with pytest.raises(SparktreeError, match="'n' must hold whole numbers"):
        Tree.fit({"x": [1, 2], "n": [1, frequency], "label": [0, 1]}, frequencyCol="n")


def test_one_wide_column_does_not_widen_the_others_in_storage():
    codes = np.ones((10, 1000), np.uint16)
    codes[3] = np.arange(1000)
    stored = pickle.dumps(Block(codes, np.zeros(1000, np.uint8)))
    assert len(stored) < 13_000
    assert (pickle.loads(stored).codes == codes).all()


@pytest.mark.parametrize("frequencies", [[1.0, 255.0], [1.0, 256.0], [1.0, 0.5]])
def test_frequencies_come_back_from_storage_as_they_were(frequencies):
    block = Block(np.ones((1, 2), np.uint8), np.zeros(2), None, np.array(frequencies))
    restored = pickle.loads(pickle.dumps(block)).frequencies
    assert (restored.tolist(), restored.dtype) == (frequencies, np.float64)
