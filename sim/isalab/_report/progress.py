"""How far a sweep or a search is: a bar on a terminal, and plain lines elsewhere."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

_SECONDS_BETWEEN_LINES = 5


class _Estimate:
    """Goes by the points since the first call, since those before it came from the store and took no time."""

    def __init__(self) -> None:
        self._start: tuple[float, int] | None = None

    def left(self, done: int, total: int) -> str:
        began, at_first = self._start = self._start or (time.monotonic(), done)
        if done in (at_first, total):
            return ""
        seconds = round((time.monotonic() - began) * (total - done) / (done - at_first))
        minutes = round(seconds / 60)
        amount = (
            f"{seconds} s"
            if seconds < 100
            else f"{minutes} min"
            if minutes < 100
            else f"{minutes // 60} h {minutes % 60} min"
        )
        return f"about {amount} left"


@contextlib.contextmanager
def progress(name: str, things: str = "points") -> Iterator[Callable[[int, int], None]]:
    estimate = _Estimate()
    if not sys.stderr.isatty():
        last = -float("inf")

        def line(done: int, total: int) -> None:
            nonlocal last
            left = estimate.left(done, total)
            if done == total or time.monotonic() - last > _SECONDS_BETWEEN_LINES:
                last = time.monotonic()
                print(f"{name}: {done} of {total} {things}{f', {left}' * bool(left)}", file=sys.stderr, flush=True)

        yield line
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    with Progress(
        *columns, TextColumn(things + "  {task.fields[left]}"), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(name, total=None, left="")
        yield lambda done, total: bar.update(task, completed=done, total=total, left=estimate.left(done, total))
