"""All of a core and its custom instructions that decides the code made for them."""

import functools
from dataclasses import dataclass, replace

from isalab._base import cache
from isalab._codegen.kernels import Kernels
from isalab._codegen.steps import Pipeline
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions


@dataclass(frozen=True, eq=False)
class Machine:
    extensions: Extensions
    kernels: Kernels
    pipeline: Pipeline

    @staticmethod
    def of(core: Core, extensions: Extensions) -> "Machine":
        classes = resolve.classes(core, extensions)
        units = {timing.unit: resolve.unit_count(core, timing.unit) for timing in classes.values()}
        pipeline = Pipeline(
            classes, units, core["pipeline.width"], core["pipeline.shift_penalty"], core["pipeline.late_operands"]
        )
        return Machine(extensions, Kernels.of(extensions.instructions), pipeline)

    @functools.cached_property
    def in_software(self) -> "Machine":
        """With its instructions serving no kernel operation."""
        own = {name: timing for name, timing in self.pipeline.classes.items() if not name.startswith("ext_")}
        units = {timing.unit: self.pipeline.units[timing.unit] for timing in own.values()}
        return Machine(
            Extensions.of([], self.extensions.architecture), Kernels(), replace(self.pipeline, classes=own, units=units)
        )

    @functools.cached_property
    def key(self) -> str:
        files = [
            (instruction.name, instruction.definition.document.text) for instruction in self.extensions.instructions
        ]
        return cache.digest(self.extensions.architecture, files, self.extensions.encodings, self.pipeline)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Machine) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)
