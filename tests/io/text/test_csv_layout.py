import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparktree import SparktreeError
from sparktree.io.text.layout import find_layout


@pytest.mark.parametrize(
    ("head", "separator", "names"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5", ";", ["a", "b"]),
        ("price, net;b\n1,5;2\n3;4,5\n2;2", ";", ["price, net", "b"]),
        ("tags,y\na;b;c;d,1\ne;f;g;h,2\ni;j;k;l,3", ",", ["tags", "y"]),
        ("a|b\nx, y|2\nz, w|3", "|", ["a", "b"]),
        ("sep=;\na;b\n1;2\n3;4", ";", ["a", "b"]),
        ("Sales, 2024\n\na\tb\tc\n1\t2\t3\n4\t5\t6", "\t", ["a", "b", "c"]),
        ("Person,,Money,\nname,age,in,out\nAl,3,4,5", ",", ["name", "age", "in", "out"]),
        (",label\n0,a\n1,b", ",", ["_c0", "label"]),
        ("id,,,,label\n1,a,b,c,yes\n2,a,d,e,no", ",", ["id", "_c1", "_c2", "_c3", "label"]),
        ("Sales,,,2024\na,b,c,d\n1,2,3,4", ",", ["a", "b", "c", "d"]),
        ('  a    b   label\n1.5   20   "x y"\n', " ", ["a", "b", "label"]),
        ("only\nx y\nz", ",", ["only"]),
        (" a ,e\u0301\n1,2", ",", ["a", "é"]),
        ("a,b\n1,2,3,4\n5,6,7,8", ",", ["a", "b"]),
        ("x,y\nO'Neil,'tis\nD'Arcy,\\", ",", ["x", "y"]),
    ],
)
def test_the_separator_and_the_header_are_found(head, separator, names):
    layout = find_layout(head, {})
    assert (layout.dialect.separator, layout.names, layout.dialect.escape) == (separator, names, '"')


def test_options_win():
    layout = find_layout("x:y:z\n1:2:3\n4:5:6", {"sep": ":", "skiprows": "1", "header": "false"})
    assert (layout.names, layout.titles) == (["_c0", "_c1", "_c2"], [["x", "y", "z"]])


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("@relation r\n@attribute a real\n@data\n1", "Weka's ARFF"),
        ("city      size\nNew York  5\nOslo", "aligned with spaces"),
        ("39, 0, 0, a\n50, 1, 0, b", "several columns named '0'.*'header': 'false'"),
        ("a,A\n1,2", "several columns named 'a'"),
        (",".join(f"c{index}" for index in range(20_481)), "limit is 20,480"),
    ],
    ids=range(5),
)
def test_refusals(head, message):
    with pytest.raises(SparktreeError, match=message):
        find_layout(head, {})


@given(
    st.sampled_from(",;\t|"),
    st.lists(
        st.lists(st.text("ab1 ,;|.'\"\\\n", max_size=6), min_size=3, max_size=3), min_size=2, max_size=8
    ),
)
def test_whatever_python_writes_is_recognised(separator, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["x", "y", "label"], *rows])
    layout = find_layout(text.getvalue(), {})
    assert (layout.dialect.separator, layout.dialect.escape, layout.names) == (
        separator,
        '"',
        ["x", "y", "label"],
    )
