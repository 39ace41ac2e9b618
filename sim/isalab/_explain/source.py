"""From a program's addresses to its source. It is built once more for that, so that other runs need no DWARF."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from isalab._boundary import Frame
from isalab._build import programs
from isalab._build.machine import Machine
from isalab._cores.core import Core
from isalab._run.simulate import Executable
from isalab._run.target import Program, Target


@dataclass(frozen=True)
class Source:
    executable: Executable
    texts: dict[str, str] = field(default_factory=dict)
    templates: dict[str, str] = field(default_factory=dict)
    """Both by the file's name."""
    warnings: list[str] = field(default_factory=list)

    @staticmethod
    def of(program: Program, target: Target, unswept: Core) -> "Source":
        own = program.executable
        if isinstance(target, Path):
            return Source(own)
        machine, templates = Machine.of(unswept, own.extensions), dict[str, str]()
        if program.instance:
            texts, templates = programs.sources(program.instance, machine, program.values)
            elf = programs.link(texts, machine, own.label, lines=True)
        else:
            assert program.project
            names = (str(PurePosixPath(name)) for name in program.project.file.sources)
            texts = {
                name: path.read_text(errors="replace")
                for name, path in zip(names, program.project.sources, strict=True)
            }
            elf = programs.project(program.project, machine, lines=True)[0]
        described = Executable(own.label, elf, own.extensions)
        if described.segments() != own.segments():
            return Source(own, warnings=["the compiler makes other code when asked for lines, so there are none"])
        return Source(described, texts, templates)

    def frames(self, addresses: Collection[int]) -> dict[int, tuple[Frame, ...]]:
        def tidy(frame: Frame) -> Frame:
            return replace(frame, file=frame.file and str(PurePosixPath(frame.file)), line=frame.line or None)

        return {address: tuple(map(tidy, found)) for address, found in self.executable.frames(addresses).items()}

    def text(self, frame: Frame) -> str | None:
        lines = self.texts.get(frame.file or "", "").split("\n")
        return lines[frame.line - 1].strip() or None if frame.line and frame.line <= len(lines) else None
