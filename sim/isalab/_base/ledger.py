"""An output folder, with a record of what isalab wrote there. Any other file is the user's, and is never lost."""

import contextlib
import itertools
import json
import os
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from isalab._base import cache
from isalab._base.errors import SetupError
from isalab._base.output import Staged, make_folder, sha256, staged

_FORMAT = 1
_NAME = re.compile(r"(\w+/)?\w[\w.-]*")


def hash_of(path: Path) -> str | None:
    try:
        return sha256(path.read_bytes()) if path.is_file() else None
    except OSError:
        return None


def _text(record: Mapping[str, Any]) -> str:
    return json.dumps(record, indent=2, default=str) + "\n"


class Ledger:
    def __init__(self, folder: Path, warn: Callable[[str], None], record: str | None = None) -> None:
        """`record` names the record's file in the folder. Without it, the record is kept in the cache."""
        self.folder, self._warn = folder, warn
        self._path = folder / record if record else cache.folder() / "written" / cache.digest(str(folder.resolve()))
        self.facts: dict[str, Any] = {}
        self.files: dict[str, str] = {}
        """The hash that each had when it was written."""
        self._is_ours = record is None
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
            text = self._path.read_text("utf-8")
            facts = dict(json.loads(text))
            files = {name: sha for name, sha in facts["files"].items() if _NAME.fullmatch(name)}
            if (checksum := facts.pop("checksum", None)) is None:
                # Release 0.1 wrote no checksum, and did not list the table among the files.
                files["results.csv"], self._is_ours = facts["results"], text == _text(facts)
            self._is_ours |= checksum == sha256(_text(facts))
            self.facts, self.files = facts, files

    def check(self, *subfolders: str) -> None:
        """Fails now if it would fail to write later."""
        make_folder(self.folder)
        for folder in (self.folder, *(self.folder / name for name in subfolders)):
            if os.path.lexists(folder):
                with staged(folder / "trial", b"\n", blame=folder):
                    pass

    def is_intact(self, name: str) -> bool:
        return name in self.files and hash_of(self.folder / name) == self.files[name]

    def is_edited(self, name: str) -> bool:
        """Or was never isalab's."""
        return os.path.lexists(self.folder / name) and not self.is_intact(name)

    def set_aside(self, path: Path) -> None:
        names = (path.with_name(f"{path.stem}.kept-{number}{path.suffix}") for number in itertools.count(1))
        aside = next(name for name in names if not os.path.lexists(name))
        try:
            path.rename(aside)
        except OSError as error:
            raise SetupError(f"{path}: is not isalab's, and cannot be moved aside: {error.strerror}") from None
        self._warn(f"{path}: is not as isalab wrote it, so it is kept as {aside.name}")

    def update(
        self,
        files: Mapping[str, str | bytes],
        outdated: Collection[str] = (),
        facts: Mapping[str, Any] | None = None,
        strict: Collection[str] = (),
    ) -> None:
        """Writes `files`, and removes those `outdated` that nobody has edited.

        An edited file stays where it is if its new content is what was edited, unless it is `strict`. All that is new
        is on the disk before anything old goes, and all that is old goes before anything new takes its name.
        """
        hashes = {name: sha256(content) for name, content in files.items()}
        due = [name for name in files if hash_of(self.folder / name) != hashes[name]]
        theirs = [name for name in due if self.is_edited(name)]
        edited = [name for name in theirs if self.files.get(name) == hashes[name] and name not in strict]
        gone = [name for name in outdated if name not in files and not self.is_edited(name)]
        left = {name: sha for name, sha in self.files.items() if name not in gone}
        record = {"format": _FORMAT, **(facts or {}), "files": left | hashes}
        with contextlib.ExitStack() as stack:

            def stage(path: Path, content: str | bytes) -> Staged:
                make_folder(path.parent)
                return stack.enter_context(staged(path, content))

            new = [stage(self.folder / name, files[name]) for name in due if name not in edited]
            new.insert(0, stage(self._path, _text(record | {"checksum": sha256(_text(record))})))
            for name in (*gone, *(name for name in due if name not in theirs)):
                (self.folder / name).unlink(missing_ok=True)
            for name in (name for name in theirs if name not in edited):
                self.set_aside(self.folder / name)
            if not self._is_ours and os.path.lexists(self._path):
                self.set_aside(self._path)
            for file in new:
                file.put()
        self.facts, self.files, self._is_ours = record, left | hashes, True
        for name in edited:
            self._warn(f"{self.folder / name}: was edited, and its figures still hold, so it is left as it is")
