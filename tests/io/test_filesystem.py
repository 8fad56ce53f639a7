import pyarrow as pa
import pytest

from sparktree import ModelFileError, SparktreeError
from sparktree.io import load_tree, save_tree
from sparktree.io.filesystem import HadoopPlace, LocalPlace, locate
from sparktree.io.formats import is_data_file
from sparktree.io.options import WriteOptions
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
