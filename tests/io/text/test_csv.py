"""CSV files as people save them give the clean file's table, or a message that says what to do."""

import csv
import datetime as dt
import gzip
import io
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparktree import SparktreeError, SparktreeWarning
from sparktree.core.spec import Feature
from sparktree.io.input import local_files
from sparktree.io.options import ReadOptions
from sparktree.io.reading import find_source, read_table
from sparktree.io.request import Copies, Request
from sparktree.io.text import csv_parser

CLEAN = 'city,zip,income,label\nZürich,00501,1234.5,yes\n"a,b ""c""",10001,,no\nNA,10001,-7.25,no\n'
ROWS = [("Zürich", "00501", 1234.5, "yes"), ('a,b "c"', "10001", None, "no"), ("NA", "10001", -7.25, "no")]


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **reading):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(None, tmp_path / name, ReadOptions(**reading))

    return read


def tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]


def column_file(**columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


SAVED = {
    "excel in Germany": (
        '\ufeffcity;zip;income;label;\r\nZürich;00501;1.234,5;yes;\r\n;;;;\r\n"a,b ""c""";10001;#N/A;no;\r\n'
        "NA;10001;-7,25;no;\r\n;;;;\r\n",
        {},
    ),
    "typed by hand": (
        '\ncity , zip, income, label\n Zürich \0, 00501, "1,234.5", yes\n  \n"a,b ""c""", 10001, ?, no\r\n\n'
        "NA, 10001, -7.25, no",
        {},
    ),
    "written by Spark": (CLEAN.replace('""c""', '\\"c\\"'), {}),
    "gzip, odd name": (gzip.compress(CLEAN.encode()), {"name": "d[1] 100%.CSV.gz"}),
    "Windows in the West": (CLEAN.encode("cp1252"), {"options": {"encoding": "windows-1252"}}),
    "Windows in China": (CLEAN.encode("gbk"), {"options": {"encoding": "GBK"}}),
    "old Mac": (CLEAN.replace("\n", "\r"), {}),
    "unicode text": (
        CLEAN.replace(",", "\t").replace("a\tb", "a,b").replace("\n", "\r\n").encode("utf-16"),
        {"options": {"encoding": "UTF-16"}},
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_table(read, way):
    content, reading = SAVED[way]
    rows = read(content, **reading)
    assert rows.schema == pa.schema(
        {"city": "string", "zip": "string", "income": "double", "label": "string"}
    )
    assert tuples(rows) == ROWS


def test_titles_and_quoted_newlines(read):
    with pytest.warns(SparktreeWarning, match="Skipped 2 row.*Sales"):
        rows = read("\ufeffSales,,,\nExported:,today\n\n" + CLEAN.replace("a,b", "a\nb,,,"))
    assert tuples(rows) == [ROWS[0], ('a\nb,,, "c"', *ROWS[1][1:]), ROWS[2]]


def test_a_row_equal_to_a_header_of_numbers_is_data(read):
    assert tuples(read("0,1\n0,1\n,\n1,1\n")) == [(0, 1), (1, 1)]


def test_every_spelling_of_a_value(read):
    day, moment = dt.date(2024, 1, 31), dt.datetime(2024, 1, 31, 13, 5)
    spellings = {
        "big": (["9007199254740993", "NA"], [2**53 + 1, None]),
        "too_big": (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        "a.b`c": (["1e3", "-inf"], [1000.0, float("-inf")]),
        "grouped": (["1\u00a0234.5", "NaN"], [1234.5, None]),
        "flag": (["TRUE", "false"], [True, False]),
        "iso": (["2024-01-31", "2024/1/31"], [day, day]),
        "dmy": (["31.01.2024", "01.02.2024"], [day, dt.date(2024, 2, 1)]),
        "mdy": (["1/31/2024 1:05 PM", "1/2/2024 12:00 AM"], [moment, dt.datetime(2024, 1, 2)]),
        "named": (["31 Jan 2024", "January 31, 2024"], [day, day]),
        "time": (
            ["2024-01-31T13:05:00.000001", "2024-01-31"],
            [moment.replace(microsecond=1), dt.datetime(2024, 1, 31)],
        ),
        "zoned": (
            ["2024-01-31T13:05Z", "2024-01-31 14:05:00+01:00"],
            [moment.replace(tzinfo=dt.timezone.utc)] * 2,
        ),
        "accents": (["Jos\u00e9", "Jose\u0301"], ["Jos\u00e9"] * 2),
        "share": (["12%", "#DIV/0!"], [12, None]),
        "price": (["$1,234.50", "-$5"], [1234.5, -5]),
        "salary": (["$67,349", "$900"], [67349, 900]),
        "sizes": (["2", "5more"], ["2", "5more"]),
    }
    rows = read(column_file(**{name: cells for name, (cells, _) in spellings.items()}))
    assert rows.to_pydict() == {name: values for name, (_, values) in spellings.items()}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "x,y\n" + "1,a\n" * 5000 + "12F,a\n",
            "'x' holds '12F' among numbers.*missing=\\['12F'\\].*types={'x': 'text'}",
        ),
        ("x,y\n03/04/2025,a\n", "'x' holds '03/04/2025'.*'dateOrder': 'dmy'"),
        ("x,y\n1,Yes\n2,yes\n", "'y' holds both 'Yes' and 'yes'.*'y': 'lowercase'"),
        (b"x,y\n1,Z\xfcrich\n", "holds bytes that are not UTF-8: .*Z.rich.*'encoding'"),
        ("x,y\n1,a\n2,b,c\n3,d\n", r"data.csv has a row that does not have 2 cells.*'2,b,c'"),
        ('x,y\n1,a\n2,"b\n3,c\n', "data.csv has a quote that never closes"),
        ("x,y\n1,a\nTotal,\n", "'x' holds one 'Total'"),
        ("", "data.csv is empty"),
        ("x,y\n1,a\n".encode("utf-16"), "not UTF-8.*'encoding': 'UTF-16'"),
        ("x,y\n1,a\n".encode("utf-16-le"), "not text.*'encoding': 'UTF-16'"),
        ('x,y\n"67,349",a\n', "'67,349', whose mark may be"),
        ('x,y\n"€1,659",a\n', "'€1,659', whose mark may be"),
        ("1 3:1 22:1\n-1 4:0.5 7:1\n1 3:1 9:1\n", "in the LIBSVM format"),
        ("0 qid:1 1:2e-3 # a\r\n2\r\n", "in the LIBSVM format"),
        ("h,w,who\ncm,kg,\n170,60,a\n180,70,b\n", "two header rows.*'cm' under 'h'.*'headerRows': '2'"),
        ("x,y\n12F,a\n1,b\n2,c\n", "'12F' among numbers"),
        ("x,y\n1,5,a\n3,5,b\n7,25,a\n", "does not have 2 cells"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_what_could_be_misread_is_refused(read, content, message):
    with pytest.raises(SparktreeError, match=message):
        read(content)


def test_the_options_that_messages_name_settle_them(read):
    content = "a;b;c;d;e;f;g\n12F;03/04/25;Yes;Zürich;1.234;NA;2025|34\n3 €;03/04/70;yes;x;2;y;2025|35\n"
    with pytest.warns(SparktreeWarning, match="'a': 1 cell.*'12F'"):
        rows = read(
            content.encode("latin-1", "ignore"),
            options={"dateOrder": "dmy", "encoding": "iso-8859-1", "decimal": ",", "dateFormat": "yyyy|D"},
            types={"A": "number", "c": "lowercase"},
            missing=["NA"],
            where="e > 100",
        )
    assert tuples(rows) == [(None, dt.date(2025, 4, 3), "yes", "Zürich", 1234.0, None, dt.date(2025, 2, 3))]


def test_files_with_another_column_order_are_refused(tmp_path):
    (tmp_path / "one.csv").write_text("x,y\n1,2\n3,4\n")
    (tmp_path / "two.csv").write_text("y,x\n2,1\n")
    with pytest.raises(SparktreeError, match=r"two.csv does not have the header of .*one.csv"):
        read_table(None, tmp_path)


def test_a_folder_of_partitions(tmp_path):
    for code, rows in (("00501", "1,a\n"), ("10001", "2,b\n")):
        (tmp_path / f"zip={code}").mkdir()
        (tmp_path / f"zip={code}" / "part.csv").write_text("x,y\n" + rows)
    assert sorted(tuples(read_table(None, tmp_path))) == [(1, "a", "00501"), (2, "b", "10001")]
    (tmp_path / "zip=10001" / "part.csv").write_text("x,y\nnot,read,at all\n")
    assert tuples(read_table(None, tmp_path, ReadOptions(where="zip = '00501'"))) == [(1, "a", "00501")]


def test_a_model_decides_the_types_and_the_cells_stay_as_written(tmp_path):
    (tmp_path / "new.csv").write_text("Code,amount,pad,note\n1, 007 , a ,12F\n,,,\n")
    features = [
        Feature("code", "string", True, ("1", "x")),
        Feature("amount", "decimal(5,2)", False, (Decimal(1),)),
        Feature("pad", "string", True, (" a ", "a")),
    ]
    request = Request(lambda name: name != "note", known=features, copies=Copies("csv"))
    table = find_source(None, str(tmp_path / "new.csv"), ReadOptions()).read(request)
    assert tuples(table.rows) == [("1", 7, " a ", "1", " 007 ", " a ", "12F"), (None,) * 7]
    assert list(table.copies) == ["Code", "amount", "pad", "note"]


@pytest.mark.parametrize(
    ("note", "encoding"), [("one line", "utf-8"), ('two\r\n"lines",', "utf-8"), ("wide \u010a", "utf-16")]
)
@pytest.mark.parametrize("size", [64, 1001])
def test_a_file_that_is_split_gives_each_row_once(read, monkeypatch, note, encoding, size):
    monkeypatch.setattr(local_files, "PART_BYTES", size)
    monkeypatch.setattr(csv_parser, "BLOCK_CHARACTERS", size // 2)
    rows = [(number, note if number > 30 else "plain") for number in range(150)]
    text = io.StringIO()
    csv.writer(text).writerows([("n", "note"), *rows])
    assert tuples(read(text.getvalue().encode(encoding), options={"encoding": encoding})) == rows


def cells_of(folder, text, name="data.csv", copied_to="csv", **options):
    """Returns the file's cells as they would pass through to an output."""
    (folder / name).write_bytes(text.encode())
    source = find_source(None, str(folder / name), ReadOptions(options=options))
    return tuples(source.read(Request(lambda _: False, copies=Copies(copied_to))).rows)


@given(st.sampled_from(",;\t§"), st.lists(st.tuples(*[st.text('ab ,;§"\\\r\n', max_size=6)] * 2), max_size=6))
def test_whatever_python_writes_is_read_cell_for_cell(tmp_path_factory, separator, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["x", "y", "n"], *([*row, 1] for row in rows)])
    found = cells_of(tmp_path_factory.getbasetemp(), text.getvalue(), sep=separator, escape='"', skipRows=0)
    assert found == [(x or None, y or None, "1") for x, y in rows]


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize(
    ("text", "options", "cells"),
    [
        ('x,y\n5" pipe,b', {}, ('5" pipe', "b")),
        ('x,y\nC:\\dir,"say \\"hi\\" \\\\"', {"escape": "\\"}, ("C:\\dir", 'say "hi" \\')),
        ('  x    y\n1.5   "a  b" \r', {}, ("1.5", "a  b")),
        ('# note\nx,y\n#1,"2\na,b', {"comment": "#"}, ("a", "b")),
        ('x,y\n"X", y\na,b\n\ufeffx,y', {}, ("a", "b")),
        ("x,y~a,b~", {"lineSep": "~"}, ("a", "b")),
        ("x:y\na:b", {"delimiter": ":"}, ("a", "b")),
    ],
)
def test_dialects(tmp_path, text, options, cells):
    assert cells_of(tmp_path, text, **options) == [cells]


CARS = {"mpg": [18.0, 15.5, 9.0], "cyl": [8, 6, 4], "name": ["ford torino", "amc", "vw golf"]}


@pytest.mark.filterwarnings("ignore:Left out the column")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('mpg   cyl\tname\n18.0   8\t"ford torino"\n15.5   6\t"amc"\n 9.0   4\t"vw golf"\n', {}),
        ("mpg   cyl  name\n18.0  8    ford torino\n15.5  6    amc\n9.0   4    vw golf\n", {}),
        ('"mpg" "cyl" "name"\n"1" 18 8 "ford torino"\n"2" 15.5 6 "amc"\n"3" 9 4 "vw golf"\n', {}),
        ("mpg\tcyl\tname\nfirst\t18\t8\tford torino\nb\t15.5\t6\tamc\nc\t9\t4\tvw golf\n\n", {}),
        (
            "    mpg  cyl         name\n0  18.0    8  ford torino\n"
            "1  15.5    6          amc\n2   9.0    4      vw golf",
            {},
        ),
        ("mpg,cyl,name\n18,8,ford torino,\n15.5,6,amc,\n9,4,vw golf,\n", {}),
        ("mpg,cyl,name\nmi/gal,count,\n18,8,ford torino\n15.5,6,amc\n9,4,vw golf\n", {"headerRows": 2}),
    ],
    ids=["auto-mpg", "aligned", "R", "R with tabs", "pandas", "trailing commas", "units"],
)
def test_headers_and_alignments_that_tools_write(read, text, options):
    assert read(text, "cars.txt", options=options).to_pydict() == CARS


def test_two_header_rows_name_groups_of_columns(read):
    text = "in,in,out\nmean,max,mean\n1,2,3\n"
    with pytest.raises(SparktreeError, match=r"several columns named 'in'.*headerRows"):
        read(text)
    assert read(text, options={"headerRows": 2}).to_pydict() == {
        "in mean": [1],
        "in max": [2],
        "out mean": [3],
    }


@pytest.mark.parametrize("spelling", [{"dateOrder": "dmy"}, {"dateFormat": "dd-MMM-yy"}])
def test_no_birth_lands_in_the_future_unnoticed(read, spelling):
    births = "born,y\n16-Mar-67,a\n02-Jan-99,b\n05-Feb-04,b\n"
    with pytest.raises(SparktreeError, match=r"'born' holds '.*', whose two-digit year.*'firstYear'"):
        read(births, options=spelling)
    years = [day.year for day in read(births, options={**spelling, "firstYear": 1925})["born"].to_pylist()]
    assert years == [1967, 1999, 2004]


def test_an_option_that_would_be_ignored_is_refused(read):
    with pytest.raises(SparktreeError, match="no option 'seperator'"):
        read(CLEAN, options={"seperator": ";"})
