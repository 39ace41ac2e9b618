"""Shares the plots out among processes, since matplotlib holds the interpreter's lock.

Unlike `multiprocessing`, this asks nothing of the caller's main module, so it also works from a plain script.
"""

import contextlib
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

from isalab._report.layout import Layout
from isalab._study.views import PlotView

# A process takes about as long to start as three files take to draw, and has a copy of all rows.
_LEAST_FILES_IN_A_PROCESS = 9
_MAX_PROCESSES = 4
_MAX_ROWS = 5000
_READY = b"ready\n"


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    files: dict[str, bytes]
    """By format."""


@dataclass(frozen=True)
class _Work:
    layout: Layout
    views: Sequence[PlotView]
    formats: Sequence[str]

    def start(self) -> Callable[[int], Drawing | None]:
        from isalab._report import plots

        return lambda number: plots.draw(self.layout, self.views[number], self.formats)


def _send(message: object, to: IO[bytes]) -> None:
    pickle.dump(message, to)
    to.flush()


def _serve() -> None:
    draw = pickle.load(sys.stdin.buffer).start()
    sys.stdout.buffer.write(_READY)
    sys.stdout.buffer.flush()
    while True:
        _send(draw(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)


def _take_all(left: list[int], draw: Callable[[int], Drawing | None], done: dict[int, Drawing | None]) -> None:
    """From the end, where the default plots have their slowest."""
    while True:
        try:
            number = left.pop()
        except IndexError:
            return
        done[number] = draw(number)


def _feed(process: "subprocess.Popen[bytes]", work: bytes, left: list[int], done: dict[int, Drawing | None]) -> None:
    """Gives a process one view after another, until none is left or it fails."""
    requests, answers = process.stdin, process.stdout
    assert requests and answers

    def draw(number: int) -> Drawing | None:
        _send(number, requests)
        drawing: Drawing | None = pickle.load(answers)
        return drawing

    with contextlib.suppress(Exception), process:
        requests.write(work)
        requests.flush()
        if answers.readline() == _READY:
            _take_all(left, draw, done)
        process.kill()


def draw_all(layout: Layout, views: Sequence[PlotView], formats: Sequence[str], jobs: int) -> list[Drawing | None]:
    """One for each view: None if it selects no point. A view whose process fails is drawn here."""
    if not views or not formats:
        return []
    count = min(jobs, _MAX_PROCESSES, len(views) * len(formats) // _LEAST_FILES_IN_A_PROCESS)
    count = count if len(layout.results.rows) <= _MAX_ROWS else 1
    work, left = _Work(layout, views, formats), list(range(len(views)))
    done: dict[int, Drawing | None] = {}
    command = [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve()"]
    with contextlib.ExitStack() as stack:
        feeders = []
        with contextlib.suppress(OSError):
            for _ in range(count - 1):
                process = subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
                )
                stack.callback(process.kill)
                feeders.append(threading.Thread(target=_feed, args=(process, pickle.dumps(work), left, done)))
                feeders[-1].start()
        draw = work.start()
        _take_all(left, draw, done)
        for feeder in feeders:
            feeder.join()
    return [done[number] if number in done else draw(number) for number in range(len(views))]
