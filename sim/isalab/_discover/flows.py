"""The hot blocks of a program as graphs of words, whether our compiler made it or clang did."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from isalab._build import own_code, programs
from isalab._build.machine import Machine
from isalab._build.own_code import Sources
from isalab._compiler.cover import inputs_of
from isalab._compiler.selection import Selected
from isalab._compiler.words import Use, Word
from isalab._ext.operands import address_bits
from isalab._match import ir, meanings
from isalab._match.addresses import Addresses
from isalab._match.edits import Edits, Key
from isalab._match.graph import Graph, Node
from isalab._match.loops import Loop
from isalab._run.simulate import Executable, Options, Profiled
from isalab._run.target import Program

# A block with a smaller share of the program's instructions is not looked at.
_COLD = 0.002
_MARK = "isalab_block_"
_NAMES = {"shl": "shl by", "shr": "lshr by", "sar": "ashr by", "less": "ult", "not": "xor", "neg": "sub"}


@dataclass
class Flow:
    """One block."""

    function: str
    runs: float
    nodes: list[Node]
    """Those that it computes or stores, each after its operands. Their `uses` are counted."""
    strides: dict[Node, int] = field(default_factory=dict)
    """For each access whose address grows by a constant from pass to pass, that constant."""
    sharing: dict[Node, int] = field(default_factory=dict)
    """For each access, how many of the block's take their addresses from the same registers."""


def _count(words: Iterable[Node]) -> None:
    waiting = list(words)
    while waiting:
        node = waiting.pop()
        node.uses += 1
        waiting += node.needs if node.uses == 1 else ()


def _own_instructions(executable: Executable, measured: Profiled) -> Counter[str]:
    names = {symbol.address: symbol.name for symbol in executable.symbols if symbol.code and symbol.size}
    counts = Counter[str]()
    for context, _, runs, _ in measured.sites:
        counts[names.get(measured.contexts[context].function, "")] += runs
    return counts


def _selected_nodes(block: Selected, machine: Machine) -> list[Node]:
    """Those of its plain operations. One that an instruction does on the side costs nothing."""
    word, cycles = machine.extensions.architecture.word, machine.instructions.repertoire.cycles
    plain = [item for item in block.items if isinstance(item, Use) and item.purpose == "plain"]
    costs = {own: cycles(use.pattern.row) for use in plain if not use.pattern.custom for own in use.outputs}
    found, nodes = dict[Word, Node](), list[Node]()

    def constant(value: int) -> Node:
        node = Node(word, value, "constant", known=value)
        node.words = (node,)
        return node

    def node_of(own: Word, is_covered: bool) -> Node:
        if own.known is not None:
            return constant(own.known)
        if own not in found:
            node = Node(word, own.high, home=("", word, 0))
            if own.operands and own.op not in ("load", "address") and (own in costs or is_covered):
                operands = [node_of(operand, operand not in inputs) for operand in own.operands]
                operands = (
                    [constant(0)] * (own.op == "neg") + operands + [constant((1 << word) - 1)] * (own.op == "not")
                )
                node.name, node.constant, node.cost = _NAMES.get(own.op, own.op), own.number, costs.get(own, 0)
                node.operands = node.needs = tuple(operands)
                node.form = meanings.form(node.name, word, (word,) * len(operands), own.number, ())
                nodes.append(node)
            found[own], node.words = node, (node,)
        return found[own]

    inputs = {own for item in block.items for own in inputs_of(item)}
    for own in costs:
        node_of(own, False)
    others = (item for item in block.items if not isinstance(item, Use) or costs.keys().isdisjoint(item.outputs))
    leaving = (own for words in (*block.ending.outputs.values(), block.ending.takes) for own in words)
    _count(found[own] for own in (*(own for item in others for own in inputs_of(item)), *leaving) if own in found)
    return nodes


def of_workload(program: Program, machine: Machine, measured: Profiled) -> Iterator[Flow]:
    """A function's measured instructions are shared out among its blocks by the compiler's weights."""
    assert program.instance
    counts = _own_instructions(program.executable, measured)
    hasty, machine = replace(program.instance, tuning="hasty"), programs.machine_of(program.instance, machine)
    for built in programs.sources(hasty, machine, program.values).functions:
        blocks = built.selection.blocks
        loads = ({own for item in block.items for own in inputs_of(item) if own.op == "load"} for block in blocks)
        sizes = [block.block.weight * (len(block.items) + len(own)) for block, own in zip(blocks, loads, strict=True)]
        calls = counts[built.kernel.name] / max(1, sum(sizes))
        for block, size in zip(blocks, sizes, strict=True):
            if calls * size >= _COLD * measured.instructions:
                yield Flow(built.kernel.name, calls * block.block.weight, _selected_nodes(block, machine))


def _block_runs(
    sources: Sources, functions: Mapping[Key, ir.Module], edits: Edits, options: Options
) -> Counter[object]:
    """By function and label. They are counted in a copy of the program that has a symbol in each block."""
    blocks, texts = list[tuple[Key, str]](), {}
    for key, module in functions.items():
        function = ir.Function(module.functions[key[1]])
        for block in function.blocks:
            # The back end may copy a block, and `uid` tells the copies apart.
            mark = ir.quoted(f"{_MARK}{len(blocks)}_${{:uid}}:\nnop")
            last = block.lines[-1]
            first = next(line for line in block.lines if not line.is_phi)
            function.add(f'call void asm sideeffect {mark}, ""() nounwind', last, first.at - 0.5, False, False)
            blocks.append((key, block.label))
        function.sort()
        texts[key] = str(function)
    machine = sources.machine
    marked = Executable(str(sources.project.path), sources.link(sources.edited(edits, texts)), machine.extensions)
    (measured,) = marked.run([machine.core], options, sources.project.file.function)
    assert isinstance(measured, Profiled)
    at, runs = Counter[int](), Counter[object]()
    for _, address, count, _ in measured.sites:
        at[address & ~1] += count
    for symbol in marked.symbols:
        if found := re.match(rf"{_MARK}(\d+)_", symbol.name):
            runs[blocks[int(found[1])]] += at[symbol.address & ~1]
    return runs


def _as_on_core(graph: Graph, machine: Machine) -> None:
    """The matcher's costs lie between those of cores with a shifter before their adder and of cores without.
    A load extends what it loads, and a branch compares."""
    shifts, rotations, extensions = (0.4, 1, 1) if machine.instructions.assembly.has_barrel_shifter else (1, 3, 2)
    costs = dict.fromkeys(("shl by", "lshr by", "ashr by"), shifts)
    costs |= {"fshl": rotations, "fshr": rotations, "funnel by": 2 + shifts // 1, "sext": extensions}
    tested = {graph.values.get(line.reads[0]) for line in graph.function.lines() if line.text.startswith("br i1 %")}
    for node in graph.nodes:
        is_free = node in tested or (node.name in ("sext", "zext") and node.operands[0].access)
        node.cost = 0 if is_free else costs.get(node.name, node.cost)


def of_own_code(program: Program, sources: Sources, measured: Profiled, options: Options) -> Iterator[Flow]:
    """With the instructions that it uses already in place."""
    machine, edits = sources.machine, program.edits or Edits()
    counts, word = _own_instructions(program.executable, measured), machine.extensions.architecture.word
    hot = {name for name, count in counts.items() if count >= _COLD * measured.instructions}
    functions = {key: own for key, own in sources.functions(hot, edits, lambda *_: True).items() if key[1] in hot}
    runs, matcher = _block_runs(sources, functions, edits, options), own_code.matcher(machine, may_use_state=True)
    for key, module in functions.items():
        style = edits.styles.get(key)
        function = ir.Function(matcher.version(module, key[1], style).text if style else module.functions[key[1]])
        function.widen_result(word)
        addresses = Addresses(function, word, word) if address_bits(word) == word else None
        graph = Graph(function, module.tables, word, matcher.target.products, addresses)
        for line in list(graph.operations):
            graph.lift(line)
        graph.lift_accesses()
        _count(graph.outer_uses())
        _as_on_core(graph, machine)
        flows = {block: Flow(key[1], runs[key, block.label], []) for block in function.blocks}
        for node in (*graph.nodes, *graph.stores):
            if node.line and node.uses:
                flows[node.line.block].nodes.append(node)
        for block, flow in flows.items():
            if flow.runs * len(block.lines) >= _COLD * measured.instructions:
                accesses = {node: node.access.address for node in flow.nodes if node.access}
                registers, loop = Counter(own[:2] for own in accesses.values()), Loop.of(function, block)
                flow.sharing = {node: registers[own[:2]] for node, own in accesses.items()}
                strides = ((node, addresses.stride(own, loop)) for node, own in accesses.items() if addresses and loop)
                flow.strides = {node: stride for node, stride in strides if stride is not None}
                yield flow
