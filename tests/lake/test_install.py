"""Installed outside the checkout, in an environment that nobody activated, every kind of model works."""

import csv
import os
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# Nothing is downloaded or built twice: the new environment borrows this one's dependencies.
PIP_FLAGS = ["--quiet", "--no-deps", "--no-build-isolation"]

AGES = [20, 30, 60, 70] * 25
CHURN = ["yes" if age < 40 else "no" for age in AGES]
KINDS = {"tree": "", "forest": "--trees 5", "booster": "--boost --max-iter 5"}

ON_SPARK = """
from pyspark.sql import SparkSession
from sparktree import BoostClassifier, ForestClassifier, TreeClassifier

spark = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
df = spark.read.csv("customers.csv", header=True, inferSchema=True)
for estimator in (TreeClassifier(), ForestClassifier(numTrees=5), BoostClassifier(maxIter=5)):
    scored = estimator.setLabelCol("churn").fit(df).transform(df)
    print(scored.where("prediction = churn").count())
"""


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_every_kind_trains_and_scores_with_spark_and_without(origin, tmp_path):
    def run(*command, env=None):
        ended = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=240)
        assert ended.returncode == 0, ended.stderr
        return ended

    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *PIP_FLAGS, CHECKOUT)
        package = next(tmp_path.glob("sparktree-*.whl"))
    elif (CHECKOUT / ".git").exists():
        package = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this copy of the project is not a git checkout")
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(site.getsitepackages()[0])
    run(tmp_path / "env/bin/python", "-m", "pip", "install", *PIP_FLAGS, "--ignore-installed", package)
    assert (packages / "sparktree/cli/main.py").is_file()

    bare = {"PATH": str(tmp_path / "nothing"), "HOME": str(tmp_path)}
    java = Path(shutil.which("java")).resolve().parent
    with_java = bare | {
        "PATH": f"{java}:{os.defpath}",
        "JDK_JAVA_OPTIONS": "-XX:TieredStopAtLevel=1",
        "SPARK_LOCAL_IP": "127.0.0.1",
    }

    def sparktree(command, env=bare):
        return run(tmp_path / "env/bin/sparktree", *command.split(), env=env)

    def predictions(name):
        return [row["prediction"] for row in csv.DictReader((tmp_path / name).read_text().splitlines())]

    lines = [f"{age},{churn}\n" for age, churn in zip(AGES, CHURN, strict=True)]
    (tmp_path / "customers.csv").write_text("age,churn\n" + "".join(lines))
    for kind, flags in KINDS.items():
        sparktree(f"train customers.csv --label churn --model {kind}.json {flags}")
        sparktree(f"score customers.csv --model {kind}.json --output {kind}.csv")
        assert predictions(f"{kind}.csv") == CHURN
    assert "<script" in sparktree("show tree.json --format html").stdout

    scoring = sparktree(
        "score customers.csv --model booster.json --output spark.csv --master local[2]", with_java
    )
    assert scoring.stderr.endswith("Starting Spark.\nWrote 100 rows to spark.csv\n")
    assert predictions("spark.csv") == CHURN

    python = tmp_path / "env/bin/python"
    assert (
        run(python, "-c", ON_SPARK, env=with_java | {"PYSPARK_PYTHON": str(python)}).stdout.split()
        == ["100"] * 3
    )
