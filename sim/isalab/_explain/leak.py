"""Runs a workload on several secret keys, and finds where the core could tell them apart."""

from dataclasses import dataclass, replace
from typing import Any

from msgspec.structs import asdict

from isalab import _boundary
from isalab._base.errors import InputError
from isalab._boundary import Frame
from isalab._cores.core import Core
from isalab._explain.source import Source
from isalab._run.simulate import Options
from isalab._run.target import Program


@dataclass(frozen=True)
class Finding:
    kind: str
    """`branch`, `address`, `multiplier` or `condition`."""
    address: int
    instruction: str
    after: int
    """Instructions of the operation before it."""
    key: int
    values: list[int]
    """With key 0, and with `key`."""
    stack: list[Frame]
    """Innermost first, inlined functions included."""
    source: str | None

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), **asdict(self.stack[0]), "stack": [asdict(frame) for frame in self.stack]}


@dataclass(frozen=True)
class Verdict:
    secrets: list[str]
    cycles: list[int]
    """With each key."""
    findings: list[Finding]

    @property
    def leaks(self) -> bool:
        return bool(self.findings) or len(set(self.cycles)) > 1


def examine(program: Program, source: Source, core: Core, keys: int, options: Options) -> Verdict:
    """Every key's answer is checked. Each is set beside the first."""
    instance, label = program.instance, program.executable.label
    if instance is None:
        raise InputError(f"{label}: only a workload says which of its inputs are secret")
    if not (secrets := instance.workload.entry.secret):
        raise InputError(f"{label}: has no secret input")
    instances = [replace(instance, workload=replace(instance.workload, key=key)) for key in range(keys)]
    inputs = [each.case(program.values).inputs for each in instances]
    if all(other == inputs[0] for other in inputs):
        raise InputError(f"{label}: its secret, {' and '.join(secrets)}, is fixed by a parameter")
    cycles = [replace(program, instance=each).measure([core], options)[0].measurement.cycles for each in instances]
    found = [
        (difference, key)
        for key in range(1, keys)
        for difference in program.executable.compare([inputs[0], inputs[key]], instance.word, core, options)
    ]
    first: dict[str, tuple[_boundary.Finding, int]] = {}
    for difference, key in sorted(found, key=lambda entry: entry[0].after):
        first.setdefault(difference.kind, (difference, key))
    texts = {address: text for address, _, text in program.executable.disassembly()}

    def finding(found: _boundary.Finding, key: int) -> Finding:
        # The byte before a return address belongs to the call. Bit 0 of an instruction's address may tell a state.
        places = [found.address, *((caller & ~1) - 1 for caller in found.callers)]
        frames = source.frames(places)
        stack = [frame for place in places for frame in reversed(frames[place])]
        values = [target & ~1 for target in found.values] if found.kind == "branch" else found.values
        text, line = texts[found.address], source.text(stack[0])
        return Finding(found.kind, found.address & ~1, text, found.after, key, values, stack, line)

    return Verdict(secrets, cycles, [finding(*entry) for entry in first.values()])
