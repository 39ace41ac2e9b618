"""The instructions that a search may add, as files in a folder of its own."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from isalab._base.errors import InputError
from isalab._base.library import INSTRUCTIONS
from isalab._base.output import write
from isalab._discover import drafts
from isalab._discover.drafts import Draft
from isalab._discover.latency import Costs
from isalab._ext.definition import Definition, read_all
from isalab._ext.encoding import Extensions


class Candidate(NamedTuple):
    path: Path
    """The files that it requires stand beside it."""
    serves_kernels: bool
    """Whether other algorithms may be the fastest with it."""

    @property
    def name(self) -> str:
        return self.path.stem


class Candidates:
    """`base` is what the core has already."""

    def __init__(self, folder: Path, costs: Costs, base: Sequence[Definition]) -> None:
        self.folder, self.costs, self.base = folder, costs, base
        self._names = {own.name.lower() for own in base} | {*INSTRUCTIONS.names(), *costs.core.units}
        self._written: dict[object, Candidate | None] = {}

    def references(self, some: Sequence[Candidate]) -> list[str]:
        """As `--ext` takes them."""
        return [str(path) for path in (*(own.document.path for own in self.base), *(own.path for own in some))]

    def extensions(self, some: Sequence[Candidate]) -> Extensions | None:
        """None if the core has no room for them together, or lacks what one needs."""
        with contextlib.suppress(InputError):
            return Extensions.of(read_all(self.references(some)), self.costs.core.architecture)
        return None

    def of_draft(self, draft: Draft, serves_kernels: bool = False) -> Candidate | None:
        """The same for all that mean the same. None if it has no room."""
        if draft.meaning not in self._written:
            names = (draft.name + f"_{at}" * (at > 1) for at in itertools.count(1))
            draft = replace(draft, name=next(name for name in names if name not in self._names))
            own, self._written[draft.meaning] = Candidate(self.folder / f"{draft.name}.toml", serves_kernels), None
            for form in (draft, draft.overwriting()):
                write(own.path, form.text(self.costs))
                if self.extensions([own]):
                    self._written[draft.meaning] = own
                    self._names.add(draft.name)
                    break
        return self._written[draft.meaning]

    def known(self, draft: Draft) -> Candidate | None:
        return self._written.get(draft.meaning)

    def _library(self) -> Iterator[Candidate]:
        """Without those that are only a part of another's set."""
        definitions = [Definition.read(INSTRUCTIONS.find(name)) for name in INSTRUCTIONS.names()]
        heads = [own for own in definitions if not own.file.state or own.file.timing.unit == "mul"]
        for own in definitions:
            write(self.folder / f"{own.name}.toml", own.document.text)
        present = {own.name.lower() for own in self.base}
        return (Candidate(self.folder / f"{own.name}.toml", True) for own in heads if own.name not in present)

    def for_kernels(self, products: Collection[str]) -> list[Candidate]:
        """Those of the library, and those for the other kernel operations, that suit these kinds of arithmetic."""
        ours = (self.of_draft(draft, True) for draft in drafts.of_kernel_operations(self.costs.word))
        found = []
        for own in (*self._library(), *filter(None, ours)) if products else ():
            if extensions := self.extensions([own]):
                form = next(each.form for each in extensions.instructions if each.name == own.name)
                found += [own] * (("clmul" if any(node.op == "clmul" for node in form.nodes) else "mul") in products)
        return found
