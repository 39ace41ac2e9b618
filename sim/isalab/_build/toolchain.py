"""Compiles guest code."""

import functools
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from isalab._base import cache
from isalab._base.architectures import Architecture, Workarounds
from isalab._base.errors import IsalabError
from isalab._base.library import LANGUAGES
from isalab._build import compilers, constructs
from isalab._build.compilers import CompileError
from isalab._ext.encoding import Extensions
from isalab._workloads.project import Project

_OWN_C = ("-ffreestanding", "-std=gnu11", "-Wall", "-Wextra", "-Wno-unused-function")
_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
# What `-g` adds, and what would pass for a use of a value.
_DEBUG_RECORD = re.compile(r"^ +#dbg_.*\n", re.M)
_DIRECTIVE = re.compile(r"^[ \t]*#", re.M)
# Not every assembler takes one after an instruction.
_REMARK = re.compile(r" /\* \w+ \*/$", re.M)


@contextmanager
def scratch(files: Mapping[str, bytes]) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="isalab-") as name:
            for file, data in files.items():
                Path(name, file).write_bytes(data)
            yield Path(name)
    except OSError as error:
        raise IsalabError(f"cannot build in the temporary folder: {error.strerror}") from None


def _workarounds(architecture: Architecture) -> Workarounds:
    return architecture.workarounds if architecture.compiler == "clang" else Workarounds()


@dataclass(frozen=True)
class Unit:
    """`source` counts from `folder`, so that `__FILE__` has no path of this machine. `what` names it in messages."""

    source: str
    folder: Path
    what: str
    extensions: Extensions
    flags: Sequence[str]
    scratch: Path
    """For what is made of it. The folder above a user's unit has our headers."""
    has_library: bool = False
    """Whether it has the headers of a whole C library."""
    is_plain: bool = False
    """Whether it is assembly that needs no preprocessor, which spares two processes."""

    @property
    def language(self) -> str:
        return "assembler" if self.is_plain else LANGUAGES[Path(self.source).suffix.lower()]

    @property
    def is_c(self) -> bool:
        """Or C++."""
        return self.language in ("c", "c++")

    def _run(self, *more: str | Path, note: str = "", ir: str | None = None) -> tuple[str, str]:
        """`ir` takes the place of its source."""
        architecture = self.extensions.architecture
        compiler = compilers.compiler(architecture)
        headers = [*compiler.library_headers] if self.has_library else [*compiler.headers]
        headers[:0] = (*compilers.CXX_FLAGS, *compiler.cxx_headers) if self.language == "c++" else ()
        # A manifest has one list of flags for both languages.
        flags = [own for own in self.flags if not own.startswith("-std=") or ("++" in own) == (self.language == "c++")]
        given: list[str | Path] = ["-x", self.language, f"./{self.source}"]
        if ir is not None:
            (self.scratch / "unit.ll").write_bytes(ir.encode())
            given = ["-w", "-Qunused-arguments", "-x", "ir", self.scratch / "unit.ll"]
        arguments = [*compiler.flags, f"-{architecture.optimisation}", *headers, *flags, *given, *more]
        return compiler.tool.run(arguments, self.folder, self.what + note)

    @functools.cached_property
    def preprocessed(self) -> str:
        return self._run("-E")[0]

    def assembly(self, *more: str) -> str:
        return self._run(*more, "-S", "-o", "-")[0] if self.is_c else self.preprocessed

    def compile(self, preprocessed: str, more: Sequence[str] = ()) -> tuple[bytes, str]:
        """The object, and any warnings."""
        workarounds = _workarounds(self.extensions.architecture) if self.is_c else Workarounds()
        more, to = [*more, *workarounds.flags(preprocessed)], self.scratch / "unit.o"

        def make(*flags: str | Path, note: str = "") -> str:
            warnings = self._run(*flags, "-c", "-o", to, note=note)[1]
            if workarounds.needs_mending(to.read_bytes()):
                ir = workarounds.mended(self._run(*flags, "-S", "-emit-llvm", "-o", "-")[0])
                self._run(*flags, *_NO_PASSES, "-c", "-o", to, note=note, ir=ir)
                if workarounds.needs_mending(to.read_bytes()):
                    raise CompileError(f"{self.what} meets a fault of clang's; try --set toolchain.compiler=gcc")
            return warnings

        warnings = make(*more)
        if retry := workarounds.retry(to.read_bytes(), self.extensions.encodings.values()):
            make(*more, *retry.flags, note=f" ({retry.warning})")
            warnings = f"{warnings}\n{self.what}: {retry.warning}".strip()
        return to.read_bytes(), warnings

    @property
    def draft_flags(self) -> list[str]:
        """With these, clang writes its IR out near the end of optimising. That is much quicker than `ir`."""
        return ["-mllvm", "-print-after=cg-profile", "-mllvm", f"-ir-dump-directory={self.scratch / 'draft'}"]

    def draft(self) -> str | None:
        """It may lack lines. None if it was compiled without `draft_flags`, or not optimised."""
        texts = (path.read_text("utf-8", "replace") for path in self.scratch.glob("draft/*.ll"))
        return next((_DEBUG_RECORD.sub("", text) for text in texts), None)

    def ir(self, is_optimised: bool = True) -> str:
        """Clang's, with names for its values and with lines."""
        lines = [*_line_flags(self.extensions.architecture, self.scratch.parent, self.folder), "-gline-tables-only"]
        return self.assembly(*lines, "-fno-discard-value-names", "-emit-llvm", *_NO_PASSES * (not is_optimised))

    def optimised(self, ir: str, helpers: str | None = None) -> str:
        """`helpers` is C of ours, which defines functions that the IR declares."""
        linking: list[str | Path] = []
        if helpers:
            (self.scratch / "helpers.c").write_text(helpers)
            own = replace(self, source="helpers.c", folder=self.scratch, flags=[f for f in self.flags if f[:2] == "-m"])
            own._run("-ffreestanding", "-c", "-emit-llvm", "-o", "helpers.bc")
            linking = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", self.scratch / "helpers.bc"]
        return self._run(*linking, "-fno-discard-value-names", "-S", "-emit-llvm", "-o", "-", ir=ir)[0]

    def compile_ir(self, ir: str) -> bytes:
        """As it stands, so that what is not rewritten gets the code that it gets from C."""
        workarounds, to = _workarounds(self.extensions.architecture), self.scratch / "unit.o"
        flags = workarounds.flags(self.preprocessed + '"cc"' * ("~{cc}" in ir))
        self._run(*flags, *_NO_PASSES, "-c", "-o", to, note=", with instructions matched,", ir=workarounds.mended(ir))
        compiled = to.read_bytes()
        if workarounds.needs_mending(compiled) or workarounds.retry(compiled, self.extensions.encodings.values()):
            raise CompileError(f"{self.what}, with instructions matched, meets a fault of the compiler")
        return compiled


def _line_flags(architecture: Architecture, *folders: Path) -> list[str]:
    prefixes = (f"-fdebug-prefix-map={folder.resolve()}=." for folder in folders)
    return [*compilers.compiler(architecture).line_flags, *prefixes]


def compile_text(
    name: str,
    text: str,
    extensions: Extensions,
    lines: bool = False,
    macros: Sequence[str] = (),
    is_edited: bool = False,
) -> bytes:
    """Our own code, which includes no header that can change. `lines` adds DWARF. It must give no warning, unless it
    `is_edited`; it then has a C library too."""
    architecture, is_c = extensions.architecture, not name.lower().endswith(".s")
    compiler = compilers.compiler(architecture)
    flags = [*(*_OWN_C, *compiler.own_flags) * is_c, *(f"-D{macro}" for macro in macros), *["-w"] * is_edited]

    def make() -> bytes:
        is_plain = not (is_c or is_edited or macros or _DIRECTIVE.search(text))
        with scratch({name: (_REMARK.sub("", text) if is_plain else text).encode()}) as folder:
            more = _line_flags(architecture, folder) * lines + ["-g"] * (lines and not is_c)
            more += compiler.plain_flags * is_plain
            return Unit(name, folder, name, extensions, flags + more, folder, is_edited, is_plain).compile(text)[0]

    key = (name, text, compiler.version, compiler.flags, architecture.optimisation, flags, lines)
    return cache.cached("objects", key, make)


@contextmanager
def user_units(
    project: Project, headers: Mapping[str, str], extensions: Extensions, lines: bool = False
) -> Iterator[dict[str, Unit]]:
    """One for each of a user's files, by its object's name."""
    architecture, home = extensions.architecture, project.path.parent
    with scratch({name: text.encode() for name, text in headers.items()}) as folder:
        flags = [*compilers.compiler(architecture).user_flags, *_workarounds(architecture).macros]
        flags += [*_line_flags(architecture, folder, home) * lines, "-I", str(folder), *project.flags]
        units = {}
        for index, path in enumerate(project.sources):
            source = project.name_of(path)
            (folder / str(index)).mkdir()
            units[f"{index}-{path.stem}"] = Unit(source, home, str(path), extensions, flags, folder / str(index), True)
        yield units


@contextmanager
def _advising_gcc(unit: Unit) -> Iterator[None]:
    """Where clang fails, GCC is tried if it is there."""
    try:
        yield
    except IsalabError as error:
        architecture, setting = unit.extensions.architecture, "toolchain.compiler=gcc"
        if architecture.compiler == "gcc" or setting in str(error):
            raise
        other = replace(architecture, compiler="gcc")
        clangs = {*compilers.compiler(architecture).user_flags, *architecture.workarounds.macros}
        try:
            compilers.compiler(other)
        except IsalabError:
            advice = f"If it is written for GCC, install {other.gcc.programs[0]} and try --set {setting}."
            raise type(error)(f"{error}\n{advice}") from None
        try:
            flags = [flag for flag in unit.flags if flag not in clangs]
            replace(unit, extensions=replace(unit.extensions, architecture=other), flags=flags).compile("")
        except IsalabError:
            raise error from None
        raise type(error)(f"{error}\nGCC compiles this file: try --set {setting}.") from None


class Compiled(NamedTuple):
    objects: dict[str, bytes]
    warnings: str
    faults: dict[str, str]
    """The functions whose code is wrong, and why."""

    def check(self, elf: bytes) -> bytes:
        """A library may well have such a function that the program never calls."""
        for cause in (cause for name, cause in self.faults.items() if f"\0{name}\0".encode() in elf):
            raise CompileError(f"{cause}, which clang gets wrong on this core; try --set toolchain.compiler=gcc")
        return elf


def compile_units(units: Mapping[str, Unit], architecture: Architecture, with_drafts: bool = False) -> Compiled:
    is_gcc = architecture.compiler == "gcc"
    sparing = constructs.sparing_flags("\n".join(unit.assembly() for unit in units.values() if is_gcc))

    def compiled(unit: Unit) -> tuple[bytes, str, dict[str, str]]:
        with _advising_gcc(unit):
            text = unit.preprocessed if unit.is_c and not is_gcc else ""
            constructs.check_attributes(text, architecture.workarounds, unit.what)
            data, said = unit.compile(text, unit.draft_flags if text and with_drafts else sparing)
            if "address_space" in text:
                constructs.check_copies(unit.assembly("-emit-llvm"), data, unit.what)
            faults = {}
            if text:
                ir = functools.partial(unit.assembly, "-emit-llvm")
                faults = architecture.workarounds.miscompiled(ir, architecture.name)
            return data, said, {name: f"{unit.what}: {name} has {what}" for name, what in faults.items()}

    results = cache.side_by_side(compiled, units.values())
    objects = {name: own[0] for name, own in zip(units, results, strict=True)}
    faults = {name: cause for own in results for name, cause in own[2].items()}
    return Compiled(objects, "\n".join(own[1] for own in results if own[1]), faults)


def compile_project(
    project: Project, headers: Mapping[str, str], extensions: Extensions, lines: bool = False
) -> tuple[dict[str, bytes], str]:
    with user_units(project, headers, extensions, lines) as units:
        compiled = compile_units(units, extensions.architecture)
    for data in compiled.objects.values():
        compiled.check(data)
    return compiled.objects, compiled.warnings
