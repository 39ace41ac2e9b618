"""All of a core and its custom instructions that decides the code made for them."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from isalab._base import cache
from isalab._build.version import own_digest
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions

if TYPE_CHECKING:
    from isalab._compiler.compiler import Compiler, Instructions
    from isalab._compiler.operations import Kernels
    from isalab._compiler.repertoire import Use

# How many bits a limb may leave free, for an instruction that multiplies limbs.
_SPARE_BITS = range(1, 14)


class Services(NamedTuple):
    """What the custom instructions do for kernel operations."""

    servers: dict[str, str]
    opaque: dict[str, str]
    """Those of `servers` that only C can use."""
    radices: list[int]
    """The limbs that an instruction multiplies."""
    notes: list[str]
    multiplies: bool = False
    """Whether any takes a product of two words."""


@dataclass(frozen=True, eq=False)
class Machine:
    core: Core
    extensions: Extensions
    fetch: int = 0
    """The cycles that each instruction's fetch is taken to add."""

    @property
    def use(self) -> "Use":
        use: Use = self.core["toolchain.use"] if self.extensions.instructions else "where-faster"
        return use

    @functools.cached_property
    def in_software(self) -> "Machine":
        return Machine(self.core, Extensions.of([], self.extensions.architecture), self.fetch)

    @functools.cached_property
    def cold(self) -> "Machine":
        """For code that runs once, where each instruction pays its share of a miss."""
        in_line = self.core["icache.line"] >> self.core.architecture.alignment_bits
        return Machine(self.core, self.extensions, max(1, round(self.core["memory.latency"] / in_line)))

    @property
    def instructions(self) -> "Instructions":
        return _instructions(self)

    def compiler(self, word: int, in_c: bool, unroll: int, replaced: frozenset[str] = frozenset()) -> "Compiler":
        return _compiler(self, word, in_c, unroll, replaced)

    @property
    def kernels(self) -> "Kernels":
        with self.instructions.lock:
            return self.instructions.repertoire.kernels

    @functools.cached_property
    def services(self) -> Services:
        def make() -> Services:
            repertoire, word = self.instructions.repertoire, self.instructions.assembly.word
            with self.instructions.lock:
                limbs = (word - spare for spare in _SPARE_BITS if 2 * spare < word and self.use != "explicit")
                radices = [limb for limb in limbs if repertoire.least_cycles("mul_limbs", limb)]
                opaque = {name: binding.instruction.name for name, binding in repertoire.opaque.items()}
                multiplies = any(own.customs and own.is_proved for own in repertoire.recipes("mul"))
                kernels = repertoire.kernels
                return Services(kernels.servers(), opaque, radices, list(kernels.notes), multiplies)

        if not self.extensions.instructions:
            return Services({}, {}, [], [])
        return Services(*cache.cached_data("services", (own_digest(), self.key), make))

    @functools.cached_property
    def key(self) -> str:
        extensions = self.extensions
        files = [(instruction.name, instruction.definition.document.text) for instruction in extensions.instructions]
        pipeline = resolve.without_memory(self.core, extensions)
        return cache.digest(extensions.architecture, files, extensions.encodings, pipeline, self.fetch, self.use)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


@functools.lru_cache(maxsize=16)
def _instructions(machine: Machine) -> "Instructions":
    from isalab._compiler.compiler import Instructions

    core, extensions = machine.core, machine.extensions
    pipeline, classes = resolve.without_memory(core, extensions), list(resolve.classes(core, extensions))
    architecture, customs = extensions.architecture, extensions.instructions
    return Instructions(own_digest(), machine.key, architecture, customs, pipeline, machine.fetch, classes, machine.use)


@functools.lru_cache(maxsize=12)
def _compiler(machine: Machine, word: int, in_c: bool, unroll: int, replaced: frozenset[str]) -> "Compiler":
    from isalab._compiler.compiler import Compiler

    software = functools.partial(machine.in_software.compiler, word, in_c, unroll, replaced)
    return Compiler(machine.instructions, word, in_c, unroll, replaced, software)
