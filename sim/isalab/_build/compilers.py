"""The compilers: the pinned clang and lld from the `ziglang` wheel, or the system's GCC, which links for itself."""

import functools
import importlib.util
import os
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from isalab._base.architectures import Architecture, Gcc, Library
from isalab._base.errors import InputError, IsalabError, UnsuitableError
from isalab._base.library import WORKLOADS

RUNTIME = WORKLOADS / "runtime"
_SECONDS = 300
_FOR_EVERY_UNIT = (
    *("-ffunction-sections", "-fno-pic", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
    "-fno-ident",
)
CXX_FLAGS = ("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics")
_LIBCXX = (
    *("ABI_VERSION=1", "ABI_NAMESPACE=__1", "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "PSTL_BACKEND_SERIAL"),
    *("HAS_MUSL_LIBC=1", "HAS_THREADS=0", "HAS_FILESYSTEM=0", "HAS_LOCALIZATION=1", "HAS_WIDE_CHARACTERS=1"),
    *("HAS_MONOTONIC_CLOCK=1", "HAS_RANDOM_DEVICE=0", "HAS_UNICODE=1", "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0"),
    "DISABLE_VISIBILITY_ANNOTATIONS",
)
# There is one thread.
_ONE_THREAD = ("-D_Thread_local=", "-D__thread=")
_COMPACT = ("-fomit-frame-pointer", "-fdata-sections")


class CompileError(InputError):
    """Carries the compiler's or the linker's messages as they are."""


@functools.cache
def _zig() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if spec is None or spec.origin is None:
        raise IsalabError("the compiler is missing; install isalab again, with its dependency `ziglang`")
    return Path(spec.origin).parent


def sources_folder() -> Path:
    """Of the libraries that come with the pinned toolchain."""
    return _zig() / "lib"


@functools.cache
def pinned_version() -> str:
    import importlib.metadata

    return f"ziglang {importlib.metadata.version('ziglang')}"


@dataclass(frozen=True)
class Tool:
    name: str
    command: tuple[str | Path, ...]
    verb: str = "compile"

    def run(self, arguments: Sequence[str | Path], folder: Path, what: str) -> tuple[str, str]:
        """Gives its output and its warnings. Variables such as CPATH would change the program, so it gets none."""
        command, environment = [*self.command, *arguments], {"PATH": os.defpath}
        try:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, timeout=_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            raise CompileError(f"{what}: {self.name} did not finish in {_SECONDS} s") from None
        except OSError as error:
            raise IsalabError(f"{command[0]} cannot be started: {error.strerror}") from None
        messages = done.stderr.decode(errors="replace").strip()
        if done.returncode < 0:
            raise IsalabError(f"{what}: {self.name} was ended by signal {-done.returncode}\n{messages}".strip())
        if done.returncode != 0:
            raise CompileError(f"{what} does not {self.verb}:\n{messages}")
        return done.stdout.decode(errors="replace").strip(), messages


@dataclass(frozen=True, kw_only=True)
class Compiler:
    tool: Tool
    version: str
    flags: tuple[str, ...]
    """For every unit."""
    own_flags: tuple[str, ...]
    """For the units that isalab writes."""
    plain_flags: tuple[str, ...] = ()
    """For assembly that is not preprocessed, to which most of `flags` mean nothing."""
    user_flags: tuple[str, ...]
    line_flags: tuple[str, ...]
    """For DWARF. They leave the code as it is."""
    headers: tuple[str | Path, ...]
    """The flags that find the headers of our own code, those of a C library, and before these those of C++."""
    library_headers: tuple[str | Path, ...]
    cxx_headers: tuple[str | Path, ...] = ()
    linker: Tool
    without_library: tuple[str, ...] = ()
    with_library: tuple[str, ...] | None = None
    """If it has a C library of its own for the core, the flags that link with it."""
    linker_prefix: str = ""
    """Before each option for the linker."""
    libgcc: Path | None = None
    """If there is one for the core, its arithmetic takes the place of the runtime's."""
    libc: tuple[Path, ...] = ()
    """If there is one that needs no operating system, so do its string functions."""
    libcxx: Path | None = None
    warnings: tuple[str, ...] = ()


def zig() -> Tool:
    return Tool("zig", (_zig() / "zig",))


def _searched(*folders: Path) -> tuple[str | Path, ...]:
    return ("-nostdinc", *(part for folder in folders for part in ("-isystem", folder)))


def _musl_headers(family: str, library: Library, *compilers_own: Path) -> tuple[str | Path, ...]:
    ours, musl = (RUNTIME / "hosted" / "include", RUNTIME / family / "include"), sources_folder() / "libc" / "include"
    return _searched(*ours, *compilers_own, musl / f"{library.machine}-linux-musl", musl / "generic-musl")


def _clang(target: tuple[str, ...], family: str, library: Library) -> Compiler:
    builtin, libcxx = sources_folder() / "include", sources_folder() / "libcxx" / "include"
    # It does not work with an int of 16 bits.
    cxx = () if library.parts else ("-isystem", str(libcxx), "-D_GNU_SOURCE", *(f"-D_LIBCPP_{own}" for own in _LIBCXX))
    return Compiler(
        tool=Tool("clang", (_zig() / "zig", "clang")),
        version=pinned_version(),
        flags=(*target, *_FOR_EVERY_UNIT, *_COMPACT, "-fno-color-diagnostics", "-ferror-limit=5"),
        own_flags=("-Werror",),
        plain_flags=("-Qunused-arguments",),
        user_flags=("-fno-builtin", *_ONE_THREAD),
        line_flags=("-gline-tables-only", "-gdwarf-4"),
        headers=_searched(RUNTIME / "include", builtin),
        library_headers=_musl_headers(family, library, builtin),
        cxx_headers=cxx,
        # Code and constants share pages, so they must share a segment for Linux and QEMU to load the program.
        linker=Tool("ld.lld", (_zig() / "zig", "ld.lld", "--threads=1", "--no-rosegment"), "link"),
    )


def _gcc(gcc: Gcc, target: tuple[str, ...], family: str, library: Library) -> Compiler:
    if not (path := next(filter(None, map(shutil.which, gcc.programs)), None)):
        raise InputError(f"toolchain.compiler: gcc needs {' or '.join(gcc.programs)}, and none is on the PATH")
    tool = Tool(Path(path).name, (path,))
    flags = tuple(flag for flag in target if flag.startswith("-m") and not flag.startswith("-mllvm"))

    def asked(question: str) -> str:
        return tool.run([*flags, question], Path(), tool.name)[0]

    def found(*names: str) -> tuple[Path, ...]:
        """GCC answers with the bare name of a file that it lacks."""
        return tuple(file for name in names if (file := Path(asked(f"-print-file-name={name}"))).is_absolute())

    def specs_of(linking: tuple[str, ...]) -> list[str]:
        return [flag for flag in linking if flag.startswith("--specs=")]

    def has(linking: tuple[str, ...]) -> bool:
        return bool(found(*([flag.partition("=")[2] for flag in specs_of(linking)] or ["libc.a"])))

    has_libgcc = tool.name not in gcc.lacking_libgcc
    with_library = next(filter(has, gcc.specs), None) if has_libgcc else None
    lack = f"{tool.name} has no libgcc for this core, so division and the like are isalab's; {gcc.programs[0]} has one"
    builtin = (RUNTIME / "gcc", *found("include", "include-fixed"))
    # No C library stands behind its own headers, and no operating system.
    bare = ("-D_LIBC_LIMITS_H_", "-U__linux__", "-U__linux", "-Ulinux", "-U__unix__", "-U__unix", "-Uunix")
    musl = (
        *bare[1:],
        *_musl_headers(family, library),
        *(part for folder in builtin[1:] for part in ("-isystem", folder)),
    )
    return Compiler(
        tool=tool,
        version=asked("--version").partition("\n")[0],
        flags=(*flags, *_FOR_EVERY_UNIT, "-fno-pie", "-fno-stack-protector", "-fmax-errors=5"),
        # What a later GCC will warn of cannot be known, so a warning is no error.
        own_flags=(*_COMPACT, "-fno-tree-loop-distribute-patterns"),
        user_flags=gcc.user_flags,
        line_flags=("-gdwarf-4", "-g1"),
        headers=(*bare, *_searched(RUNTIME / "include", *builtin)),
        library_headers=musl if with_library is None else (*bare[1:], *specs_of(with_library)),
        linker=Tool(tool.name, (path, *flags, "-Wl,--build-id=none", "-Wl,-z,noexecstack"), "link"),
        without_library=("-nostdlib", "-static"),
        with_library=with_library,
        linker_prefix="-Wl,",
        libgcc=found("libgcc.a")[0] if has_libgcc else None,
        libc=() if "linux" in tool.name else found("libm.a", "libc.a"),
        libcxx=next(iter(found("libstdc++.a")), None),
        warnings=() if has_libgcc else (lack,),
    )


@functools.cache
def _compiler(name: str, gcc: Gcc, target: tuple[str, ...], family: str, library: Library) -> Compiler:
    return _clang(target, family, library) if name == "clang" else _gcc(gcc, target, family, library)


def version(own: Architecture) -> str:
    """Of what builds its programs, beside isalab itself."""
    return compiler(own).version if own.has_c else ""


def compiler(own: Architecture) -> Compiler:
    if not own.has_c:
        raise UnsuitableError(f"there is no C compiler for {own.name}")
    return _compiler(own.compiler, own.gcc, own.compiler_flags, own.family, own.library)
