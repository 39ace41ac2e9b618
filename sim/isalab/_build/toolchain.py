"""Compiles and links guest programs, with the runtime."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from isalab._base import cache
from isalab._base.architectures import Architecture, Workarounds
from isalab._base.errors import IsalabError
from isalab._base.library import WORKLOADS
from isalab._build import compilers, constructs
from isalab._build.compilers import CompileError
from isalab._ext.encoding import Extensions
from isalab._workloads.project import Project

RUNTIME = WORKLOADS / "runtime"
_OWN_C = ("-ffreestanding", "-std=gnu11", "-Wall", "-Wextra", "-Wno-unused-function")
_NO_PASSES = ("-Xclang", "-disable-llvm-passes")
# What `-g` adds, and what would pass for a use of a value.
_DEBUG_RECORD = re.compile(r"^ +#dbg_.*\n", re.M)


@contextmanager
def _scratch(files: Mapping[str, bytes]) -> Iterator[Path]:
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

    @property
    def is_c(self) -> bool:
        return self.source.lower().endswith(".c")

    def _run(self, *more: str | Path, note: str = "", ir: str | None = None) -> tuple[str, str]:
        """`ir` takes the place of its source."""
        architecture = self.extensions.architecture
        compiler = compilers.compiler(architecture)
        headers = (part for path in (RUNTIME / "include", *compiler.headers) for part in ("-isystem", path))
        given: list[str | Path] = ["-x", "c" if self.is_c else "assembler-with-cpp", f"./{self.source}"]
        if ir is not None:
            (self.scratch / "unit.ll").write_bytes(ir.encode())
            given = ["-w", "-Qunused-arguments", "-x", "ir", self.scratch / "unit.ll"]
        arguments = [*compiler.flags, f"-{architecture.optimisation}", *headers, *self.flags, *given, *more]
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
        warnings = self._run(*more, "-c", "-o", to)[1]
        if retry := workarounds.retry(to.read_bytes(), self.extensions.encodings.values()):
            self._run(*more, "-c", "-o", to, *retry.flags, note=f" ({retry.warning})")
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
        self._run(*flags, *_NO_PASSES, "-c", "-o", to, note=", with instructions matched,", ir=ir)
        if workarounds.retry(to.read_bytes(), self.extensions.encodings.values()):
            raise CompileError(f"{self.what}, with instructions matched, meets a fault of the compiler")
        return to.read_bytes()


def _line_flags(architecture: Architecture, *folders: Path) -> list[str]:
    prefixes = (f"-fdebug-prefix-map={folder.resolve()}=." for folder in folders)
    return [*compilers.compiler(architecture).line_flags, *prefixes]


def compile_text(
    name: str, text: str, extensions: Extensions, lines: bool = False, macros: Sequence[str] = ()
) -> bytes:
    """Our own code, which includes no header that can change. It must give no warning. `lines` adds DWARF."""
    architecture, is_c = extensions.architecture, name.endswith(".c")
    compiler = compilers.compiler(architecture)
    flags = [*(*_OWN_C, *compiler.own_flags) * is_c, *(f"-D{macro}" for macro in macros)]

    def make() -> bytes:
        with _scratch({name: text.encode()}) as folder:
            more = _line_flags(architecture, folder) * lines + ["-g"] * (lines and not is_c)
            return Unit(name, folder, name, extensions, flags + more, folder).compile(text)[0]

    key = (name, text, compiler.version, compiler.flags, architecture.optimisation, flags, lines)
    return cache.cached("objects", key, make)


@contextmanager
def user_units(
    project: Project, headers: Mapping[str, str], extensions: Extensions, lines: bool = False
) -> Iterator[dict[str, Unit]]:
    """One for each of a user's files, by its object's name."""
    architecture, home = extensions.architecture, project.path.parent
    with _scratch({name: text.encode() for name, text in headers.items()}) as folder:
        flags = [*compilers.compiler(architecture).user_flags, *_workarounds(architecture).macros]
        flags += [*_line_flags(architecture, folder, home) * lines, "-I", str(folder), *project.flags]
        units = {}
        for index, path in enumerate(project.sources):
            source = os.path.relpath(path.parent.resolve() / path.name, home.resolve())
            (folder / str(index)).mkdir()
            units[f"{index}-{path.stem}"] = Unit(source, home, str(path), extensions, flags, folder / str(index))
        yield units


def compile_units(
    units: Mapping[str, Unit], architecture: Architecture, with_drafts: bool = False
) -> tuple[dict[str, bytes], str]:
    """Their objects, and the compiler's warnings."""
    is_gcc, objects, warnings = architecture.compiler == "gcc", {}, []
    sparing = constructs.sparing_flags("\n".join(unit.assembly() for unit in units.values() if is_gcc))
    for name, unit in units.items():
        text = unit.preprocessed if unit.is_c and not is_gcc else ""
        constructs.check_attributes(text, architecture.workarounds, unit.what)
        objects[name], said = unit.compile(text, unit.draft_flags if text and with_drafts else sparing)
        if "address_space" in text:
            constructs.check_copies(unit.assembly("-emit-llvm"), objects[name], unit.what)
        warnings.append(said)
    return objects, "\n".join(filter(None, warnings))


def compile_project(
    project: Project, headers: Mapping[str, str], extensions: Extensions, lines: bool = False
) -> tuple[dict[str, bytes], str]:
    with user_units(project, headers, extensions, lines) as units:
        return compile_units(units, extensions.architecture)


def _memory_symbols(architecture: Architecture) -> list[str]:
    if (memories := architecture.memories) is None:
        return []
    symbols = {"ram_start": memories.ram_start, "ram_end": memories.ram_start + memories.ram - 1}
    symbols |= {"uart_status": memories.uarts[0][0], "uart_data": memories.uarts[0][1]}
    return [f"--defsym=__{name}={value}" for name, value in symbols.items()]


def _runtime(architecture: Architecture) -> dict[str, bytes]:
    """The start-up code, and what the compiler has no library of its own for. They are always clang's."""
    compiler = compilers.compiler(architecture)
    macros = ["WITH_LIBGCC"] * bool(compiler.libgcc) + ["WITH_LIBC"] * bool(compiler.libc)
    plain = Extensions.of([], replace(architecture, compiler="clang", optimisation="O2"))
    sources = (*sorted((RUNTIME / architecture.family).glob("*.[cS]")), RUNTIME / "library.c")
    return {f"runtime-{path.stem}": compile_text(path.name, path.read_text(), plain, macros=macros) for path in sources}


def link(objects: Mapping[str, bytes], architecture: Architecture, what: str, flags: Sequence[str] = ()) -> bytes:
    """With the runtime, of which only what is called stays."""
    files = {f"{name}.o": data for name, data in {**objects, **_runtime(architecture)}.items()}
    compiler = compilers.compiler(architecture)

    def options(*names: str) -> list[str]:
        return [compiler.linker_prefix + name for name in names]

    first = options("--gc-sections", "-z", f"max-page-size={architecture.page}", *flags, *_memory_symbols(architecture))
    archives = filter(None, (compiler.libgcc, *compiler.libc))
    inputs: list[str | Path] = [*files, *options("--start-group"), *archives, *options("--end-group")]
    with _scratch(files) as folder:
        compiler.linker.run(
            [*first, "-T", RUNTIME / architecture.family / "link.ld", *inputs, "-o", "program"], folder, what
        )
        return (folder / "program").read_bytes()
