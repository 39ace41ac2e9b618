"""Writes a template's statements out as C, with each straight run as inline assembly where that is possible."""

import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from isalab._base.architectures import Architecture
from isalab._codegen import statements
from isalab._codegen.arm import Arm
from isalab._codegen.kernels import Kernels
from isalab._codegen.schedule import Pipeline, schedule
from isalab._codegen.select import NoAssemblyError, Selector
from isalab._codegen.steps import Block, Step, allocate
from isalab._codegen.unroll import Piece, Run, Scope, runs, unroll

SELECTORS: dict[str, type[Selector]] = {"arm": Arm}
# Left to the compiler inside a loop, for the counter and a pointer.
_LOOP_REGISTERS = 1


@dataclass(frozen=True)
class Assembler:
    architecture: Architecture
    kernels: Kernels
    pipeline: Pipeline

    def _select(self, run: Run, forgotten: Collection[str]) -> Block | None:
        try:
            return SELECTORS[self.architecture.family](self.architecture, self.kernels).select(run, forgotten)
        except NoAssemblyError:
            return None

    def reads(self, run: Run) -> Collection[str] | None:
        """The variables that come into a run. None if it stays in C, and so may read any."""
        block = self._select(run, ())
        return block.inputs if block else None

    def compile(self, run: Run, forgotten: Collection[str] = (), in_loop: bool = False) -> list[str] | None:
        block = self._select(run, forgotten)
        if block is None:
            return None
        registers = SELECTORS[self.architecture.family].REGISTERS - _LOOP_REGISTERS * in_loop
        steps = schedule(block.steps, block.outputs.values(), self.pipeline, registers)
        return None if steps is None else list(_inline_assembly(steps, block))


def _inline_assembly(steps: Sequence[Step], block: Block) -> Iterator[str]:
    """Each place is a C variable, so that the compiler picks the real registers."""
    places = allocate(steps, block)
    given = {places[register]: (text, register) for text, register in block.inputs.items() if register in places}
    written = sorted({places[register] for step in steps for register in step.outputs})
    yield "{"
    for place, (text, register) in given.items():
        yield f"    {'const word *' if register in block.pointers else 'word '}v{place} = {text};"
    if fresh := [f"v{place}" for place in written if place not in given]:
        yield f"    word {', '.join(fresh)};"
    touches_memory = any(step.element for step in steps)
    if steps:
        yield f"    __asm__{' volatile' if touches_memory or any(step.has_state for step in steps) else ''}("
        for step in steps:
            yield f'        "{step.text.format(*(f"%[v{places[r]}]" for r in step.outputs + step.inputs))}\\n"'
        yield "        : " + ", ".join(
            f'[v{place}] "{"+" if place in given else "="}&r"(v{place})' for place in written
        )
        yield "        : " + ", ".join(f'[v{place}] "r"(v{place})' for place in given if place not in written)
        yield '        : "cc"' + ', "memory"' * touches_memory + ");"
    for name, register in block.outputs.items():
        was_pointer = places[register] in given and given[places[register]][1] in block.pointers
        yield f"    {name} = {'(word)(uintptr_t)' * was_pointer}v{places[register]};"
    yield "}"


def unrolled(text: str, budget: int, assembler: Assembler | None) -> str:
    code = statements.parse(text)
    pieces = unroll(code.body, budget)
    forgotten = set(code.variables)
    if assembler and (len(pieces) > 1 or any(isinstance(piece, Scope) for piece in pieces)):
        for reads in map(assembler.reads, runs(pieces)):
            forgotten -= set(code.variables if reads is None else reads)

    def lines(body: Sequence[Piece], in_loop: bool) -> Iterator[str]:
        for piece in body:
            if isinstance(piece, str):
                yield piece
            elif isinstance(piece, Scope):
                yield f"{piece.header} {{".strip()
                yield from (f"    {line}" for line in lines(piece.body, in_loop=True))
                yield "}"
            else:
                yield from (assembler and assembler.compile(piece, forgotten, in_loop)) or map(str, piece)

    declarations = [f"UNUSED word {', '.join(f'{name} = 0' for name in code.variables)};"] if code.variables else []
    inside = textwrap.indent("\n".join([*declarations, *lines(pieces, in_loop=False)]), "    ")
    indent = text[: len(text) - len(text.lstrip(" "))]
    return textwrap.indent(f"{{\n{inside}\n}}\n", indent)
