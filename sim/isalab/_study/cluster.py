"""A Dask cluster as a sweep's workers. Dask itself gives the tasks of a worker that is lost to another."""

import asyncio
import contextlib
import functools
import logging
import os
import time
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar

from isalab import __version__
from isalab._base import cache
from isalab._base.errors import SetupError
from isalab._build.version import own_digest
from isalab._engine import Stop
from isalab._study.tasks import Failure
from isalab._study.workers import Task, Threads

T = TypeVar("T")

_SECONDS_TO_CONNECT = 10
_SECONDS_TO_STOP = 0.4
_SECONDS_BETWEEN_COUNTS = 2
# Enough to tell a cluster that scales with its load that there is work.
_LEAST_CAPACITY = 4

_running: dict[Stop, str] = {}
"""On a worker: the sweep that each running task belongs to."""


def _on_worker(task: Task[T], sweep: str, digest: str, no_cache: bool) -> T | Failure:
    if digest != own_digest():
        cause = f"a worker has another build of isalab ({__version__}, {own_digest():.12}) than this one ({digest:.12})"
        raise SetupError(f"{cause}; install the same wheel everywhere, and restart the workers")
    stop = Stop()
    _running[stop] = sweep
    try:
        with cache.empty() if no_cache else contextlib.nullcontext():
            return task(stop)
    except KeyboardInterrupt:
        # Dask would end the worker.
        return Failure("failed", "its worker was interrupted")
    finally:
        del _running[stop]


def _stop_tasks(sweep: str) -> None:
    for stop, owner in list(_running.items()):
        if owner == sweep:
            stop.request()


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when its client is closed while it tries to reach a scheduler that has gone."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


class Cluster(Threads):
    """The threads are left with what needs the user's files."""

    def __init__(self, address: str, jobs: int, no_cache: bool, say: Callable[[str], None]) -> None:
        super().__init__(jobs)
        self._address, self._no_cache, self._say = address, no_cache, say
        self._sweep = os.urandom(8).hex()
        self._futures: set[Any] = set()
        self._threads_there: int | None = None
        self._counted = -float("inf")
        try:
            import distributed
        except ImportError:
            raise SetupError("a scheduler needs Dask: install isalab with its extra `cluster`") from None
        self._dask: Any = distributed
        logging.getLogger("distributed.client").addFilter(_is_news)

    @functools.cached_property
    def _client(self) -> Any:
        """Connected at the first task, so a sweep whose results are all stored needs no cluster."""
        try:
            return self._dask.Client(self._address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise SetupError(f"{self._address}: no Dask scheduler can be reached: {error}") from None

    def _lost(self, error: BaseException) -> SetupError:
        cause = f"{type(error).__name__}: {error}".partition("\n")[0]
        advice = "the scheduler and every worker must be up, and have isalab"
        return SetupError(f"{self._address}: the cluster failed ({cause}); {advice}")

    @property
    def capacity(self) -> int:
        if time.monotonic() - self._counted > _SECONDS_BETWEEN_COUNTS:
            client = self._client
            try:
                count = sum(client.nthreads().values())
            except Exception as error:
                raise self._lost(error) from None
            if count == 0 and self._threads_there != 0:
                self._say(f"Waiting for workers at {self._address}")
            self._threads_there, self._counted = count, time.monotonic()
        return max(_LEAST_CAPACITY, self._threads_there or 0)

    def submit(self, task: Task[T], then: Callable[[T | Failure], None], local: bool = False) -> None:
        if local:
            super().submit(task, then)
            return
        client, whole = self._client, functools.partial(_on_worker, task, self._sweep, own_digest(), self._no_cache)
        try:
            future = client.submit(whole, key=f"isalab-{os.urandom(16).hex()}")
        except Exception as error:
            raise self._lost(error) from None
        self.busy += 1
        self._futures.add(future)
        future.add_done_callback(lambda _: self._sequels.put(lambda: then(self._result(future))))

    def _result(self, future: Any) -> Any:
        try:
            return future.result()
        except self._dask.KilledWorker:
            return Failure("failed", "every worker that took it on died")
        except SetupError:
            raise
        except (Exception, self._dask.client.FutureCancelledError) as error:
            raise self._lost(error) from None
        finally:
            self._futures.discard(future)

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if client := vars(self).get("_client"):
            for future in self._futures:
                future.release()
            if self.busy:
                with contextlib.suppress(Exception):
                    client.run(_stop_tasks, self._sweep, callback_timeout=_SECONDS_TO_STOP)
            with contextlib.suppress(Exception):
                client.close(timeout=_SECONDS_TO_STOP)
        super().__exit__(kind, error, traceback)
