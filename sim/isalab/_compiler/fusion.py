"""Puts a custom instruction that loads in the place of a load and the instruction that takes the loaded word.

It has to load once, from a register plus a constant, and may move that register on. Apart from that it is an
instruction with one more input, and is matched and proved as any other is.
"""

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from isalab._compiler import patterns
from isalab._compiler.cover import Cover, inputs_of
from isalab._compiler.legaliser import Backend
from isalab._compiler.patterns import ACCUMULATOR, BIT, WORDS, Feed, Match, Pattern
from isalab._compiler.recipes import plain_inputs, plain_outputs
from isalab._compiler.repertoire import Repertoire
from isalab._compiler.words import Kind, Stored, Use, Word, Words
from isalab._ext.definition import Instruction
from isalab._form import proofs
from isalab._form.functions import Place
from isalab._form.values import Builder

_MAX_ADDRESSINGS = 1024
# Fewer loads in a row hardly pay for setting their pointer up.
_SHORTEST_RUN = 3


def may_overlap(first: Place, second: Place) -> bool:
    return first.region.group == second.region.group and (
        first.origin != second.origin or first.offset == second.offset
    )


class _Addressing(NamedTuple):
    """With these immediates, it loads from so many bytes after its pointer, and moves that by so many."""

    immediates: dict[str, int]
    offset: int
    step: int


@dataclass(frozen=True, eq=False)
class _Loader:
    whole: Pattern
    """As it stands in the program."""
    operation: Pattern
    """Without its pointer and its immediates, and with what it loads as its first input."""
    pointer: str
    bytes: int
    addressings: Mapping[int, Sequence[_Addressing]]
    """By their offsets. Those that stay, or step to the next word, come first."""


def _addressings(instruction: Instruction, pointer: str) -> Iterator[_Addressing]:
    immediates = [operand for operand in instruction.inputs if operand.kind == "immediate"]
    at, address = [operand.name for operand in instruction.inputs].index(pointer), instruction.accesses[0].address
    moved = [instruction.inputs[at]] * (instruction.inputs[at] in instruction.outputs)
    form, bits = replace(instruction.form, outputs=tuple(map(instruction.node_of, [address, *moved]))), address.bits
    for values in itertools.islice(itertools.product(*(range(1 << own.bits) for own in immediates)), _MAX_ADDRESSINGS):
        known, build = {own.name: value for own, value in zip(immediates, values, strict=True)}, Builder([bits])
        given = [0 if own.name == pointer else build.constant(known.get(own.name, 0)) for own in instruction.inputs]
        fixed = build.finish(build.inline(form.pruned(keep=form.inputs), given))
        added = proofs.evaluate(fixed, [[0]])[0]
        sums = [build.cut(build.apply("add", 0, build.constant(own)), bits) for own in added]
        if proofs.agree(fixed, build.finish(sums), bits):
            offset, step = (own - (own >> bits - 1 << bits) for own in (*added, 0)[:2])
            yield _Addressing(known, offset, step)


@functools.lru_cache(maxsize=256)
def _loader(instruction: Instruction, pattern: Pattern) -> _Loader | None:
    access, *others = instruction.accesses
    pointers = [operand for operand in instruction.addressing if operand.kind != "immediate"]
    if others or access.stores or len(pointers) != 1 or pointers[0].bits != access.address.bits:
        return None
    (pointer,), immediates = pointers, [own for own in instruction.inputs if own.kind == "immediate"]
    outputs = [own for own in instruction.outputs if own not in (pointer, access.address)]
    inputs = [access.data, *(own for own in instruction.inputs if own not in (pointer, access.data, *immediates))]
    moves_alone = pointer not in instruction.outputs or {*instruction.sources(pointer)} <= {pointer, *immediates}
    is_plain = all(own.kind != "pair" for own in inputs + outputs) and {*instruction.sources(*outputs)} <= {*inputs}
    if not pointer.registers or not moves_alone or not is_plain or access.data.bits > instruction.word:
        return None
    build = Builder([own.bits for own in inputs])
    given = [inputs.index(own) if own in inputs else build.constant(0) for own in instruction.inputs]
    results = dict(zip(instruction.outputs, build.inline(instruction.form, given), strict=True))
    row = replace(pattern.row, inputs=tuple(own.name for own in inputs), outputs=tuple(own.name for own in outputs))
    operation = Pattern(row, build.finish([results[own] for own in outputs]), pattern.word, pattern.custom)
    addressings: dict[int, list[_Addressing]] = {}
    for way in sorted(_addressings(instruction, pointer.name), key=lambda way: way.step not in (0, access.bytes)):
        addressings.setdefault(way.offset, []).append(way)
    return _Loader(pattern, operation, pointer.name, access.bytes, addressings) if addressings else None


def _feeds(operation: Pattern, theirs: Feed, loaded: int) -> Iterator[Feed]:
    """What another instruction takes, in each order that has `loaded` first."""
    row = operation.row
    others = [source for source in dict.fromkeys([*theirs, ~0]) if source < WORDS]
    kinds = ([ACCUMULATOR] if name in row.state else [BIT] if name == row.flag else others for name in row.inputs[1:])
    return (feed for feed in itertools.product([loaded], *kinds) if {*feed} <= {*theirs, ~0})


@functools.lru_cache(maxsize=1 << 12)
def _equivalent(
    operation: Pattern, other: Pattern, theirs: Feed, loaded: int, needed: tuple[int, ...]
) -> tuple[Feed, dict[int, int]] | None:
    """The feed under which it gives the `needed` outputs of another instruction, and which of its own those are."""
    wanted, feeds = patterns.signatures(other.form, [theirs], other.word)[0], list(_feeds(operation, theirs, loaded))

    def role(pattern: Pattern, output: int) -> object:
        name = pattern.row.outputs[output]
        return name if name in pattern.row.state else name == pattern.row.flag

    for feed, given in zip(feeds, patterns.signatures(operation.form, feeds, operation.word), strict=True):
        found = {
            own: at
            for at in needed
            for own, signature in enumerate(given)
            if (signature, role(operation, own)) == (wanted[at], role(other, at))
            and patterns.proves(Match(operation, feed, own), other.form, theirs, at)
        }
        if sorted(found.values()) == list(needed):
            return feed, found
    return None


class _Option(NamedTuple):
    loader: _Loader
    load: Word
    inputs: dict[str, Word]
    outputs: dict[str, Word]

    @property
    def place(self) -> Place:
        return cast(Place, self.load.source)

    @property
    def array(self) -> object:
        """What its displacement counts from."""
        return self.load.operands[0] if self.load.operands else self.place.region

    def addressings(self, position: int) -> Sequence[_Addressing]:
        """Those that reach its word from a pointer that stands so far into its array."""
        return self.loader.addressings.get(self.place.displacement - position, ())

    @property
    def first_addressing(self) -> _Addressing:
        """If it can be, that which takes the array's pointer as it is."""
        return (self.addressings(0) or self.loader.addressings[min(self.loader.addressings, key=abs)])[0]


def _state_of(pattern: Pattern) -> list[set[str]]:
    return [{*side} & {*pattern.row.state} for side in (pattern.row.inputs, pattern.row.outputs)]


class _Fusion:
    def __init__(self, items: list[Use | Stored], roots: Sequence[Word], words: Words, backend: Backend) -> None:
        self.items, self.words, self.backend = items, words, backend
        self.read = {*roots, *(word for item in items for word in inputs_of(item))}
        self.read |= {pointer for word in self.read if word.op == "load" for pointer in word.operands}
        # For each store, a bit for each item that it has to wait for.
        waits, self.stores = dict[Word, int](), list[tuple[Stored, int]]()
        for at, item in enumerate(items):
            own = functools.reduce(int.__or__, (waits.get(word, 0) for word in inputs_of(item)), 1 << at)
            if isinstance(item, Stored):
                self.stores.append((item, own))
            else:
                waits |= dict.fromkeys(item.outputs, own)

    def _is_in_order(self, at: int, load: Word) -> bool:
        """The back end does not know that item `at` would load, so each store to that place has to need its result."""
        return all(
            count >= load.number and waits >> at & 1
            for count, (store, waits) in enumerate(self.stores)
            if may_overlap(store.place, cast(Place, load.source))
        )

    def options(self, at: int, loaders: Sequence[_Loader]) -> Iterator[_Option]:
        use, words = self.items[at], self.words
        if not isinstance(use, Use) or not use.purpose or use.pattern.row.pairs:
            return
        other = words.repertoire.customs[use.pattern.custom] if use.pattern.custom else use.pattern
        given = dict(zip(plain_inputs(other), use.inputs, strict=False))
        variables = [word for word in dict.fromkeys(given.values()) if word.known is None and word.kind == "word"]
        if len(variables) > WORDS or len(other.row.state) > 1:
            return
        sources = dict(enumerate(variables))
        sources |= {
            BIT if word.kind == "flag" else ~word.number: word for word in given.values() if word not in variables
        }
        numbers = {word: source for source, word in sources.items()}
        theirs = tuple(numbers[given[name]] if name in given else ACCUMULATOR for name in other.row.inputs)
        needed = tuple(own for own, word in enumerate(use.outputs) if word in self.read or word.kind == "state")
        for loader, load in itertools.product(loaders, (word for word in variables if word.op == "load")):
            operation, region = loader.operation, cast(Place, load.source).region
            fits = region.bytes == loader.bytes and not region.in_flash and _state_of(operation) == _state_of(other)
            found = (
                fits and self._is_in_order(at, load) and _equivalent(operation, other, theirs, numbers[load], needed)
            )
            if found:
                feed = zip(plain_inputs(operation)[1:], found[0][1:], strict=False)
                inputs = {name: sources.get(source, words.zero) for name, source in feed}
                outputs = {operation.row.outputs[own]: use.outputs[theirs] for own, theirs in found[1].items()}
                yield _Option(loader, load, inputs, outputs)

    def _pointer(self, option: _Option, displacement: int) -> tuple[Word, list[Use | Stored]]:
        """To so many bytes into its array, and the instructions that make it."""
        words, base, region = self.words, next(iter(option.load.operands), None), option.place.region
        kind: Kind = "word" if self.backend.pointers_are_words else "pointer"
        if base is None or base.op == "address":
            place = Place(region, None, displacement + (cast(Place, base.source).offset if base else 0))
            return Word("address", words.mask, words.part, kind=kind, source=place), []
        if displacement == 0:
            return base, []
        apart = Words(words.repertoire, words.part, set())
        if kind == "pointer":
            use = apart.use(patterns.of_row(self.backend.advance(displacement, region), words.bits), [base])
            use.outputs[0].kind = kind
            return use.outputs[0], [use]
        stand_in = Word("result", words.mask, words.part)
        pointer = apart.apply("add", stand_in, apart.constant(displacement))
        uses = Cover(apart).run([pointer])
        for each in cast(list[Use], uses):
            each.inputs = [base if word is stand_in else word for word in each.inputs]
        return pointer, uses

    def _fused(self, use: Use, option: _Option, addressing: _Addressing, pointer: Word) -> Use:
        whole, words = option.loader.whole, self.words
        given = option.inputs | {name: words.constant(value) for name, value in addressing.immediates.items()}
        inputs = [given.get(name, pointer) for name in plain_inputs(whole)]
        fused = Use(whole, inputs + use.inputs[len(plain_inputs(use.pattern)) :], [], use.part, use.placed, use.purpose)
        fused.op = use.op
        for name in plain_outputs(whole):
            kind: Kind = pointer.kind if name == option.loader.pointer else "flag" if name == whole.row.flag else "word"
            fused.outputs.append(option.outputs.get(name) or Word("result", words.mask, use.part, kind=kind))
        fused.outputs += [word for word in use.outputs if word.kind == "state"]
        return fused

    def runs(self, options: dict[int, list[_Option]]) -> list[list[tuple[int, _Option, _Addressing]]]:
        """Loads that one pointer serves in turn. An item takes the option that starts the longest run."""

        def run_from(first: int, option: _Option, addressing: _Addressing) -> list[tuple[int, _Option, _Addressing]]:
            run, position = [(first, option, addressing)], option.place.displacement - addressing.offset
            for at in (at for at in left if at > first):
                ways = (
                    (own, way)
                    for own in options[at]
                    if own.array is option.array
                    for way in own.addressings(position + run[-1][2].step)
                )
                if found := next(ways, None):
                    position += run[-1][2].step
                    run.append((at, *found))
                elif addressing.step and any(own.array is option.array for own in options[at]):
                    break
            return run

        left, runs = dict.fromkeys(options), []
        while left:
            first = next(iter(left))
            starts = ((own, own.first_addressing) for own in options[first])
            runs.append(max((run_from(first, *start) for start in starts), key=len))
            for at, _, _ in runs[-1]:
                del left[at]
        return runs

    def replace(self, runs: Sequence[list[tuple[int, _Option, _Addressing]]]) -> list[Use | Stored]:
        made = {at: [item] for at, item in enumerate(self.items)}
        for run in runs:
            first, option, addressing = run[0]
            self.words.part, position = self.items[first].part, option.place.displacement - addressing.offset
            pointer, before = self._pointer(option, position)
            for at, option, addressing in run:
                fused = self._fused(cast(Use, self.items[at]), option, addressing, pointer)
                made[at], before, position = [*before, fused], [], position + addressing.step
                moved = dict(zip(plain_outputs(fused.pattern), fused.outputs, strict=False))
                pointer = moved.get(option.loader.pointer, pointer)
            # A loop's pointer has then been moved on already.
            for later in range(at + 1, len(self.items)) if pointer in fused.outputs else ():
                item = self.items[later]
                if made[later] and isinstance(item, Use) and (item.advances, item.inputs) == (position, [option.array]):
                    fused.outputs[fused.outputs.index(pointer)], made[later] = item.outputs[0], []
                    break
        return [item for own in made.values() for item in own]


def _loaders(repertoire: Repertoire) -> list[_Loader]:
    return [loader for own in repertoire.accessing.items() if (loader := _loader(*own))]


def with_fused_loads(
    items: list[Use | Stored], roots: Sequence[Word], words: Words, backend: Backend
) -> list[Use | Stored]:
    """The compiler tries it wherever it fits, only in runs of loads, and nowhere."""
    if not (loaders := _loaders(words.repertoire)):
        return items
    fusion, options = _Fusion(items, roots, words, backend), dict[int, list[_Option]]()
    for at, item in enumerate(items):
        words.part, found = item.part, list(fusion.options(at, loaders))
        words.fitted.update(cast(str, option.loader.whole.custom) for option in found)
        if usable := [option for option in found if option.loader.whole.custom not in words.barred]:
            options[at] = usable

    def is_wanted(run: list[tuple[int, _Option, _Addressing]]) -> bool:
        ways = ("all",) if words.repertoire.use == "always" else ("runs", "all", "none")
        way = items[run[0][0]].part.choices.pick("fused loads", ways)
        return way == "all" or (way == "runs" and len(run) >= _SHORTEST_RUN)

    return fusion.replace(list(filter(is_wanted, fusion.runs(options))))
