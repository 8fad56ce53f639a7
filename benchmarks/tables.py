"""Generated tables for the benchmarks, written once as Parquet and then reused."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import flights

FOLDER = Path(__file__).parents[1] / ".cache" / "tables"

_VOCABULARY_SIZES = (2, 3, 4, 5, 8, 10, 12, 16, 24, 30)
_CELLS_PER_FILE = 12_500_000


def generate(rows: int, columns: int = 20, missing: float = 0.0, seed: int = 0) -> pa.Table:
    """Half doubles and half strings of 2 to 30 values. Three noisy classes depend on their interactions."""
    random = np.random.default_rng(seed)
    sizes = np.resize(_VOCABULARY_SIZES, columns // 2)
    x = random.normal(size=(columns // 2, rows))
    c = [random.integers(size, size=rows) for size in sizes]
    scores = np.stack(
        [
            x[0] * x[1] + (c[2] == 1) + 0.5 * x[4],
            x[2] + (c[5] < 4) * x[3] - 0.5 * (c[0] == 1),
            np.sin(2 * x[5]) + (c[9] % 3 == 0) * 1.0 - 0.3 * x[0],
        ]
    )
    label = np.argmax(scores + random.gumbel(scale=0.5, size=scores.shape), axis=0)

    def column(values: np.ndarray) -> pa.Array:
        return pa.array(values, mask=random.random(rows) < missing if missing else None)

    words = pa.array([f"value_{index}" for index in range(max(sizes))])
    numbers = {f"x{at}": column(values) for at, values in enumerate(x)}
    strings = {f"c{at}": words.take(column(values)) for at, values in enumerate(c)}
    return pa.table(numbers | strings | {"label": pa.array(["a", "b", "c"]).take(label)})


def generated(rows: int, columns: int = 20, missing: float = 0.0, seed: int = 0) -> str:
    """The path of such a table."""
    path = FOLDER / f"{rows}x{columns}-missing{missing}-seed{seed}"
    if not (path / "_SUCCESS").exists():
        path.mkdir(parents=True, exist_ok=True)
        files = max(2, rows * columns // _CELLS_PER_FILE)
        for file in range(files):
            part = generate(rows // files, columns, missing, seed * 1000 + file)
            pq.write_table(part, path / f"part-{file:03}.parquet")
        (path / "_SUCCESS").touch()
    return str(path)


def flights_files() -> tuple[str, str]:
    """The paths of the flights job's training and test rows."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    paths = str(FOLDER / "flights-train.parquet"), str(FOLDER / "flights-test.parquet")
    for table, path in zip(flights().split(), paths, strict=True):
        pq.write_table(table, path)
    return paths
