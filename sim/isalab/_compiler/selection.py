"""Selects a function's instructions, block by block."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from isalab._compiler.accumulator import Accumulator
from isalab._compiler.cover import Cover, inputs_of, takes_funnels
from isalab._compiler.fusion import with_fused_loads
from isalab._compiler.legaliser import Backend, Ending, Legaliser
from isalab._compiler.recipes import Recipe
from isalab._compiler.repertoire import Repertoire
from isalab._compiler.words import Stored, UnfitError, Use, Word, Words
from isalab._form.functions import Block, Branch, Choices, Function, Part, Variable

# How far an instruction is moved up to get out of a flag's way.
_MAX_HOIST = 40


@dataclass
class Selected:
    block: Block
    items: list[Use | Stored]
    ending: Ending
    live: list[Variable]


@dataclass
class Selection:
    function: Function
    blocks: list[Selected]
    in_state: dict[Variable, bool]
    fitted: set[str]
    """The custom instructions that fit somewhere, whether or not they are used."""

    def customs(self) -> Counter[tuple[str, str]]:
        """How often each custom instruction stands in it, by what it does there."""
        uses = (item for block in self.blocks for item in block.items if isinstance(item, Use))
        return Counter((use.pattern.custom, use.purpose) for use in uses if use.pattern.custom)


def _variables(function: Function) -> list[Variable]:
    """In an order that is the same in every process."""
    found = dict.fromkeys(function.parameters)
    for block in function.blocks:
        found |= dict.fromkeys(
            [*(leaf for leaf in block.leaves.values() if isinstance(leaf, Variable)), *block.outputs]
        )
        found |= dict.fromkeys(block.advances)
    return list(found)


def _in_state(function: Function, words: Words, variables: Sequence[Variable]) -> dict[Variable, bool]:
    found = {}
    for variable in variables:
        writers = [block for block in function.blocks if variable.accumulates and variable in block.outputs]
        is_binary = any(node.op == "clmul" for block in writers for node in block.nodes)
        if writers and function.kernel.limb is None and function.word == words.bits:
            words.part = writers[-1].parts[writers[-1].outputs[variable]]
            choices, kind = words.part.choices, "binary" if is_binary else "integer"
            fits = variable.high >> words.repertoire.accumulator_bits(kind) == 0 and Accumulator(words).exists(
                is_binary
            )
            if (
                fits
                and choices.made.get("sums", "state") == "state"
                and choices.pick("carried", ("state", "words")) == "state"
            ):
                found[variable] = is_binary
    return found


def select(function: Function, choices: Choices, repertoire: Repertoire, backend: Backend) -> Selection:
    outer, fitted, variables = Part((function.kernel,), choices), set[str](), _variables(function)
    in_state = _in_state(function, Words(repertoire, outer, fitted), variables)
    blocks = []
    for at, (block, live) in enumerate(zip(function.blocks, function.live, strict=True)):
        words = Words(repertoire, outer, fitted)
        legaliser = Legaliser(words, backend, block, function.kernel.limb or function.word, takes_funnels(words))
        read = {leaf for leaf in block.leaves.values() if isinstance(leaf, Variable)}
        entering = (function.live[at - 1] if at else set()) & (read | (live - block.outputs.keys()))
        ending = legaliser.run(live, in_state, entering)
        if isinstance(block.exit, Branch):
            is_flag = (
                block.exit.condition.relation == "equal"
                and ending.takes[0].kind == "flag"
                and ending.takes[1].known == 0
            )
            ending.takes = ending.takes[:1] if is_flag else [words.plain(word) for word in ending.takes]
        roots = [*(word for own in ending.outputs.values() for word in own), *ending.takes]
        items = _with_early_stores(Cover(words).run(roots), legaliser.loads)
        items = _with_one_flag(with_fused_loads(items, roots, words, backend), ending, words)
        blocks.append(Selected(block, items, ending, [variable for variable in variables if variable in live]))
    return Selection(function, blocks, in_state, fitted)


def _with_early_stores(items: list[Use | Stored], loads: Sequence[Word]) -> list[Use | Stored]:
    """Each right after its value and the store before it."""
    stores, made = [item for item in items if isinstance(item, Stored)][::-1], set[Word]()
    coming = {word for item in items if isinstance(item, Use) for word in item.outputs}
    ordered: list[Use | Stored] = []
    # A load that the store overwrites has to come first, and so has its pointer.
    pointers = {word.operands[0] for word in loads if word.operands} & coming
    waits_for, last = dict[Stored, Word | None](), None
    for item in items:
        if isinstance(item, Stored):
            waits_for[item] = last
        elif pointers:
            last = next((word for word in item.outputs if word in pointers), last)

    def is_ready(word: Word) -> bool:
        return word in made if word in coming else all(map(is_ready, word.operands))

    for item in items:
        if isinstance(item, Use):
            ordered.append(item)
            made.update(item.outputs)
            # One of a value that is there anyway stays where it is.
            while (
                stores
                and stores[-1].value in made
                and all(map(is_ready, filter(None, (stores[-1].pointer, waits_for[stores[-1]]))))
            ):
                ordered.append(stores.pop())
        elif stores and stores[-1] is item:
            ordered.append(stores.pop())
    return ordered


def _flag_among(words: Sequence[Word]) -> Word | None:
    for word in words:
        if word.kind == "flag":
            return word
    return None


def _writes_flag(item: Use | Stored) -> bool:
    if not isinstance(item, Use) or item.advances is not None:
        return False
    return item.pattern.row.clobbers_flag or item.pattern.row.flag in item.pattern.row.outputs


def _with_one_flag(items: list[Use | Stored], ending: Ending, words: Words) -> list[Use | Stored]:
    """Where a flag would be overwritten before it is read, what does so moves up, or the flag waits in a register."""
    saved: dict[Word, tuple[Word, Recipe | None]] = {}
    at, present, since = 0, None, 0
    while at <= len(items):
        inputs = ending.takes if at == len(items) else item.inputs if isinstance(item := items[at], Use) else []
        flag = _flag_among(inputs)
        if flag is None or flag is present:
            if at < len(items) and _writes_flag(item := items[at]):
                assert isinstance(item, Use)
                present, since = _flag_among(item.outputs), at
            at += 1
            continue
        maker = next(
            before for before in range(min(since, at - 1), -1, -1) if flag in getattr(items[before], "outputs", ())
        )
        if flag not in saved and _hoisted(items, maker, at):
            at, present, since = _restart(items, maker)
            continue
        keeper = None
        if flag not in saved:
            keeper, saved[flag] = _kept(words, flag, items[maker + 1 : maker + 2])
        restorer = _converted(words, *saved[flag])
        restored = next(word for word in restorer.outputs if word.kind == "flag")
        restored.inverted, inputs[inputs.index(flag)] = flag.inverted, restored
        items.insert(at, restorer)
        if keeper:
            items.insert(maker + 1, keeper)
        at, present, since = _restart(items, maker)
    return items


def _restart(items: list[Use | Stored], at: int) -> tuple[int, Word | None, int]:
    """Where to go on from, with the flag as it is there and where that was set."""
    last = next((before for before in range(at - 1, -1, -1) if _writes_flag(items[before])), None)
    outputs: Sequence[Word] = () if last is None else getattr(items[last], "outputs", ())
    return at, _flag_among(outputs), last or 0


def _hoisted(items: list[Use | Stored], maker: int, reader: int) -> bool:
    """Moves the plain operations that overwrite the flag, with what they need, up before the flag's whole chain."""
    start = maker
    while (flag := _flag_among(inputs_of(items[start]))) and maker - start < _MAX_HOIST:
        start = next(before for before in range(start - 1, -1, -1) if flag in getattr(items[before], "outputs", ()))
    moved, needed = list[int](), set[Word]()
    for at in range(reader - 1, start - 1, -1):
        item = items[at]
        if (at > maker and _writes_flag(item)) or needed & set(getattr(item, "outputs", ())):
            inputs = inputs_of(item)
            if (
                not isinstance(item, Use)
                or item.purpose != "plain"
                or any(word.op == "load" and word.number for word in inputs)
            ):
                return False
            moved.append(at)
            needed.update(inputs, *(word.operands for word in inputs if word.op == "load"))
    if flag or not moved:
        return False
    items[start:start] = [items.pop(at) for at in moved][::-1]
    return True


def _kept(words: Words, flag: Word, following: Sequence[Use | Stored]) -> tuple[Use | None, tuple[Word, Recipe | None]]:
    """What saves the flag as it is, unless `following` does. Its register, and the recipe that brings it back."""
    back = words.conversion("copy_bit", (False, False), True)
    if not flag.inverted and flag.plain and flag.plain.source in following:
        return None, (flag.plain, back)
    # A mask needs no zero to start from.
    mask = words.conversion("mask", (True, False), False)
    halve = mask and words.best("halve", Word("result", words.mask, flag.part))
    if halve and len(halve[1].steps) == 1 and _gives_flag(halve[1]):
        keeper, back = _converted(words, flag, mask), halve[1]
    else:
        keeper = _converted(words, flag, words.conversion("copy_bit", (True, False), False))
    return keeper, (next(word for word in keeper.outputs if word.kind != "flag"), back)


def _gives_flag(halve: Recipe) -> bool:
    row, carry = halve.steps[0].pattern.row, halve.outputs[1]
    return not carry.inverted and not halve.customs and row.outputs[carry.at - 1] == row.flag


def _converted(words: Words, word: Word, recipe: Recipe | None) -> Use:
    if recipe is None:
        raise UnfitError("no instruction saves the flag")
    (pattern, sources), words.part = recipe.steps[0], word.part
    return words.use(
        pattern, [words.constant(~source.at) if source.at < 0 else word for source in sources], "copy_bit", True
    )
