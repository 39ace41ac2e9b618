"""Files that are costly to make and can always be made again, each named by the hash of what decides it."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from isalab._base.errors import SetupError
from isalab._base.library import from_home
from isalab._base.output import write

T = TypeVar("T")
U = TypeVar("U")

_locks: dict[Path, threading.Lock] = {}
_between_processes: list[IO[bytes]] = []
_thread = threading.local()
_temporary: list[Path] = []
_temporary_lock = threading.Lock()


@contextlib.contextmanager
def empty() -> Iterator[None]:
    """Within this, the cache starts empty, and afterwards it is gone. Threads that overlap in it share one."""
    with _temporary_lock:
        try:
            _temporary.append(_temporary[0] if _temporary else Path(tempfile.mkdtemp(prefix="isalab-")))
        except OSError as error:
            raise SetupError(f"no temporary folder can be made: {error.strerror}") from None
    try:
        yield
    finally:
        with _temporary_lock:
            path = _temporary.pop()
            if not _temporary:
                shutil.rmtree(path, ignore_errors=True)


def folder() -> Path:
    if temporary := _temporary[:1]:
        return temporary[0]
    if moved := os.environ.get("ISALAB_CACHE"):
        return from_home(moved).absolute()
    import platformdirs

    return platformdirs.user_cache_path("isalab")


def digest(*parts: object) -> str:
    """Parts are bytes, or plain data whose `repr` is the same in every process."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hasher.update(b"%d:" % len(data) + data)
    return hasher.hexdigest()


@contextlib.contextmanager
def working(turns: threading.Semaphore) -> Iterator[None]:
    """Takes one of `turns` for this thread, which gives it up while it waits for an entry that another is making."""
    with turns:
        _thread.turns = turns
        try:
            yield
        finally:
            del _thread.turns


def is_working() -> bool:
    return hasattr(_thread, "turns")


def side_by_side(make: Callable[[T], U], items: Iterable[T]) -> list[U]:
    """In threads, unless this one is `working`: its fellows then keep the processors busy."""
    if is_working():
        return list(map(make, items))
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(make, items))


@contextlib.contextmanager
def shared_by(locks: Path) -> Iterator[None]:
    """Of the processes that are within this with the same file, only one makes each entry."""
    with locks.open("ab") as file:
        _between_processes.append(file)
        try:
            yield
        finally:
            _between_processes.remove(file)


def _take(acquire: Callable[[bool], bool], turns: threading.Semaphore | None) -> None:
    """Gives up this thread's turn while it waits. `acquire` is told whether to block."""
    if not acquire(turns is None):
        assert turns is not None
        turns.release()
        acquire(True)
        turns.acquire()


@contextlib.contextmanager
def _alone_in_process(path: Path, turns: threading.Semaphore | None) -> Iterator[None]:
    lock = _locks.setdefault(path, threading.Lock())
    _take(lock.acquire, turns)
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _alone_among_processes(path: Path, turns: threading.Semaphore | None) -> Iterator[None]:
    """Each entry has one byte of the file. Where a lock is refused, both make the entry, which is only slower."""
    files = _between_processes[:1]

    def lock(operation: int) -> bool:
        try:
            for file in files:
                fcntl.lockf(file, operation, 1, int(path.name[:12], 16))
        except (OSError, ValueError):
            return not operation & fcntl.LOCK_NB
        return True

    _take(lambda blocks: lock(fcntl.LOCK_EX if blocks else fcntl.LOCK_EX | fcntl.LOCK_NB), turns)
    try:
        yield
    finally:
        lock(fcntl.LOCK_UN)


def _stored(path: Path) -> bytes | None:
    """Each entry starts with its content's hash, so that a damaged one is made again, not used."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    return stored[32:] if stored[:32] == hashlib.sha256(stored[32:]).digest() else None


def cached(kind: str, key: object, make: Callable[[], bytes], gives_way: bool = True) -> bytes:
    """A thread that may hold a lock must not give way: all those that then have a turn could be waiting for it."""
    path, turns = folder() / kind / digest(key)[:32], getattr(_thread, "turns", None) if gives_way else None
    with _alone_in_process(path, turns), _alone_among_processes(path, turns):
        if (data := _stored(path)) is not None:
            return data
        data = make()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, hashlib.sha256(data).digest() + data)
        except (OSError, SetupError) as error:
            cause = cast(OSError, error.__cause__ or error).strerror
            raise SetupError(f"{folder()}: the cache cannot be written: {cause}; ISALAB_CACHE moves it") from None
        return data


def cached_data(kind: str, key: object, make: Callable[[], T], gives_way: bool = True) -> T:
    """For what JSON can hold."""
    data: Any = json.loads(cached(kind, key, lambda: json.dumps(make()).encode(), gives_way))
    return cast(T, data)
