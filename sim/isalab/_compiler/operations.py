"""The kernel operations, and how each is carried out with the instructions that are enabled."""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from isalab._base.errors import unknown
from isalab._ext.definition import Instruction
from isalab._workloads.families import FAMILIES

ACCUMULATORS = ("integer", "binary")
ACCUMULATOR_WORDS = ("acc0", "acc1", "acc2")
_INTRINSIC = re.compile(r"\bext_(\w+)(?=\s*\()")


@dataclass(frozen=True)
class Operation:
    """An entry of a family's `kernels.toml`. That of `public_key` explains these fields."""

    name: str
    outputs: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    means: str = ""
    bits: list[str] = field(default_factory=list)
    accumulator: str = ""
    plain: str | None = None
    double: str | None = None
    steady: str | None = None
    software: str | None = None
    built: dict[str, str] = field(default_factory=dict)

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(self.outputs + self.inputs))


@functools.cache
def operations() -> dict[str, Operation]:
    files = (tomllib.loads((family.folder / "kernels.toml").read_text()) for family in FAMILIES)
    return {name: Operation(name, **entry) for entries in files for name, entry in entries.items()}


@dataclass(frozen=True)
class Binding:
    instruction: Instruction
    text: str


def bindings_of(instruction: Instruction) -> dict[str, Binding]:
    """A binding calls its file's own instruction under any name, so that a copy of a file needs no editing."""
    definition = instruction.definition
    required = {re.sub(r"^.*[/\\]|\.toml$", "", name.lower()).replace("-", "_") for name in definition.file.requires}
    own = None
    for name, text in definition.file.kernels.items():
        if name not in operations():
            raise definition.document.error(f"kernels.{name}", unknown("kernel operation", name, operations()))
        others = (called for called in _INTRINSIC.findall(text) if called.lower() not in required)
        for called in sorted(others, key=lambda called: called != instruction.name):
            own = own or called
            if called != own:
                raise definition.document.error(f"kernels.{name}", f"calls ext_{called}; list '{called}' in `requires`")
    return {
        name: Binding(instruction, _INTRINSIC.sub(lambda c: f"ext_{instruction.name}" if c[1] == own else c[0], text))
        for name, text in definition.file.kernels.items()
    }


@dataclass(frozen=True, eq=False)
class Kernels:
    bindings: Mapping[str, Binding] = field(default_factory=dict)
    built_from: Mapping[str, str] = field(default_factory=dict)
    """For an operation with no binding of its own, the one that it is built from."""
    notes: Sequence[str] = ()

    @staticmethod
    def of(instructions: Sequence[Instruction], derived: Mapping[str, Binding] | None = None) -> "Kernels":
        """A binding that a file gives beats one that is `derived`, and that beats building from another operation.
        Of two that are given, the one enabled later wins."""
        offers: dict[str, list[Binding]] = {}
        for instruction in instructions:
            for name, binding in bindings_of(instruction).items():
                offers.setdefault(name, []).append(binding)
        notes = [
            f"{name} is served by {offered[-1].instruction.name}, which is enabled after "
            + " and ".join(binding.instruction.name for binding in offered[:-1])
            for name, offered in offers.items()
            if len(offered) > 1
        ]
        offers = {name: [binding] for name, binding in (derived or {}).items()} | offers
        for group in ([name for name, o in operations().items() if o.accumulator == kind] for kind in ACCUMULATORS):
            if missing := [name for name in group if name not in offers]:
                # Only a product is worth a word: an instruction that clears or shifts serves both accumulators.
                if any(len(operations()[name].inputs) == 2 and name in offers for name in group):
                    notes.append(f"the accumulator stays in software, since nothing serves {', '.join(missing)}")
                offers = {name: offered for name, offered in offers.items() if name not in group}
        built_from: dict[str, str] = {}
        while found := {
            name: source
            for name, operation in operations().items()
            if name not in offers and name not in built_from
            for source in reversed(operation.built)
            if source in offers or source in built_from
        }:
            built_from |= found
        return Kernels({name: offered[-1] for name, offered in offers.items()}, built_from, notes)

    def server(self, name: str) -> Instruction | None:
        """The instruction that an operation comes down to."""
        while name in self.built_from:
            name = self.built_from[name]
        return self.bindings[name].instruction if name in self.bindings else None

    def servers(self) -> dict[str, str]:
        return {name: server.name for name in operations() if (server := self.server(name))}

    def recipe(self, name: str) -> str | None:
        """Statements that do an operation through others."""
        operation = operations()[name]
        if name in self.built_from:
            return operation.built[self.built_from[name]]
        return operation.built.get(operation.software or "", operation.software)
