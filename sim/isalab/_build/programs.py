"""Builds whole programs: a workload with all its choices made, or a user's source file."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from isalab._base import cache
from isalab._base.errors import UnsuitableError
from isalab._base.library import WORKLOADS
from isalab._build import compilers, toolchain
from isalab._build.machine import Machine
from isalab._workloads.catalogue import Value, common_parameters
from isalab._workloads.families import FAMILIES
from isalab._workloads.instance import Instance
from isalab._workloads.problem import Plan
from isalab._workloads.project import Project

_PACKAGE = Path(__file__).parent.parent
_NOT_DECIDING = ("_cli", "_data", "_papers", "_report")


@functools.cache
def own_digest() -> str:
    """Of all of isalab that can decide a program or its cycles."""
    package = (
        path
        for pattern in ("_*/**/*.py", "_workloads/**/*.toml", "_boundary.py", "_engine*")
        for path in _PACKAGE.glob(pattern)
    )
    package = (path for path in package if path.relative_to(_PACKAGE).parts[0] not in _NOT_DECIDING)
    files = sorted(path for path in (*package, *WORKLOADS.rglob("*")) if path.is_file())
    return cache.digest(compilers.pinned_version(), *(path.read_bytes() for path in files))


def plan(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> Plan:
    return instance.plan(values, machine.kernels.servers())


def key(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> str:
    """Of all that decides a workload's program."""
    return cache.digest(
        own_digest(),
        machine.key,
        compilers.compiler(instance.architecture).version,
        instance.workload.entry.name,
        instance.word,
        instance.problem.identity,
        plan(instance, machine, values).used,
    )


class Sources(NamedTuple):
    units: dict[str, str]
    """The C of each."""
    templates: dict[str, str]


def sources(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> Sources:
    from isalab._build.generator import Generator

    if flaw := instance.style_flaw(values["style"]):
        raise UnsuitableError(flaw)
    if instance.is_narrowed:
        machine = machine.in_software
    if machine.extensions.instructions and instance.word != instance.architecture.word:
        raise UnsuitableError(f"custom instructions need the core's own {instance.architecture.word}-bit words")
    generator = Generator(machine, instance.word, plan(instance, machine, values))
    generator.use(instance.problem.template or instance.workload.entry.template)
    return Sources(generator.units, generator.templates)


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


def workload(instance: Instance, machine: Machine, values: Mapping[str, Value]) -> bytes:
    """Its ELF file."""

    def make() -> bytes:
        return link(sources(instance, machine, values).units, machine, instance.workload.entry.name)

    return cache.cached("programs", key(instance, machine, values), make)


def headers(machine: Machine) -> tuple[dict[str, str], dict[str, str]]:
    """What a user's code can include, and the units that those headers need."""
    from isalab._build.generator import Generator, intrinsics

    used, context = (
        {name: parameter.default_for("") for name, parameter in common_parameters().items()},
        dict[str, object](),
    )
    for own in filter(None, (family.header_plan() for family in FAMILIES)):
        used, context = {**used, **own.used}, {**context, **own.context}
    generator = Generator(machine, machine.extensions.architecture.word, Plan(used, context))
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
