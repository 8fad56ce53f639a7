"""JSON in any layout gives the same cells, and a fault in it is located."""

import json

import pandas as pd
import pytest

from sparktree import SparktreeError
from sparktree.io.input import local_files
from sparktree.io.options import ReadOptions
from sparktree.io.reading import find_source
from sparktree.io.request import Copies, Request


@pytest.fixture
def parse_json(tmp_path):
    def parse(text, copied_to="csv"):
        (tmp_path / "d.json").write_text(text)
        request = Request(lambda _: False, copies=Copies(copied_to))
        table = find_source(None, str(tmp_path / "d.json"), ReadOptions()).read(request)
        return table.rows.rename_columns(list(table.copies)).to_pylist()

    return parse


ROWS = [{"a": "x", "b": "1.50"}, {"a": "y", "b": "2"}]


@pytest.mark.parametrize(
    "text",
    [
        '{"a":"x","b":1.50}\r\n\n{"b":"2","a":"y"}',
        '[{"a":"x","b":1.50},{"a":"y","b":2}]',
        '[\n {"a": "x",\n  "b": 1.50},\n {"a": "y", "b": 2}\n]\n',
        '{\n"a":"x","b":1.50\n}\n{\n"a":"y","b":2\n}',
    ],
)
def test_json_in_any_layout(parse_json, text):
    assert parse_json(text) == ROWS


def test_json_values_keep_their_text(parse_json):
    values = {"n": "12345678901234567.89", "empty": "{}", "deep": '[{"é":1E5,"b":null},true]', "text": '"1"'}
    line = "{" + ",".join(f"{json.dumps(name)}:{value}" for name, value in values.items()) + "}"
    assert parse_json(line, "json") == [values]


def test_nested_values_get_a_type_that_holds_them_all(parse_json, monkeypatch):
    monkeypatch.setattr(local_files, "PART_BYTES", 40)
    rows = [
        {"o": {"n": 1, "tags": [], "odd": 1, "none": {}}, "mixed": [1]},
        {"o": {"n": 2.5, "tags": [{"k": True}], "odd": "x"}, "mixed": "a"},
        {"o": None},
    ]
    assert parse_json("\n".join(map(json.dumps, rows)), "parquet") == [
        {"o": {"n": 1.0, "tags": [], "odd": "1", "none": "{}"}, "mixed": "[1]"},
        {"o": {"n": 2.5, "tags": [{"k": True}], "odd": "x", "none": None}, "mixed": "a"},
        {"o": None, "mixed": None},
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a":1}\n\n{"a":2}\n{"a":}', "not valid JSON at line 4"),
        ('[\n{"a":1},\n{"a":2\n]', "not valid JSON at line 4"),
        ('{"a":1}\n7', "7 at line 2, where each row must be a JSON object"),
        ('{"a":1,"a":2}', "two fields named 'a'"),
        ('{"a":"\\ud800"}', "half of a surrogate pair"),
    ],
)
def test_bad_json_is_located(parse_json, text, message):
    with pytest.raises(SparktreeError, match=message):
        parse_json(text)


@pytest.mark.parametrize("orient", [None, "split", "table", "index", "values"])
@pytest.mark.parametrize("indent", [0, 2])
def test_the_other_layouts_of_pandas_are_refused_with_the_way_out(parse_json, orient, indent):
    with pytest.raises(SparktreeError, match=r'to_json\(orient="records"\)'):
        parse_json(pd.DataFrame(ROWS).to_json(orient=orient, indent=indent))
    assert parse_json(pd.DataFrame(ROWS).to_json(orient="records", indent=indent)) == ROWS


def test_one_row_of_inner_objects_is_a_row(parse_json):
    row = {"home": {"x": 1, "y": 2}, "work": {"x": 3, "y": 4}}
    assert parse_json(json.dumps(row), "parquet") == [row]


@pytest.mark.parametrize("litter", ["~$d.xlsx", "~$d.json", "Thumbs.db", "desktop.ini"])
@pytest.mark.parametrize("pattern", ["", "*"])
def test_what_windows_leaves_in_a_folder_is_skipped(tmp_path, litter, pattern):
    (tmp_path / "d.json").write_text(json.dumps(ROWS))
    (tmp_path / litter).write_bytes(b"\x05owner\x00\xff" * 20)
    table = find_source(None, str(tmp_path / pattern), ReadOptions()).read()
    assert table.rows["a"].to_pylist() == ["x", "y"]
