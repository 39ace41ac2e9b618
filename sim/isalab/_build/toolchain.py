"""Compiles and links guest programs, with the runtime."""

import os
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
from isalab._ext.encoding import Extensions
from isalab._workloads.project import Project

RUNTIME = WORKLOADS / "runtime"
_OWN_C = ("-ffreestanding", "-std=gnu11", "-Wall", "-Wextra", "-Wno-unused-function")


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
class _Unit:
    """`source` counts from `folder`, so that `__FILE__` has no path of this machine. `what` names it in messages."""

    source: str
    folder: Path
    what: str
    extensions: Extensions
    flags: Sequence[str]

    @property
    def is_c(self) -> bool:
        return self.source.lower().endswith(".c")

    def _run(self, *more: str | Path, note: str = "") -> tuple[str, str]:
        architecture = self.extensions.architecture
        compiler = compilers.compiler(architecture)
        headers = (part for path in (RUNTIME / "include", *compiler.headers) for part in ("-isystem", path))
        arguments = [*compiler.flags, f"-{architecture.optimisation}", *headers, *self.flags, f"./{self.source}", *more]
        return compiler.tool.run(arguments, self.folder, self.what + note)

    def preprocessed(self) -> str:
        return self._run("-E")[0]

    def assembly(self, *more: str) -> str:
        return self._run(*more, "-S", "-o", "-")[0] if self.is_c else self.preprocessed()

    def compile(self, preprocessed: str, to: Path, more: Sequence[str] = ()) -> tuple[bytes, str]:
        """The object, and any warnings."""
        workarounds = _workarounds(self.extensions.architecture) if self.is_c else Workarounds()
        more = [*more, *workarounds.flags(preprocessed)]
        warnings = self._run(*more, "-c", "-o", to)[1]
        if retry := workarounds.retry(to.read_bytes(), self.extensions.encodings.values()):
            self._run(*more, "-c", "-o", to, *retry.flags, note=f" ({retry.warning})")
            warnings = f"{warnings}\n{self.what}: {retry.warning}".strip()
        return to.read_bytes(), warnings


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
            unit = _Unit(
                name,
                folder,
                name,
                extensions,
                flags + _line_flags(architecture, folder) * lines + ["-g"] * (lines and not is_c),
            )
            return unit.compile(text, folder / "unit.o")[0]

    key = (name, text, compiler.version, compiler.flags, architecture.optimisation, flags, lines)
    return cache.cached("objects", key, make)


def compile_project(
    project: Project, headers: Mapping[str, str], extensions: Extensions, lines: bool = False
) -> tuple[dict[str, bytes], str]:
    """An object for each of a user's files, and the compiler's warnings."""
    architecture, home, objects, warnings = extensions.architecture, project.path.parent, {}, []
    with _scratch({name: text.encode() for name, text in headers.items()}) as folder:
        flags = [*compilers.compiler(architecture).user_flags, *_workarounds(architecture).macros]
        flags += [*_line_flags(architecture, folder, home) * lines, "-I", str(folder), *project.flags]
        units = {}
        for index, path in enumerate(project.sources):
            language = "c" if path.suffix.lower() == ".c" else "assembler-with-cpp"
            source = os.path.relpath(path.parent.resolve() / path.name, home.resolve())
            units[f"{index}-{path.stem}"] = _Unit(source, home, str(path), extensions, [*flags, "-x", language])
        is_gcc = architecture.compiler == "gcc"
        sparing = constructs.sparing_flags("\n".join(unit.assembly() for unit in units.values() if is_gcc))
        for name, unit in units.items():
            text = unit.preprocessed() if unit.is_c and not is_gcc else ""
            constructs.check_attributes(text, architecture.workarounds, unit.what)
            objects[name], said = unit.compile(text, folder / "unit.o", sparing)
            if "address_space" in text:
                constructs.check_copies(unit.assembly("-emit-llvm"), objects[name], unit.what)
            warnings.append(said)
    return objects, "\n".join(filter(None, warnings))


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
