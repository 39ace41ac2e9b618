"""Builds a core's Verilog and the test bench into one program, once."""

import functools
import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from isalab._base import cache
from isalab._base.errors import InputError, RunError
from isalab._cores.core import Core
from isalab._engine import Stop
from isalab._ext.encoding import Extensions
from isalab._peers import process
from isalab._peers.riscv import custom
from isalab._peers.riscv.designs import HERE, Design

_BUILD_SECONDS = 1800
_VERILATE = (
    *("--cc", "--exe", "--top-module", "top", "--Mdir", "build", "-y", ".", "-DSYNTHESIS", "-O3"),
    *("--x-assign", "0", "--x-initial", "0", "--unroll-count", "256"),
    # Verilator 5.006 refuses CV32E40P without the last.
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-UNOPTFLAT", "-Wno-BLKANDNBLK"),
)
# As one file, since Verilator's headers take longer to compile than the model. Its own library is hardly run.
_COMPILE = ("-C", "build", "-f", "Vtop.mk", "VM_PARALLEL_BUILDS=0", "OPT_FAST=-O1", "OPT_GLOBAL=-O0")


def _tool(name: str) -> Path:
    if not (path := shutil.which(name)):
        raise InputError(f"the back end rtl needs Verilator 5, make and a C++ compiler, and {name} is not on the PATH")
    return Path(path).absolute()


@functools.cache
def _version(verilator: Path) -> str:
    try:
        said = subprocess.run([verilator, "--version"], capture_output=True, errors="replace", timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise InputError(f"{verilator} does not tell its version: {error}") from None
    return said.stdout.strip()


def verilator_version() -> str:
    return _version(_tool("verilator"))


@dataclass(frozen=True)
class Model:
    name: str
    files: Mapping[str, str]
    arguments: tuple[str, ...]
    """Verilator's."""

    @staticmethod
    def of(design: Design, core: Core, extensions: Extensions, sets_multiplier: bool) -> "Model":
        macros = [f"-D{name}={value}" for name, value in design.macros_for(core).items()]
        ours = {name: (HERE / name).read_text() for name in (design.wrapper, "top.sv", "bench.cpp")}
        files = {**design.package.files(), **ours}
        if custom.instructions(extensions) or sets_multiplier:
            files = custom.extended(files, extensions)
        first = [Path(name).name for name in design.package.first]
        return Model(design.name, files, (*_VERILATE, *macros, *first, *ours))

    @property
    def digest(self) -> str:
        return cache.digest(verilator_version(), self.arguments, _COMPILE, sorted(self.files.items()))

    def program(self, stop: Stop) -> bytes:
        """The cache may be shared by machines that cannot run each other's programs."""
        host = platform.system(), platform.machine(), platform.libc_ver()
        return cache.cached("rtl", (self.digest, host), lambda: self._build(stop))

    def _build(self, stop: Stop) -> bytes:
        steps = {"Verilator": (_tool("verilator"), self.arguments), "the C++ compiler": (_tool("make"), _COMPILE)}
        files = {name: text.encode() for name, text in self.files.items()}
        # Those of a make that started isalab must not reach this one.
        environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "MFLAGS")}
        seconds = process.time_limit(_BUILD_SECONDS)
        with process.visit("the build of its RTL", self.name, files, seconds, stop) as visit:
            for number, (step, (tool, arguments)) in enumerate(steps.items(), 1):
                if sys.stderr.isatty():
                    print(f"{self.name}: building its RTL, once: {step}, step {number} of 2", file=sys.stderr)
                status, log = visit.run(tool, arguments, environment, has_children=True)
                if status:
                    raise _failure(visit, step, log)
            try:
                return (visit.folder / "build" / "Vtop").read_bytes()
            except OSError:
                raise visit.error("made no program") from None


def _failure(visit: process.Visit, step: str, log: str) -> RunError:
    said = re.search(r"^.*(%Error|error:|No such file|\*\*\*).*", log, re.M)
    return visit.error(f"failed in {step} ({said[0]:.200})" if said else f"failed in {step}")
