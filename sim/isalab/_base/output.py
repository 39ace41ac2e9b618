"""Writes files whole or not at all, so that a full disk or an interruption does not destroy what was there."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from isalab._base.errors import SetupError


def make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(f"{path}: cannot be made a folder: {error.strerror}") from None


def _encoded(data: bytes | str) -> bytes:
    return data.encode(errors="backslashreplace") if isinstance(data, str) else data


def sha256(data: bytes | str) -> str:
    """Of the file that `write` would make."""
    return hashlib.sha256(_encoded(data)).hexdigest()


def _unwritable(path: Path, error: OSError) -> SetupError:
    return SetupError(f"{path}: cannot be written: {error.strerror}")


@dataclass(frozen=True)
class Staged:
    """A file that is written, and has yet to take its name."""

    partial: Path
    path: Path

    def put(self) -> None:
        try:
            self.partial.replace(self.path)
        except OSError as error:
            raise _unwritable(self.path, error) from error


@contextlib.contextmanager
def staged(path: Path, data: bytes | str, blame: Path | None = None) -> Iterator[Staged]:
    """Unless it is put in its place, it is gone afterwards. An error names `blame`, and is caused by the system's."""
    # A process's number would not do: the machines of a cluster may share the folder.
    partial = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        try:
            partial.write_bytes(_encoded(data))
        except OSError as error:
            raise _unwritable(blame or path, error) from error
        yield Staged(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write(path: Path, data: bytes | str) -> None:
    with staged(path, data) as file:
        file.put()
