"""Builds whole programs: a workload with all its choices made, or a user's source file."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from isalab._base import cache
from isalab._base.errors import UnsuitableError
from isalab._base.library import WORKLOADS
from isalab._build import compilers, toolchain
from isalab._build.machine import Machine
from isalab._workloads.catalogue import Value, parameters
from isalab._workloads.instance import Instance
from isalab._workloads.project import Project

_PACKAGE = Path(__file__).parent.parent
_ONLY_PRESENTING = ("_cli", "_papers", "_report")


@functools.cache
def own_digest() -> str:
    """Of all of isalab that can decide a program or its cycles."""
    package = (path for pattern in ("_*/*.py", "_engine*") for path in _PACKAGE.glob(pattern))
    package = (path for path in package if path.parent.name not in _ONLY_PRESENTING)
    files = sorted(path for path in (*package, *WORKLOADS.rglob("*")) if path.is_file())
    return cache.digest(compilers.pinned_version(), *(path.read_bytes() for path in files))


def key(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> str:
    """Of all that decides a workload's program."""
    choices = {name: value for name, value in values.items() if parameters()[name].variant or name == "constant_time"}
    problem = instance.problem
    return cache.digest(
        own_digest(),
        machine.key,
        compilers.compiler(instance.architecture).version,
        instance.workload.entry.name,
        instance.word,
        problem.facts,
        problem.fields,
        choices,
    )


class Sources(NamedTuple):
    units: dict[str, str]
    """The C of each."""
    read: dict[str, Value]
    """The parameters that were read to make them."""
    templates: dict[str, str]


def sources(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> Sources:
    from isalab._build.generator import Generator
    from isalab._workloads.plan import HELPERS, Choices

    if flaw := instance.style_flaw(values["style"]):
        raise UnsuitableError(flaw)
    if instance.is_narrowed:
        machine = machine.in_software
    if machine.extensions.instructions and instance.word != instance.architecture.word:
        raise UnsuitableError(f"custom instructions need the core's own {instance.architecture.word}-bit words")
    entry, problem, choices = instance.workload.entry, instance.problem, Choices(values)
    context = {"name": entry.name, "p": choices, "f": problem.plan(choices, instance.word), **problem.facts}
    generator = Generator(machine, instance.word, {**HELPERS, **context, "exponent_window": choices.exponent_window})
    generator.use(problem.template or entry.template)
    return Sources(generator.units, choices.read, generator.templates)


def link(
    units: Mapping[str, str],
    machine: Machine,
    what: str,
    objects: Mapping[str, bytes] | None = None,
    lines: bool = False,
    flags: Sequence[str] = (),
) -> bytes:
    from isalab._build.generator import note

    architecture = machine.extensions.architecture
    compiled = {
        name: toolchain.compile_text(name, text, machine.extensions, lines)
        for name, text in {**units, **note(machine)}.items()
    }
    return toolchain.link({**(objects or {}), **compiled}, architecture, what, flags)


def workload(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> tuple[bytes, dict[str, Value]]:
    """Its ELF file, and the parameters that were read to make it."""

    def make() -> bytes:
        units, read, _ = sources(instance, machine, values)
        return json.dumps(read).encode() + b"\n" + link(units, machine, instance.workload.entry.name)

    read, _, elf = cache.cached("programs", key(instance, machine, values), make).partition(b"\n")
    return elf, json.loads(read)


def headers(machine: Machine) -> tuple[dict[str, str], dict[str, str]]:
    """What a user's code can include, and the units that those headers need."""
    from isalab._build.generator import Generator, intrinsics
    from isalab._workloads.plan import HELPERS, Choices

    choices = Choices({name: parameter.default_for("binary") for name, parameter in parameters().items()})
    generator = Generator(machine, machine.extensions.architecture.word, {**HELPERS, "p": choices})
    return {"isalab.h": intrinsics(machine), "kernels.h": generator.kernels_header()}, generator.units


def project(
    own: Project,
    machine: Machine,
    lines: bool = False,
    more: Mapping[str, str] | None = None,
    flags: Sequence[str] = (),
) -> tuple[bytes, str]:
    """Its ELF file, with `more` units of ours, and the compiler's warnings."""
    included, units = headers(machine)
    objects, warnings = toolchain.compile_project(own, included, machine.extensions, lines)
    return link({**units, **(more or {})}, machine, str(own.path), objects, lines, flags), warnings
