import pyarrow as pa
import pytest

from sparktree import ModelFileError, SparktreeError
from sparktree.io import load_tree, save_tree
from sparktree.io.filesystem import HadoopPlace, LocalPlace, locate
from sparktree.io.formats import is_data_file, lake_format
from sparktree.io.options import WriteOptions
from sparktree.io.output.journal import data_files
from sparktree.io.output.staging import staged
from sparktree.io.writing import refuse_overlap, write_table
from tests.support.training import FISH, fit


@pytest.fixture(params=["local", "local without exchange", "hadoop"])
def place(request, tmp_path, monkeypatch):
    if request.param == "hadoop":
        return HadoopPlace(f"file:{tmp_path}/out", request.getfixturevalue("spark"))
    if request.param != "local":
        monkeypatch.setattr(LocalPlace, "exchange", lambda *_: False)
    return LocalPlace(tmp_path / "out")


def test_files_and_folders_replace_each_other(place, tmp_path):
    for name in ("one", "two", "", "", "three"):
        with staged(place) as stage:
            stage.draft.child(name or "only").write_bytes(b"drafted")
            stage.take_turn()
            stage.publish("all") if name else stage.publish_one_file()
        assert set(filter(is_data_file, place.files())) == {name}
    place.child("three").write_bytes(b"written")
    assert place.child("three").read_bytes(2, 3) == b"itt"
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".crc"] == ["out"]


def test_a_private_result_stays_private(tmp_path):
    (tmp_path / "out").mkdir(0o700)
    write_table(pa.table({"x": [1]}), tmp_path / "out", WriteOptions(overwrite=True))
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "target", ["data", "data/new/deeper", ".", "link/new", "other/../data", "file:{}/data/"]
)
def test_overlap_is_seen_however_it_is_spelled(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to("data")
    refuse_overlap("data2", locate("data2", None), [locate("data", None)])
    with pytest.raises(SparktreeError, match="which this job reads"):
        refuse_overlap(target, locate(target.format(tmp_path), None), [locate("data", None)])


def test_models(tmp_path):
    tree, file = fit(FISH, algorithm="id3"), tmp_path / "new" / "m.json"
    save_tree(tree, file)
    assert load_tree(f"file://{file}") == tree
    for path, message in ((file, "already exists"), (tmp_path, "is a folder"), (file / "x", "Cannot write")):
        with pytest.raises(SparktreeError, match=message):
            save_tree(tree, path)
    with pytest.raises(ModelFileError, match="no model file"):
        load_tree(tmp_path / "absent.json")


def test_names_with_colons_above_and_beside_an_output(spark, tmp_path):
    folder = HadoopPlace(f"file:{tmp_path}/run-2025-03-01T10:00:00", spark)
    folder.child("run-2025-03-02T10:00:00").make_folder()
    for name in ("one", "two"):
        with staged(folder.child("out")) as stage:
            stage.draft.child(name).write_bytes(b"rows")
            stage.take_turn()
            stage.publish("append", run_id=name)
    assert data_files(folder.child("out")) == ["one", "two"]
    assert lake_format(folder) is None


@pytest.fixture
def bare_store(spark, tmp_path):
    """A folder on a file system that Hadoop's FileContext does not know, as it does not know dbfs."""
    conf = spark._jsc.hadoopConfiguration()
    conf.set("fs.bare.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    conf.set(f"fs.viewfs.mounttable.{tmp_path.name.replace('_', '')}.link./root", f"file:{tmp_path}")
    return f"bare://{tmp_path.name.replace('_', '')}/root"


def test_a_model_is_replaced_on_a_store_with_no_file_context(spark, bare_store, tmp_path):
    for depth in (2, 1):
        save_tree(fit(FISH, algorithm="id3", maxDepth=depth), f"{bare_store}/m.json", spark, overwrite=True)
        assert load_tree(f"{bare_store}/m.json", spark).depth == depth
    assert [path.name for path in tmp_path.iterdir() if path.suffix != ".crc"] == ["m.json"]


def test_every_mode_on_a_store_with_no_file_context(spark, bare_store):
    out = f"{bare_store}/out"
    rows = spark.sql("SELECT 1 AS id, 'a' AS dt")
    for mode in ("overwrite", "overwrite", "append", "overwrite_partitions", "append"):
        write_table(rows, out, WriteOptions(partition_by=["dt"], **{mode: True}))
    assert spark.read.parquet(out).count() == 2
