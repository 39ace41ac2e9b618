"""Other processes, for work in Python, which threads cannot share."""

import contextlib
import gc
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from isalab._base import YOUNG_OBJECTS, cache


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(parent: int) -> None:
    """A worker leaves Ctrl-C to its parent, and ends if that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def pool(workers: int, scratch: Path) -> Any:
    """Its workers share this process's cache. What one leaves when it is ended lies in `scratch`."""
    from loky import ProcessPoolExecutor

    # A worker that has grown large is replaced, which is as it should be.
    warnings.filterwarnings("ignore", "A worker", module="loky")
    environment = {"TMPDIR": str(scratch), "ISALAB_CACHE": str(cache.folder())}
    return ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),), env=environment)


def _help(locks: Path, task: Callable[[], object]) -> None:
    gc.set_threshold(YOUNG_OBJECTS)
    with cache.shared_by(locks):
        task()


@contextlib.contextmanager
def helped_by(workers: int, tasks: Sequence[Callable[[], object]]) -> Iterator[list[Future[None]]]:
    """Other processes run the tasks meanwhile, for what they leave in the cache, and are ended with this."""
    with tempfile.TemporaryDirectory(prefix="isalab-") as scratch, cache.shared_by(locks := Path(scratch, "locks")):
        helpers = pool(workers, Path(scratch))
        try:
            yield [helpers.submit(_help, locks, task) for task in tasks]
        finally:
            helpers.shutdown(kill_workers=True)


def filling_the_cache(
    key: object, here: Callable[[], object], elsewhere: Callable[[], object], waits: bool = True
) -> None:
    """Runs both at once, for what they leave in the cache, and only once for each `key`. Unless it `waits`, the other
    is ended with the one here. Nothing is done where no processor is free. Whatever fails here is left to fail again
    for the caller, who needs the entries."""

    def both() -> bytes:
        with contextlib.suppress(OSError), helped_by(1, [elsewhere]) as (done,):
            here()
            if waits:
                done.exception()
        return b""

    if local_cores() > 1 and not cache.is_working():
        cache.cached("filled", key, both)
