"""The values on a study's axes. One that names files is what they hold; its label is only for people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isalab._base import cache
from isalab._base.files import MAX_FILE_BYTES, read_bytes
from isalab._base.library import CORES, INSTRUCTIONS, is_path
from isalab._cores.core import Core
from isalab._ext.definition import name_of, read_all
from isalab._study.results import NO_EXTENSION


@dataclass(frozen=True)
class File:
    name: str
    written: str
    """As the study refers to it."""
    path: Path


@dataclass(frozen=True, eq=False)
class Choice:
    """One value of one key."""

    label: str
    value: Any
    """A `Core`, a list of `Definition`, a `Setting`, or a workload parameter as it is written."""
    files: tuple[File, ...] = ()
    content: str = ""
    """The hash of what its files hold, with all that they extend or require."""

    @property
    def identity(self) -> tuple[str, str]:
        """Choices that share it give the same results."""
        return self.label, self.content

    @property
    def written(self) -> str:
        return "+".join(file.written for file in self.files) or self.label

    @staticmethod
    def of_core(reference: str, folder: Path) -> "Choice":
        core = Core.read(reference, folder)
        file = File(core.name, reference if is_path(reference) else core.name, CORES.find(reference, folder).resolve())
        return Choice(core.name, core, (file,), core.content)

    @staticmethod
    def of_instructions(references: Sequence[str], folder: Path) -> "Choice":
        definitions, files = read_all(references, folder), []
        for reference in references:
            name = name_of(path := INSTRUCTIONS.find(reference, folder))
            written = reference if is_path(reference) else name
            files.append(File(written if name.lower() == NO_EXTENSION else name, written, path.resolve()))
        content = cache.digest([(definition.name, definition.document.text) for definition in definitions])
        return Choice("+".join(file.name for file in files) or NO_EXTENSION, definitions, tuple(files), content)

    @staticmethod
    def of_curve_file(written: str, path: Path) -> "Choice":
        content = cache.digest(read_bytes(path, MAX_FILE_BYTES))
        return Choice(written, written, (File(written, written, path.resolve()),), content)


def told_apart(choices: Sequence[Choice]) -> list[Choice]:
    """Where two files have one name, the labels have their paths instead."""
    by_name: dict[str, dict[Path, str]] = {}
    for file in (file for choice in choices for file in choice.files):
        by_name.setdefault(file.name, {}).setdefault(file.path, file.written)

    def label(file: File) -> str:
        rivals: Mapping[Path, str] = by_name[file.name]
        return rivals[file.path] if len(rivals) > 1 else file.name

    return [replace(choice, label="+".join(map(label, choice.files)) or choice.label) for choice in choices]


def spelt_as_in(labels: Sequence[str], label: str) -> str | None:
    """Letter case counts only where it tells two labels apart."""
    return label if label in labels else next((known for known in labels if known.lower() == label.lower()), None)


def matching(wanted: Choice, choices: Sequence[Choice]) -> list[Choice]:
    """Those of the very same files, or else of files that hold the same."""
    if not wanted.content:
        label = spelt_as_in([choice.label for choice in choices if not choice.content], wanted.label)
        return [choice for choice in choices if choice.label == label]
    same, paths = [choice for choice in choices if choice.content == wanted.content], [f.path for f in wanted.files]
    return [choice for choice in same if [file.path for file in choice.files] == paths] or same
