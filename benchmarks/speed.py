"""Times sparktree beside MLlib on several shapes of table, and sets the slowest shape against each target."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

from benchmarks.cases import Cases
from benchmarks.measure import markdown
from benchmarks.session import connect_session, lake_session, local_session
from benchmarks.tables import SHAPES

#: The cases that have a target, by the kind of session that they need. Each kind has a process of its own.
SESSIONS = {
    "local": [
        "parquet", "regression", "filter", "join", "cached", "deep", "tuning", "forest", "transform",
        "growth",
    ],
    "lake": ["delta", "iceberg"],
    "connect": ["connect"],
}  # fmt: skip
#: These have no target, and run in the local session only when they are named.
EXTRAS = ["defaults", "small", "wide", "flights", "xgboost", "python"]
_HEAP = "6g"
_ROOT = Path(__file__).parents[1]

Row = dict[str, Any]


def run_session(args: argparse.Namespace, cases: list[str]) -> None:
    """Runs the cases on each shape. Prints a line as each comparison ends, and adds it to the results."""
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as warehouse:
        if args.session == "lake":
            spark = lake_session(_HEAP, args.lake_jars, warehouse)
        else:
            spark = (connect_session if args.session == "connect" else local_session)(_HEAP)
        for shape in args.shapes:
            work = Cases(spark, SHAPES[shape], args.scale, args.runs, args.rival_runs)
            if shape == args.shapes[0]:
                work.warm_up()
            for each in (comparison for case in cases for comparison in getattr(work, case)()):
                row = each._asdict() | {"shape": shape, "ours": each.ours[:2], "theirs": each.theirs[:2]}
                print(" | ".join(_cells(row)), flush=True)
                with args.results.open("a") as results:
                    print(json.dumps(row), file=results)
        spark.stop()


def _speed(row: Row) -> float:
    return row["theirs"][0] / row["ours"][0]


def _cells(row: Row) -> list[str]:
    seconds, megabytes = zip(row["ours"], row["theirs"], strict=True)
    return [
        row["work"],
        row["shape"],
        f"{seconds[0]:.2f}",
        f"{seconds[1]:.2f}" + (f" ({row['rival']})" if row["rival"] != "MLlib" else ""),
        f"{_speed(row):.2f} ×",
        " / ".join(f"{each:.3f}" for each in row["quality"]),
        " / ".join(f"{each / 1024:.1f}" for each in megabytes),
    ]


def report(by_work: dict[str, list[Row]]) -> str:
    """Returns a table of every comparison, and one of each work's range across the shapes."""
    summary = []
    for work, rows in by_work.items():
        slowest, fastest, target = min(rows, key=_speed), max(rows, key=_speed), rows[0]["target"]
        verdict = f"{target:.3g} ×, {'met' if _speed(slowest) >= target else 'missed'}" if target else ""
        summary.append([work, f"{_speed(slowest):.2f} to {_speed(fastest):.2f} ×", slowest["shape"], verdict])
    header = ["Work", "Shape", "sparktree, s", "MLlib, s", "Speed", "Accuracy or R²", "Peak memory, GB"]
    details = markdown(header, [_cells(row) for rows in by_work.values() for row in rows])
    return f"{details}\n{markdown(['Work', 'Speed', 'Slowest shape', 'Target for the slowest'], summary)}"


def plot(by_work: dict[str, list[Row]], path: str) -> None:
    """Draws each work's speed beside MLlib on its slowest shape, with a line out to its fastest."""
    from matplotlib.figure import Figure

    speeds = {
        work: sorted(map(_speed, rows)) for work, rows in by_work.items() if rows[0]["rival"] == "MLlib"
    }
    figure = Figure(figsize=(8, 1 + 0.4 * len(speeds)), layout="constrained")
    axes, spread = figure.subplots(), [[0] * len(speeds), [own[-1] - own[0] for own in speeds.values()]]
    bars = axes.barh(list(speeds), [own[0] for own in speeds.values()], xerr=spread, color="#3b7dbf")
    axes.bar_label(bars, [f"{own[0]:.1f} to {own[-1]:.1f} ×" for own in speeds.values()], padding=3)
    axes.axvline(1, color="grey", linestyle="--")
    axes.set(xlabel="Speed as a multiple of MLlib's, from the slowest shape to the fastest", xmargin=0.25)
    axes.invert_yaxis()
    figure.savefig(path, dpi=90)


def _arguments() -> argparse.Namespace:
    targets = [case for cases in SESSIONS.values() for case in cases]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=targets + EXTRAS, default=targets)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the generated tables' rows")
    parser.add_argument("--runs", type=int, default=3, help="sparktree's time is the median of so many runs")
    parser.add_argument("--rival-runs", type=int, default=1, help="the same for MLlib and the other rivals")
    parser.add_argument("--plot", metavar="PNG")
    parser.add_argument(
        "--lake-python", default=_ROOT / ".venv-lake/bin/python", help="for Delta and Iceberg"
    )
    parser.add_argument("--lake-jars", default=_ROOT / ".cache/lake-jars")
    parser.add_argument("--session", choices=SESSIONS, help=argparse.SUPPRESS)
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> None:
    """Starts a process for each kind of session, and reports what they measured, even if one fails."""
    args = _arguments()
    chosen = {kind: [case for case in args.cases if case in own] for kind, own in SESSIONS.items()}
    chosen["local"] += [case for case in args.cases if case in EXTRAS]
    if args.session:
        run_session(args, chosen[args.session])
        return
    by_work, failed = defaultdict(list), []
    with tempfile.NamedTemporaryFile("r") as results:
        for kind in filter(chosen.get, chosen):
            python = Path(args.lake_python if kind == "lake" else sys.executable)
            command = [
                python,
                "-m",
                "benchmarks.speed",
                *sys.argv[1:],
                "--session",
                kind,
                "--results",
                results.name,
            ]
            # pyspark finds its own launcher through PATH.
            path = f"{python.parent}{os.pathsep}{os.environ['PATH']}"
            if subprocess.run(list(map(str, command)), env=os.environ | {"PATH": path}).returncode:
                failed.append(kind)
        for row in map(json.loads, results):
            by_work[row["work"]].append(row)
    print("\n" + report(by_work))
    if args.plot:
        plot(by_work, args.plot)
    if failed:
        sys.exit(f"These sessions failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
