"""How a column is read, given how many cells of each shape it holds."""

from collections import Counter

import pytest

from sparktree import SparktreeError
from sparktree.io.options import ReadOptions
from sparktree.io.text.kinds import CellType, ColumnJudge
from sparktree.io.text.summary import CellSummary

EXAMPLES = {
    "point comma": "1.234",
    "$ integer": "$5",
    "text": "word",
    "comma": "1,5",
    "time mdy": "1/31/2024",
}


def judge(counts, separator=",", usual_mark=None, variety=(), in_training=(), **options):
    samples = {
        shape: {
            EXAMPLES.get(shape, shape),
            *(
                case(f"z{n}")
                for case in (str.lower, str.upper)
                for n in range(dict(variety).get(shape, 0) // 2)
            ),
        }
        for shape in counts
    }
    seen = CellSummary(Counter(counts), samples)
    return ColumnJudge("x", seen, ReadOptions(options=options), separator, usual_mark, dict(in_training))


def kind(counts, forced=None, trained_on=None, **context):
    return judge(counts, **context).kind(forced, trained_on)


@pytest.mark.parametrize(
    ("counts", "context", "expected"),
    [
        ({"integer": 1, "marker": 99}, {}, CellType("bigint", (".",))),
        ({"integer": 99, "code": 1}, {}, CellType()),
        ({"marker": 5}, {}, CellType()),
        ({"text": 5, "integer": 5}, {}, CellType()),
        ({"point comma": 9}, {}, CellType("double", (".",))),
        ({"point comma": 9, "comma": 1}, {}, CellType("double", (",",))),
        ({"point comma": 9}, {"separator": ";", "usual_mark": ","}, CellType("double", (",",))),
        ({"time dmy mdy": 9, "time mdy": 1}, {}, CellType("date", ("mdy",))),
        ({"time dmy mdy": 9}, {"dateOrder": "dmy"}, CellType("date", ("dmy",))),
        ({"integer": 99, "text": 1}, {"forced": "category"}, CellType()),
        ({"integer": 99}, {"forced": "category"}, CellType("bigint", (".",))),
        ({"integer": 9}, {"trained_on": "string"}, CellType()),
        ({"integer": 9}, {"trained_on": "bigint", "in_training": {"unit": "%"}}, CellType("bigint", (".",))),
        ({}, {"trained_on": "date"}, CellType("date", ("ymd",))),
        ({"text": 900}, {"variety": {"text": 899}}, CellType()),
        ({"$ integer": 9, "$ point": 1, "marker": 1}, {}, CellType("double", (".",), unit="$")),
        ({"time dmy mdy": 9}, {"in_training": {"order": "mdy"}}, CellType("date", ("mdy",))),
        ({"time dmy": 9}, {"in_training": {"order": "mdy"}}, CellType("date", ("dmy",))),
        ({"point comma": 9}, {"in_training": {"decimal": ","}}, CellType("double", (",",))),
        ({"point": 9}, {"in_training": {"decimal": ","}}, CellType("double", (".",))),
    ],
)
def test_what_is_clear_is_read(counts, context, expected):
    assert kind(counts, **context) == expected


@pytest.mark.parametrize(
    ("counts", "context", "message"),
    [
        ({"integer": 3, "text": 1}, {}, "'word' among numbers"),
        ({"point": 50, "text": 50}, {"variety": {"point": 30}}, "'word' among numbers"),
        ({"time ymd": 99, "text": 1}, {}, "'word' among dates"),
        ({"boolean": 99, "text": 1}, {}, "'word' among true and false"),
        ({"point comma": 9}, {"separator": ";"}, "'1.234'.*'decimal': ','"),
        ({"point": 9, "comma": 1}, {}, "'1,5' among numbers whose decimal mark is '.'"),
        ({"$ integer": 9, "€ integer": 1}, {}, r"'\$5'.*types={'x': 'number'}"),
        ({"% integer": 9}, {"trained_on": "double"}, "had no sign before"),
        ({"point": 9}, {"trained_on": "bigint", "in_training": {"unit": "%"}}, "had percent signs"),
        ({"time dmy": 9, "time mdy": 1}, {}, "'1/31/2024' among dates in the order dmy"),
        ({"time dmy short": 9}, {}, "two-digit year"),
        ({"text": 9}, {"trained_on": "double"}, "'word', where double values are expected"),
    ],
)
def test_what_is_in_doubt_is_refused(counts, context, message):
    with pytest.raises(SparktreeError, match=f"Column 'x' .*{message}"):
        kind(counts, **context)


def test_mostly_numbers_is_text_with_a_warning():
    mixed = judge({"integer": 75, "text": 25})
    assert mixed.kind(None, None) == CellType()
    assert "read as text" in mixed.warnings[0]
