"""Generated tables for the benchmarks, written once and then reused."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.datasets import flights

FOLDER = Path(__file__).parents[1] / ".cache" / "tables"

_VOCABULARY_SIZES = (2, 3, 4, 5, 8, 10, 12, 16, 24, 30)
_CELLS_PER_FILE = 12_500_000
_TEST_ROWS = 50_000


@dataclass(frozen=True)
class Shape:
    """A table of numbers, and of strings of 2 to 30 values. A noisy label depends on both."""

    rows: int
    numbers: int = 10
    strings: int = 10
    #: 3, 2, or 0 for a number to predict.
    classes: int = 3
    missing: float = 0.0
    seed: int = 0
    #: What the numbers are: "normal" doubles, skewed whole "counts", or a "ledger" or "telemetry"
    #: of several types.
    style: str = "normal"

    def fresh(self) -> "Shape":
        """Returns other rows of the same kind, to test on."""
        return replace(self, rows=min(self.rows * 50, _TEST_ROWS), seed=self.seed + 1)

    def table(self) -> pa.Table:
        """Generates the rows. The features are named x0, x1 and so on, and c0, c1 and so on."""
        random = np.random.default_rng(self.seed)
        sizes = np.resize(_VOCABULARY_SIZES, max(self.strings, len(_VOCABULARY_SIZES)))
        x = random.normal(size=(self.numbers, self.rows))
        c = [random.integers(size, size=self.rows) for size in sizes]
        scores = np.stack(
            [
                x[0] * x[1] + (c[2] == 1) + 0.5 * x[4],
                x[2] + (c[5] < 4) * x[3] - 0.5 * (c[0] == 1),
                np.sin(2 * x[5]) + (c[9] % 3 == 0) * 1.0 - 0.3 * x[0],
            ]
        )
        scores[0] -= 3 * (self.style == "ledger")  # This makes the first class rare.
        noisy = scores + random.gumbel(scale=0.5, size=scores.shape)
        label = (
            pa.array(["a", "b", "c"]).take(noisy[: self.classes].argmax(axis=0))
            if self.classes
            else noisy.sum(axis=0)
        )

        def column(values: np.ndarray) -> pa.Array:
            return pa.array(values, mask=random.random(self.rows) < self.missing if self.missing else None)

        words = pa.array([f"value_{index}" for index in range(max(sizes))])
        numbers = {f"x{at}": column(self._styled(at, values)) for at, values in enumerate(x)}
        strings = {f"c{at}": words.take(column(values)) for at, values in enumerate(c[: self.strings])}
        return pa.table(numbers | strings | {"label": label})

    def _styled(self, at: int, normal: np.ndarray) -> np.ndarray:
        if self.style == "counts":
            return np.exp(1 + at % 5 + normal).astype(np.int64)
        if self.style == "ledger":
            amount, age = np.exp(4 + normal).round(2), (40 + 12 * normal).astype(np.int32)
            return [amount, normal.astype(np.float32), age, np.maximum(normal, 0)][at % 4]
        if self.style == "telemetry":
            pressure, share = (1013 + 8 * normal).round(1), (0.5 + np.tanh(normal / 2) / 2).astype(np.float32)
            sent, level = np.exp(12 + 2 * normal).astype(np.int64), np.rint(2 * normal).astype(np.int16)
            return [pressure, share, sent, normal**3, level, normal][at % 6]
        return normal

    def parquet(self) -> str:
        """Returns the path of a folder of such rows, which is written on first use."""
        path = FOLDER / "-".join(f"{name}{value}" for name, value in vars(self).items())
        if not (path / "_SUCCESS").exists():
            path.mkdir(parents=True, exist_ok=True)
            files = max(2, self.rows * (self.numbers + self.strings) // _CELLS_PER_FILE)
            for file in range(files):
                part = replace(self, rows=self.rows // files, seed=self.seed * 1000 + file)
                pq.write_table(part.table(), path / f"part-{file:03}.parquet")
            (path / "_SUCCESS").touch()
        return str(path)

    def csv(self) -> str:
        """Returns the path of the same rows as one CSV file."""
        path = Path(f"{self.parquet()}.csv")
        if not path.exists():
            unquoted = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(pq.read_table(self.parquet()), path.with_suffix(".part"), unquoted)
            path.with_suffix(".part").rename(path)
        return str(path)


#: The tables that speed is reported on. Each case chooses its own number of rows.
SHAPES = {
    "numbers": Shape(0, numbers=17, strings=3, classes=2),
    "half-text": Shape(0, numbers=10, strings=10, classes=3),
    "counts": Shape(0, numbers=12, strings=3, classes=2, style="counts"),
    "ledger": Shape(0, numbers=20, strings=5, classes=2, style="ledger"),
    # Nothing was tuned on this one.
    "telemetry": Shape(0, numbers=18, strings=4, classes=2, style="telemetry"),
}


def flights_files() -> tuple[str, str]:
    """Returns the paths of the flights job's training and test rows."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    paths = str(FOLDER / "flights-train.parquet"), str(FOLDER / "flights-test.parquet")
    for table, path in zip(flights().split(), paths, strict=True):
        pq.write_table(table, path)
    return paths
