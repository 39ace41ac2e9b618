"""A function in the form: blocks of values, with memory, variables, loops and calls around them.

A block is a list of nodes, each after its operands. Values pass from block to block only in variables. Beside the
operations of semantics, a block has these, with their constant arguments in `table`:

    input                 a variable as the block starts, a load, or an address: see `Block.leaves`
    join (bits)           the sum of its operands, each so many bits above the one before
    field (lowest, bits)  some bits of a value in two's complement
    signed (bits)         a value of so many bits, read as two's complement
    element (stride)      a pointer, moved by an index times so many bytes
    bounded               its operand, which the kernel vouches is within this node's range
    opaque                its operand, which a C compiler is to know nothing of
    wrapping OP (bits)    a shift of so many low bits, by an amount modulo that; the bits above may be anything
    shuffle               lanes of its first two operands, as the third selects them
    operation NAME        the word that a kernel operation gives

Where registers have lanes, a value is one number in each, all within its range, and an array's element is a register.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from isalab._form.values import Node

T = TypeVar("T", bound=Hashable)
OPERATION, WRAPPING = "operation ", "wrapping "


class Parameter(NamedTuple):
    name: str
    kind: Literal["word", "source", "array"]
    """A source is an array that is only read."""


@dataclass(frozen=True)
class Kernel:
    """A function, as yet only the way to build it. Equal ones give equal code."""

    name: str
    level: str
    """Its folder under `workloads/`, by which a profile sorts it."""
    parameters: tuple[Parameter, ...]
    gives_word: bool
    in_place: bool
    """Whether its arrays may be one and the same. They never overlap otherwise."""
    build: Callable[..., object] | None
    """None for a function in C or assembly."""
    options: tuple[tuple[str, Hashable], ...] = ()
    limb: int | None = None
    """The bits that each word of its arrays holds, if not all."""
    multiplies: bool = False
    """Whether it is mostly products of integers."""

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        """The same in every process, as its options must be."""
        build = self.build and f"{self.build.__module__}.{self.build.__qualname__}"
        return f"Kernel({ {**vars(self), 'build': build} })"


@dataclass
class Choices:
    """Ways to build one function that give the same result. The compiler tries them, and keeps the fastest."""

    made: dict[str, Hashable] = field(default_factory=dict)
    offered: dict[str, Sequence[Hashable]] = field(default_factory=dict)

    def taken(self, name: str) -> Hashable:
        return self.made.get(name, self.offered.get(name, [None])[0])

    def pick(self, name: str, options: Sequence[T]) -> T:
        """The first, unless another is being tried."""
        self.offered.setdefault(name, options)
        return next((option for option in options if option == self.made.get(name)), options[0])


@dataclass(eq=False)
class Part:
    """A function, or one that is inlined in it."""

    kernels: tuple[Kernel, ...]
    """The outermost first."""
    choices: Choices


@dataclass(eq=False)
class Region:
    """An array."""

    kind: Literal["parameter", "local", "table", "shared"]
    """One that is shared has its name as a symbol, and outlasts the call."""
    name: str
    group: int
    """Regions of different groups never overlap."""
    bytes: int
    """Of an element."""
    count: int = 0
    entries: tuple[int, ...] = ()
    is_constant: bool = False
    in_flash: bool = False
    escapes: bool = False
    """Whether its address is taken."""
    loaded: set[int] = field(default_factory=set)


@dataclass(eq=False)
class Variable:
    kind: Literal["number", "pointer", "count"]
    """A count is as wide as a pointer."""
    high: int = 0
    region: Region | None = None
    """What a pointer points into."""
    bias: int = 0
    """A pointer that a loop moves stands so many bytes further than its places count from."""
    accumulates: bool = False
    """Whether it is a sum of products, which custom instructions may keep in their state."""


class Place(NamedTuple):
    """So many bytes after a pointer, which is a node. Without one, they count from the start of the region."""

    region: Region
    pointer: int | None
    offset: int
    origin: Hashable = None
    """Places of one group and one origin overlap only if their offsets are equal."""
    moving: Variable | None = None
    """The variable whose bias counts."""

    @property
    def displacement(self) -> int:
        return self.offset - (self.moving.bias if self.moving else 0)


class Load(NamedTuple):
    place: Place
    after: int
    """How many of the block's stores come before it."""


Leaf: TypeAlias = Variable | Load | Place
"""A place stands for its address."""


@dataclass
class Store:
    place: Place
    value: int
    position: int
    """How many of the block's nodes come before it."""
    part: Part
    is_dead: bool = False


class Condition(NamedTuple):
    """Whether two words are equal, or the first is less."""

    relation: Literal["equal", "less"]
    operands: tuple[int, int]
    holds: bool


class Branch(NamedTuple):
    """Forwards over some blocks, or back to the start of a loop."""

    condition: Condition
    target: int


class Call(NamedTuple):
    kernel: Kernel
    arguments: tuple[int, ...]
    result: Variable | None


class Return(NamedTuple):
    values: tuple[int, ...]
    in_any_registers: bool = False


@dataclass(eq=False)
class Block:
    weight: float
    """How often it runs in one call."""
    nodes: list[Node] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    """Of each node."""
    leaves: dict[int, Leaf] = field(default_factory=dict)
    stores: list[Store] = field(default_factory=list)
    outputs: dict[Variable, int] = field(default_factory=dict)
    advances: dict[Variable, int] = field(default_factory=dict)
    """What is added to pointers and counts as it ends."""
    exit: Branch | Call | Return | None = None
    counted: Variable | None = None
    """If it ends a counted loop: the count, which stands for the branch's first operand once it has advanced."""
    exit_part: Part | None = None


@dataclass
class Function:
    kernel: Kernel
    word: int
    parameters: list[Variable]
    blocks: list[Block]
    regions: list[Region]
    inlined: list[Kernel]
    """Itself first."""
    live: list[set[Variable]] = field(default_factory=list)
    """For each block, the variables whose values count after it."""

    def prune(self) -> None:
        """Drops the stores and the variables that nothing reads, and works out `live`."""
        for store in (store for block in self.blocks for store in block.stores):
            region = store.place.region
            store.is_dead |= region.kind == "local" and not region.escapes and store.place.offset not in region.loaded
        self.live = [set() for _ in self.blocks]
        starts: list[set[Variable]] = [set() for _ in range(len(self.blocks) + 1)]
        has_loops = any(
            block.exit.target <= at for at, block in enumerate(self.blocks) if isinstance(block.exit, Branch)
        )
        changed = True
        while changed:
            changed = False
            for at, block in reversed(list(enumerate(self.blocks))):
                live = starts[at + 1] | (starts[block.exit.target] if isinstance(block.exit, Branch) else set())
                live -= {block.exit.result} if isinstance(block.exit, Call) else set()
                if live != self.live[at] or not starts[at]:
                    start = self._read(block, live) | (live - block.outputs.keys())
                    changed |= start != starts[at] and has_loops
                    self.live[at], starts[at] = live, start
        for block, live in zip(self.blocks, self.live, strict=True):
            block.outputs = {variable: node for variable, node in block.outputs.items() if variable in live}

    @staticmethod
    def _read(block: Block, live: set[Variable]) -> set[Variable]:
        if not any(isinstance(leaf, Variable) for leaf in block.leaves.values()):
            return {block.counted} if block.counted else set()
        needed = set(roots(block, live))
        for index in range(max(needed, default=-1), -1, -1):
            if index in needed:
                needed.update(operands_of(block, index))
        read = {leaf for index, leaf in block.leaves.items() if index in needed and isinstance(leaf, Variable)}
        return read | ({block.counted} if block.counted else set())


def operands_of(block: Block, index: int) -> tuple[int, ...]:
    """With the pointer of a load or of an address."""
    leaf = block.leaves.get(index)
    if leaf is None or isinstance(leaf, Variable):
        return block.nodes[index].operands
    pointer = (leaf.place if isinstance(leaf, Load) else leaf).pointer
    return () if pointer is None else (pointer,)


def roots(block: Block, live: set[Variable]) -> list[int]:
    """The nodes that a block is there for."""
    found = [node for variable, node in block.outputs.items() if variable in live]
    for store in block.stores:
        if not store.is_dead:
            found += [store.value] if store.place.pointer is None else [store.value, store.place.pointer]
    match block.exit:
        case Branch(condition, _) if not block.counted:
            found += condition.operands
        case Call(_, arguments, _) | Return(arguments):
            found += arguments
    return found
