import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparktree.explain.display import count, number, percent, printable, show, table


@given(st.text(st.characters()))
def test_printable_text_holds_nothing_that_a_terminal_obeys(text):
    kept = set(printable(text)) - {"\u200c", "\u200d"}
    assert not {unicodedata.category(each) for each in kept} & {"Cc", "Cf", "Cs", "Zl", "Zp"}


def test_printable_spells_out_controls_and_leaves_languages_alone():
    assert printable("a\nb\x1b[0m\u202e") == r"a\nb\x1b[0m\u202e"
    assert printable("年齢 می\u200cروم O'Neil\\") == "年齢 می\u200cروم O'Neil\\"


def test_values_that_could_be_misread_are_quoted():
    assert [show(each) for each in ("O'Neil", "<b>", "?", "a\\nb")] == ["O'Neil", "<b>", "?", "a\\nb"]
    assert [show(each) for each in ("", " a", "a,b", "a\nb")] == ["''", "' a'", "'a,b'", "'a\\nb'"]


def test_a_huge_value_keeps_both_ends():
    shown = show("start" + "x" * 100_000 + "end")
    assert (shown[:5], shown[-3:], len(shown)) == ("start", "end", 200)


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (12.3456, 50, "12.35"),
        (-0.0, 1, "0"),
        (1_000_000_000.25, 1, "1,000,000,000.25"),
        (0.01234, 1e6, "0.01234"),
        (2e-9, 1e-9, "2e-09"),
        (1.6e308, float("inf"), "1.6e+308"),
        (1200, 0, "1,200"),
    ],
)
def test_numbers_keep_the_digits_that_matter(value, spread, text):
    assert number(value, spread) == text


def test_counts_and_shares():
    assert [count(each) for each in (10, 2.504, 1234567.8, 0.0004)] == ["10", "2.5", "1,234,568", "0.0004"]
    assert [percent(each) for each in (0, 1e-5, 0.125, 0.99999, 1)] == [
        "0%",
        "<0.1%",
        "12.5%",
        ">99.9%",
        "100%",
    ]


def test_tables_line_up_wide_characters():
    assert table([["年齢", "1"], ["age", "22"]], "<>") == "年齢   1\nage   22"
