"""A column means what its files say."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sparktree import SparktreeError, SparktreeWarning
from sparktree.core.errors import NeedsSpark
from sparktree.io.input import local
from sparktree.io.options import ReadOptions
from sparktree.io.reading import read_table

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)


def tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]


def test_partition_values_stay_apart(tmp_path):
    put(tmp_path / "t/plan=7d/ver=1.10/zip=00501/n=1/rate=0.5/dt=2025-01-31/a.parquet", x=[1])
    put(tmp_path / "t/plan=7f/ver=1.1/zip=10001/n=2/rate=2.0/dt=2025-02-01/a.parquet", x=[2])
    assert tuples(read_table(None, "t")) == [
        (1, "7d", "1.10", "00501", 1, 0.5, dt.date(2025, 1, 31)),
        (2, "7f", "1.1", "10001", 2, 2.0, dt.date(2025, 2, 1)),
    ]


def test_a_folder_above_the_table_says_nothing_of_its_columns(tmp_path):
    put(tmp_path / "month=01/a.parquet", month=[1])
    assert tuples(read_table(None, "month=01")) == [(1,)]


def test_times_in_nanoseconds(spark, tmp_path):
    nanos = pa.array([1_700_000_000_123_456_789, -1, None])
    put(
        tmp_path / "t.parquet",
        local=nanos.cast(pa.timestamp("ns")),
        zoned=nanos.cast(pa.timestamp("ns", "UTC")),
    )
    rows = read_table(spark, "t.parquet").selectExpr("string(local)", "unix_micros(zoned)").collect()
    spark.conf.unset("spark.sql.legacy.parquet.nanosAsLong")
    assert list(map(tuple, rows)) == [
        ("2023-11-14 22:13:20.123456", 1_700_000_000_123_456),
        ("1969-12-31 23:59:59.999999", -1),
        (None, None),
    ]
    micros = [each.cast(pa.int64()).to_pylist() for each in read_table(None, "t.parquet").columns]
    assert micros == [[1_700_000_000_123_456, -1, None]] * 2


@pytest.mark.parametrize(
    ("log", "data", "message"),
    [
        ("_delta_log/0.json", "t/year=2025", "part of the delta table"),
        ("_delta_log/0.json", "t/year=*/*", "part of the delta table"),
        ("metadata/v1.metadata.json", "*/year=2025/a.parquet", "part of the iceberg table"),
        (".hoodie/hoodie.properties", "t", "is a Hudi table"),
    ],
)
def test_a_lake_tables_files_are_not_read_without_its_log(tmp_path, log, data, message):
    put(tmp_path / "t/year=2025/a.parquet", x=[1])
    put(tmp_path / "t" / log, x=[1])
    with pytest.raises(SparktreeError, match=message):
        read_table(None, data)


def test_json_is_typed_as_csv_is(tmp_path):
    (tmp_path / "d.json").write_text(
        '[{"n": "1", "x": 1.5, "zip": "00501", "who": {"age": 30}},\n {"n": "2", "x": "NA", "on": true}]'
    )
    assert read_table(None, "d.json").to_pylist() == [
        {"n": 1, "on": None, "who": {"age": 30}, "x": 1.5, "zip": "00501"},
        {"n": 2, "on": True, "who": None, "x": None, "zip": None},
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("book.xlsx", "a,b\n1,2\n", "book.xlsx cannot be opened as an Excel workbook"),
        ("d.parquet", "a,b\n1,2\n", "d.parquet is not a Parquet file"),
        ("book.xls", "", "not handle .xls"),
        ("iris.arff", "", "Weka's ARFF"),
        ("data", "a,b\n1,2\n", "Pass format='csv'"),
        ("d.json", "", "d.json is empty"),
        ("d.jsonl", '{"a": 1}\n{"a": \n', "d.jsonl is not valid JSON at line 2"),
    ],
)
def test_a_file_that_would_be_skipped_or_misread_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(SparktreeError, match=message):
        read_table(None, name)


def test_spark_names_a_file_that_it_would_skip(spark, tmp_path):
    (tmp_path / "_x.csv").write_text("a,b\n1,2\n")
    with pytest.raises(SparktreeError, match=r"Rename _x\.csv"):
        read_table(spark, "_x.csv")


@pytest.mark.skipif(pa.__version__.startswith("14."), reason="pyarrow 14 has no checksums")
def test_a_damaged_page_is_refused(tmp_path):
    table = pa.table({"x": [0.5] * 100})
    pq.write_table(table, "d.parquet", write_page_checksum=True, compression="none", use_dictionary=False)
    content = bytearray((tmp_path / "d.parquet").read_bytes())
    content[400] ^= 1
    (tmp_path / "d.parquet").write_bytes(content)
    with pytest.raises(SparktreeError, match="is damaged"):
        read_table(None, "d.parquet")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")


def test_a_workbooks_cells_are_judged_as_a_csvs_are():
    noon = dt.datetime(2024, 1, 31, 12)
    workbook(
        sales=[
            ["Sales"],
            [],
            ["zip", "n", "rate", "day", "at", "paid", "note"],
            ["00501", 1, 1.234, dt.date(2024, 1, 31), noon, True, 'a, "b"\nc'],
            [],
            [10001, "2", "NA", "2024-02-01", dt.datetime(2024, 2, 1), False, None],
        ]
    )
    with pytest.warns(SparktreeWarning, match="Skipped 1 row"):
        assert tuples(read_table(None, "book.xlsx")) == [
            ("00501", 1, 1.234, dt.date(2024, 1, 31), noon, True, 'a, "b"\nc'),
            ("10001", 2, None, dt.date(2024, 2, 1), dt.datetime(2024, 2, 1), False, None),
        ]
    workbook(sales=[["x", "y"], [1, "a"], [2, "b"], ["12F", "c"]])
    with pytest.raises(SparktreeError, match="'x' holds '12F' among numbers"):
        read_table(None, "book.xlsx")


def test_a_cell_that_is_merged_down_a_column_fills_its_rows():
    book = openpyxl.Workbook()
    table = [["region", "sales", None], [None, "low", "high"], ["north", 1, 2], [None, 3, 4], [None, 5, 6]]
    for row in [[], *table]:
        book.active.append([None, *row])
    for merged in ("B2:B3", "C2:D2", "B4:B5", "A1:A9", "H4:H5", "B20:B21"):
        book.active.merge_cells(merged)
    book.save("book.xlsx")
    rows = read_table(None, "book.xlsx", ReadOptions(options={"headerRows": "2"}))
    assert rows["region"].to_pylist() == ["north", "north", None]
    assert rows["sales low"].to_pylist() == [1, 3, 5]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("at >= DATE '2025-03-01'", [1, 2]),
        ("at < '2025-03-01'", [0]),
        ("at = '2025-03-01 01:00:00'", [1]),
        ("at >= '2025-03-01T02:00:00Z'", [0, 1, 2]),
        ("price = 1.15", [1]),
        ("price > 0.57", [1, 2]),
        ("price IN (0.57, -4.35)", [0]),
        ("price > 12345678901234567.88", [2]),
        ("id < 1.5", [0, 1]),
    ],
)
def test_a_condition_takes_days_in_the_local_zone_and_decimals_exactly(
    tmp_path, monkeypatch, where, expected
):
    monkeypatch.setattr(local, "get_localzone_name", lambda: "America/New_York")  # Five hours behind UTC.
    times = [dt.datetime(2025, 3, 1, hour, tzinfo=dt.timezone.utc) for hour in (2, 6, 12)]
    prices = list(map(Decimal, ["0.57", "1.15", "12345678901234567.89"]))
    put(tmp_path / "d.parquet", id=[0, 1, 2], at=times, price=prices)
    assert read_table(None, "d.parquet", ReadOptions(where=where))["id"].to_pylist() == expected


def test_a_sheet_can_be_chosen():
    workbook(blank=[], notes=[["Read me"]], old=[["x", "y"], [1, 1], [1, 1]], New=[["x"], [2]])
    with pytest.warns(SparktreeWarning, match="Read the sheet 'old', and not 'notes', 'New'"):
        assert tuples(read_table(None, "book.xlsx")) == [(1, 1)] * 2
    assert tuples(read_table(None, "book.xlsx", ReadOptions(options={"sheet": "new"}))) == [(2,)]
    with pytest.raises(SparktreeError, match=r"no sheet 'other'.*'blank', 'notes', 'old', 'New'"):
        read_table(None, "book.xlsx", ReadOptions(options={"sheet": "other"}))


@pytest.mark.parametrize(
    ("data", "reading"),
    [
        ("s3a://lake/d.csv", {}),
        ("shop.sales", {}),
        ("d.parquet", {"format": "orc"}),
        ("d.parquet", {"where": "x % 2 = 0"}),
        ("d.parquet", {"options": {"datetimeRebaseMode": "LEGACY"}}),
        ("large.parquet", {}),
        ("cases", {}),
    ],
)
def test_what_only_spark_reads(tmp_path, monkeypatch, data, reading):
    monkeypatch.setattr(local, "MOST_BYTES", 4000)
    put(tmp_path / "d.parquet", x=[1])
    put(tmp_path / "large.parquet", x=[1] * 1000)
    put(tmp_path / "cases/a.parquet", x=[1])
    put(tmp_path / "cases/b.parquet", X=[2])
    with pytest.raises(NeedsSpark):
        read_table(None, data, ReadOptions(**reading))
