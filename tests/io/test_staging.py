"""Publishing on real file systems. `tests/laws/test_publishing.py` stops a job at every step."""

import os
import threading
import uuid

import pytest

from sparktree import SparktreeError
from sparktree.io.filesystem import HadoopPlace, LocalPlace
from sparktree.io.output.journal import data_files
from sparktree.io.output.staging import staged


def filled(out):
    for name, content in {"dt=1/old": "1", "dt=2/old": "2", "_SUCCESS": ""}.items():
        out.child(name).write_bytes(content.encode())
    return out


@pytest.fixture
def out(tmp_path):
    return filled(LocalPlace(tmp_path / "out"))


def contents(out):
    return sorted(out.child(name).read_bytes().decode() for name in data_files(out))


def draft(stage):
    for folder in ("dt=2", "dt=3"):
        stage.draft.child(f"{folder}/{uuid.uuid4()}").write_bytes(folder.encode())


def run(out, mode):
    with staged(out) as stage:
        draft(stage)
        stage.take_turn()
        stage.publish(mode)


@pytest.mark.parametrize(("mode", "rows"), [("append", 2 + 2 * 3), ("partitions", 3), ("all", 2)])
def test_jobs_at_the_same_time(out, mode, rows):
    jobs = [threading.Thread(target=run, args=(out, mode)) for _ in range(3)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, jobs))
    assert len(contents(out)) == rows


@pytest.mark.parametrize("mode", ["append", "partitions", "all"])
def test_a_job_that_stalls_with_its_turn_publishes_nothing(out, tmp_path, mode):
    with pytest.raises(SparktreeError, match="took it for dead"), staged(out) as stalled:
        draft(stalled)
        stalled.take_turn()
        os.utime(stalled.job.pulse.path, (1, 1))
        run(out, "partitions")
        published = sorted(out.files())
        stalled.publish(mode)
    assert sorted(out.files()) == published and list(tmp_path.iterdir()) == [out.path]


@pytest.mark.parametrize("renames_folders", [True, False])
def test_a_failed_move_is_undone(spark, tmp_path, monkeypatch, renames_folders):
    out, move = filled(HadoopPlace(f"file:{tmp_path}/o[u]t", spark)), HadoopPlace.move
    out.renames_folders = renames_folders

    def fail_for_the_second_date(place, to):
        if "/draft/dt=3" in place.uri:
            raise OSError("the network is down")
        move(place, to)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="down"):
        patch.setattr(HadoopPlace, "move", fail_for_the_second_date)
        run(out, "partitions")
    assert contents(out) == ["1", "2"] and out.child("_SUCCESS").exists()
    run(out, "partitions")
    assert contents(out) == ["1", "dt=2", "dt=3"]
