"""Running the `sparktree` command in tests."""

from typing import NamedTuple

import pytest

from sparktree.cli import engine
from sparktree.cli.main import main
from tests.support.training import FISH, fit

FISH_CSV = "no surfacing,flippers,label\n1,1,yes\n1,1,yes\n1,0,no\n0,1,no\n0,1,no\n"
FISH_TREE = {"no surfacing": {0: "no", 1: {"flippers": {0: "no", 1: "yes"}}}}


class Said(NamedTuple):
    out: str
    err: str


@pytest.fixture
def sparktree(capsys, tmp_path, monkeypatch, request):
    """Runs a command in this process, in a folder that holds fish.csv and its model, fish.json.

    It uses Spark if the test has the fixture `spark`, unless it is called with `on_spark=False`.
    """
    monkeypatch.chdir(tmp_path)
    (tmp_path / "fish.csv").write_text(FISH_CSV)
    fit(FISH, algorithm="id3").save("fish.json")

    def run(command, *more, status=0, on_spark=None):
        on_spark = "spark" in request.fixturenames if on_spark is None else on_spark
        monkeypatch.setattr(engine, "has_running_session", lambda: on_spark)
        capsys.readouterr()
        returned = main([*command.split(), *map(str, more)])
        said = Said(*capsys.readouterr())
        assert returned == status, said.err
        return said

    return run
