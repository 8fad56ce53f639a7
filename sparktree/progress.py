"""Progress bars, for a person at a terminal or in a notebook. Elsewhere, or without tqdm, there are none."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

#: Takes how much is done, and of how much, where that is known.
Show = Callable[[int, int | None], None]

#: Quicker work is over before a bar would help.
_DELAY_SECONDS = 1.0


@contextmanager
def progress(title: str, unit: str) -> Iterator[Show]:
    """Shows a progress bar until the block ends, and gives the function that moves it."""
    if not shows_bars():
        yield lambda done, total: None
        return
    from tqdm import tqdm

    with tqdm(desc=title, unit=f" {unit}", leave=False, delay=_DELAY_SECONDS, miniters=0) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def shows_bars() -> bool:
    """Tells whether anyone would see a bar, and so whether progress is worth measuring."""
    is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return is_watched and find_spec("tqdm") is not None
