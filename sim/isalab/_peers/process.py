"""Finds a peer, and runs it with a time limit in a folder of its own."""

import contextlib
import functools
import hashlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from isalab._base.errors import InputError, RunError
from isalab._engine import Stop

SECONDS_VARIABLE = "ISALAB_PEER_SECONDS"
_POLL_SECONDS = 0.05
_MAX_LOG_BYTES = 64 << 20


@dataclass(frozen=True)
class Peer:
    name: str
    variable: str
    usual_file: str
    slowest_rate: int
    """Instructions a second, below which it is taken to hang."""

    @property
    def binary(self) -> Path:
        if not (given := os.environ.get(self.variable)):
            raise InputError(f"{self.name} is not set up: set {self.variable} to the path of its `{self.usual_file}`")
        path = Path(shutil.which(given) or given).expanduser().absolute()
        if not (path.is_file() and os.access(path, os.X_OK)):
            raise InputError(f"{self.variable}: {path} is no program; it must be {self.name}'s `{self.usual_file}`")
        return path

    @property
    def digest(self) -> str:
        status = (path := self.binary).stat()
        return _digest(path, status.st_size, status.st_mtime_ns)

    def seconds(self, instructions: int) -> float:
        return time_limit(60 + instructions / self.slowest_rate)


def time_limit(usual: float) -> float:
    """In seconds."""
    given = os.environ.get(SECONDS_VARIABLE)
    with contextlib.suppress(ValueError):
        if 0 < (seconds := float(given or usual)) < float("inf"):
            return seconds
    raise InputError(f"{SECONDS_VARIABLE}: must be a number of seconds, not '{given}'")


@functools.cache
def _digest(path: Path, *_: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Visit:
    """The runs of a peer for one result."""

    peer: str
    label: str
    folder: Path
    seconds: float
    stop: Stop

    def error(self, what: str) -> RunError:
        return RunError(f"{self.label}: {self.peer} {what}; its log is {self.folder / 'log.txt'}")

    def wrong(self, error: RunError) -> RunError:
        """For what the check of the peer's answer has raised."""
        return self.error(f"ran it, with this result: {str(error).removeprefix(f'{self.label}: ')}")

    def read(self, name: str) -> str:
        try:
            with (self.folder / name).open(encoding="utf-8", errors="replace", newline="") as file:
                return file.read(_MAX_LOG_BYTES)
        except OSError:
            raise self.error(f"wrote no {name}") from None

    def run(
        self,
        binary: Path,
        arguments: Sequence[str],
        environment: Mapping[str, str],
        stdout: str = "log.txt",
        has_children: bool = False,
    ) -> tuple[int, str]:
        """Its exit status, and its log. One that `has_children` gets a process group, so that they end with it."""
        deadline, command = time.monotonic() + self.seconds, [str(binary), *arguments]
        (self.folder / "log.txt").write_text(" ".join(command) + "\n")
        with (self.folder / "log.txt").open("a") as log, (self.folder / stdout).open("a") as output:
            try:
                child = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=log,
                    process_group=0 if has_children else None,
                )
            except OSError as error:
                raise self.error(f"cannot be started: {error.strerror}") from None
        try:
            while child.poll() is None:
                if self.stop.requested():
                    raise KeyboardInterrupt
                if time.monotonic() > deadline:
                    raise self.error(f"did not finish in {self.seconds:.0f} s ({SECONDS_VARIABLE} sets the limit)")
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(_POLL_SECONDS)
        finally:
            if has_children and child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
            child.kill()
            child.wait()
        text = self.read("log.txt")
        if child.returncode < 0:
            said = next((line for line in text.split("\n") if "panic:" in line or "fatal:" in line), "")
            raise self.error(f"crashed with {signal.Signals(-child.returncode).name}{f' ({said:.200})' * bool(said)}")
        return child.returncode, text


@contextlib.contextmanager
def visit(peer: str, label: str, files: Mapping[str, bytes], seconds: float, stop: Stop) -> Iterator[Visit]:
    """The folder stays only if something goes wrong."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=f"isalab-{peer.split()[-1].lower()}-"))
        for name, data in files.items():
            (folder / name).write_bytes(data)
    except OSError as error:
        raise RunError(f"cannot write to the temporary folder: {error.strerror}") from None
    try:
        yield Visit(peer, label, folder, seconds, stop)
    except KeyboardInterrupt:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    shutil.rmtree(folder, ignore_errors=True)
