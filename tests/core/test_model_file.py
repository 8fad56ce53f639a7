import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparktree import ModelFileError, Tree
from tests.support.tables import mixed_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
TEXT = Tree.load(FIXTURES / "model-v1.json").to_json()


def places(document, path=()):
    """The path of every value that the tree depends on."""
    items = (
        document.items()
        if isinstance(document, dict)
        else enumerate(document)
        if isinstance(document, list)
        else ()
    )
    for key, value in items:
        if key != "training":
            yield (*path, key)
            yield from places(value, (*path, key))


def changed(path, change):
    document = holder = json.loads(TEXT)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = change(holder[path[-1]])
    return json.dumps(document)


@pytest.mark.parametrize("pickled", [False, True])
def test_version_1_opens_whole(pickled):
    file = FIXTURES / "model-v1.json"
    tree = pickle.loads((FIXTURES / "tree-v1.pickle").read_bytes()) if pickled else Tree.load(file)
    expected = json.loads((FIXTURES / "model-v1-probabilities.json").read_text())
    old, new = json.loads(file.read_text("utf-8")), json.loads(tree.to_json())
    assert not any(new["nodes"].pop("default"))
    assert {key: new[key] for key in old} == old | {"version": 3}
    assert sum(tree.predict_proba(mixed_table(99, 20)), []) == pytest.approx(expected)  # noqa: RUF017


def test_a_tree_needs_no_pyspark():
    program = f"""
import sys; sys.modules["pyspark"] = None
from sparktree import Tree
tree = Tree.load({str(FIXTURES / "model-v1.json")!r})
print(tree.predict(dict.fromkeys(tree.features)) in tree.classes, bool(tree.to_text() and tree.to_html()))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True True\n"


@given(st.integers(0, len(TEXT) - 2))
def test_a_file_cut_short_is_refused(length):
    with pytest.raises(ModelFileError, match="truncated"):
        Tree.from_json(TEXT[:length])


@settings(max_examples=300)
@given(
    st.sampled_from(list(places(json.loads(TEXT)))),
    st.sampled_from([{"a": 1}, [[{}]], 10**400, float("nan")]),
)
def test_a_value_of_the_wrong_type_or_size_is_refused(path, junk):
    if path == ("version",):
        junk = "1"
    with pytest.raises(ModelFileError):
        Tree.from_json(changed(path, lambda _: junk))


@given(st.sampled_from(["children", "weight"]), st.integers(0, 10), st.sampled_from([-1, 10**9, 10**18]))
def test_a_huge_or_negative_count_is_refused(key, node, count):
    with pytest.raises(ModelFileError, match="damaged"):
        Tree.from_json(changed(("nodes", key, node), lambda _: count))


def test_a_node_that_would_be_its_own_child_is_refused():
    document = json.loads(TEXT)
    for key in ("kind", "feature", "cut", "default", "children"):
        document["nodes"][key].insert(0, document["nodes"][key].pop())
    with pytest.raises(ModelFileError, match="do not form a tree"):
        Tree.from_json(json.dumps(document))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[" * 1_000_000, "nested too deeply"),
        ('{"learner": {}}', "not a sparktree model"),
        (b"PAR1\xff\x00", "not JSON"),
        (changed(("version",), lambda version: version + 1), "newer"),
    ],
    ids=["nested", "foreign", "binary", "newer"],
)
def test_the_error_says_what_the_file_is(text, cause):
    with pytest.raises(ModelFileError, match=cause):
        Tree.from_json(text)
