"""Runs one program in the engine on any number of cores, and checks its answer."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from isalab import _engine
from isalab._base.errors import (
    InputError,
    IsalabError,
    LackingError,
    LimitReachedError,
    RunError,
    StackOverflowError,
    TooLargeError,
    UnsuitableError,
    unknown,
)
from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions

DEFAULT_MAX_INSTRUCTIONS = 4_000_000_000
MEMO_BYTES = 128 << 20
MAX_LINES_IN_A_RUN = 1 << 23
"""Of all its caches together. A line takes 32 bytes of the host's memory."""
_ABORTS_EXIT_CODE = 134
_ERRORS: dict[type[Exception], type[IsalabError]] = {
    _engine.BadInput: InputError,
    _engine.GuestFault: RunError,
    _engine.LimitReached: LimitReachedError,
    _engine.Lacking: LackingError,
    _engine.OtherChip: UnsuitableError,
    _engine.TooLarge: TooLargeError,
    _engine.StackInData: StackOverflowError,
}


@dataclass(frozen=True)
class Stretch:
    """Instructions of the measured part, counted from its start or from the first call of `function`."""

    function: str | None
    skip: int
    count: int


@dataclass(frozen=True)
class Surroundings:
    """All that a guest can learn of the world."""

    arguments: Sequence[str] = ()
    stdin: bytes = b""
    folder: str | None = None


@dataclass(frozen=True)
class Options:
    regions: Sequence[str] = ()
    max_instructions: int = DEFAULT_MAX_INSTRUCTIONS
    memo_bytes: int = MEMO_BYTES
    """For all the cores of one run together. 0 turns the memo off."""
    stop: _engine.Stop = field(default_factory=_engine.Stop)
    log: Stretch | None = None
    profile: bool = False
    surroundings: Surroundings = Surroundings()

    @staticmethod
    def of(max_instructions: int | None, no_memo: bool, regions: Sequence[str] = ()) -> "Options":
        return Options(regions, max_instructions or DEFAULT_MAX_INSTRUCTIONS, 0 if no_memo else MEMO_BYTES)


@dataclass(frozen=True)
class Measurement:
    cycles: int
    instructions: int
    exit_code: int
    aborted: bool
    stdout: str
    stderr: str
    cycles_by_cause: dict[str, int]
    regions: dict[str, dict[str, int]]
    custom_instructions: dict[str, int]
    micro_operations: dict[str, int]
    events: dict[str, int]
    footprint: dict[str, int] | None
    """On a chip: the bytes of `flash`, of `data`, and of `stack` at its deepest."""
    warnings: list[str]
    memo: dict[str, int] = field(compare=False)
    passages: list[dict[str, int]] = field(compare=False)
    """The cycles in which each micro-operation of `Options.log` passed each stage."""

    @property
    def ipc(self) -> float:
        return self.instructions / self.cycles if self.cycles else 0.0


@dataclass(frozen=True)
class Profiled(Measurement):
    """What `Options.profile` gives."""

    contexts: list[dict[str, Any]]
    """Each function, once for each chain of calls to it: its `caller` (context and address) and its `calls`."""
    sites: list[tuple[int, int, int, dict[str, int]]]
    """Context, address, executions and cycles by cause."""
    stack: int


@dataclass(frozen=True)
class Frame:
    function: str
    file: str | None
    line: int | None


class Executable:
    """`label` names it in messages."""

    def __init__(self, label: str, elf: bytes, extensions: Extensions) -> None:
        self.label, self.elf = label, elf
        with self._named_errors():
            self._program = _engine.Program(elf)
        described = json.loads(self._program.describe())
        if described["machine"] != (wanted := extensions.architecture.elf_machine):
            raise UnsuitableError(f"{label}: the program is for {described['machine']}, and the core for {wanted}")
        if extensions.architecture.instruction_set == "thumb" and described["entry"] % 2 == 0:
            hint = "if it is Thumb code, its linker script must name the first function with ENTRY"
            raise UnsuitableError(f"{label}: the program starts in ARM state, and the core has only Thumb; {hint}")
        self.symbols: list[dict[str, Any]] = described["symbols"]
        self.extensions = extensions.as_built(described["note"], label)
        if chip := extensions.architecture.chip:
            with self._named_errors():
                self._program.check_fit(extensions.architecture.name, json.dumps(asdict(chip)))

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except (_engine.BadInput, _engine.GuestFault) as error:
            raise _ERRORS[type(error)](f"{self.label}: {error}") from None

    def _function(self, name: str) -> int:
        functions = [symbol for symbol in self.symbols if symbol["code"]]
        addresses = {symbol["address"] for symbol in functions if symbol["name"] == name}
        if not addresses:
            cause = unknown("function", name, dict.fromkeys(symbol["name"] for symbol in functions))
            hint = "(one that was inlined has no symbol)" if functions else "(the file was stripped of its symbols)"
            raise InputError(f"{self.label}: {cause} {hint}")
        if len(addresses) > 1:
            raise InputError(f"{self.label}: {len(addresses)} functions are named '{name}'")
        return int(addresses.pop())

    def arrays(self, prefix: str) -> dict[str, dict[str, Any]]:
        return {
            s["name"].removeprefix(prefix): s for s in self.symbols if s["name"].startswith(prefix) and not s["code"]
        }

    def _in_memory_order(self, data: bytes, word: int) -> bytes:
        """Words stand lowest first, but each has the core's byte order. This is its own inverse."""
        step = word // 8
        if self.extensions.architecture.byte_order == "little":
            return data
        return b"".join(data[at : at + step][::-1] for at in range(0, len(data), step))

    def disassembly(self) -> list[tuple[int, str, str]]:
        """The address, the encoding and the text of each instruction."""
        return self._program.disassemble(self.extensions.architecture.name, json.dumps(self.extensions.for_engine()))

    def frames(self, addresses: Collection[int]) -> dict[int, tuple[Frame, ...]]:
        """The function at each address, then those inlined there, outermost first."""
        found = json.loads(self._program.frames(list(addresses)))
        return {at: tuple(Frame(**frame) for frame in frames) for at, frames in zip(addresses, found, strict=True)}

    def segments(self) -> list[tuple[int, bytes]]:
        return self._program.segments()

    def listing(self) -> str:
        names = {symbol["address"]: symbol["name"] for symbol in self.symbols if symbol["code"]}
        lines = self.disassembly()
        return "".join(
            (f"\n{names[address]}:\n" if address in names else "") + f"{address & ~1:8x}  {word:8}  {text}\n"
            for address, word, text in lines
        ).lstrip("\n")

    def run(self, cores: Sequence[Core], options: Options, function: str | None = None) -> list[Measurement]:
        """Measures all calls of a function, or else the whole program."""
        job: dict[str, Any] = {"inputs": [], "outputs": [], "measured": self._function(function) if function else None}
        measurements = self._simulate(cores, options, job)[0]
        if function and not measurements[0].instructions:
            raise RunError(f"{self.label}: {function} was never called, or only where it was inlined")
        return measurements

    def run_and_read(self, start: int, length: int, core: Core) -> tuple[Measurement, bytes]:
        """The whole program, and what a part of memory holds at its end."""
        job = {"inputs": [], "outputs": [(start, length)], "measured": None}
        (measurement,), (data,) = self._simulate([core], Options(), job)
        return measurement, bytes(data)

    def call(
        self, inputs: Mapping[str, int], word: int, cores: Sequence[Core], options: Options
    ) -> tuple[list[Measurement], dict[str, int]]:
        """Measures its function `operation`. Numbers go into its `in_NAME` arrays and come from its `out_NAME` ones."""
        outputs = self.arrays("out_")
        wanted = [(symbol["address"], symbol["size"]) for symbol in outputs.values()]
        job = {"inputs": self.placed(inputs, word), "outputs": wanted, "measured": self._function("operation")}
        measurements, data = self._simulate(cores, options, job)
        return measurements, self.numbers(data, word)

    def numbers(self, arrays: Sequence[Sequence[int]], word: int) -> dict[str, int]:
        """From the bytes of each `out_NAME`."""
        numbers = (int.from_bytes(self._in_memory_order(bytes(array), word), "little") for array in arrays)
        return dict(zip(self.arrays("out_"), numbers, strict=True))

    def place_of(self, function: str, core: Core, options: Options) -> range:
        """The instructions of the whole run that its one call takes."""
        job = {"inputs": [], "outputs": [], "measured": self._function(function)}
        job = self._job([resolve.for_engine(core, self.extensions)], options, job)
        with self._named_errors():
            outcome = json.loads(self._program.simulate(json.dumps(job), options.stop))
        return range(outcome["instructions_before"], outcome["instructions_before"] + outcome["instructions"])

    def compare(
        self, inputs: Sequence[Mapping[str, int]], word: int, core: Core, options: Options
    ) -> list[dict[str, Any]]:
        """Where this core could tell a call of `operation` on the first inputs from one on the second."""
        first, second = (self.placed(numbers, word) for numbers in inputs)
        job = {"inputs": first, "outputs": [], "measured": self._function("operation")}
        job = self._job([resolve.for_engine(core, self.extensions)], options, job)
        with self._named_errors():
            return list(json.loads(self._program.compare(json.dumps(job), json.dumps(second), options.stop)))

    def placed(self, inputs: Mapping[str, int], word: int) -> list[tuple[int, list[int]]]:
        return [
            (symbol["address"], list(self._in_memory_order(inputs[name].to_bytes(symbol["size"], "little"), word)))
            for name, symbol in self.arrays("in_").items()
            if name in inputs
        ]

    def _job(self, cores: Sequence[dict[str, Any]], options: Options, job: dict[str, Any]) -> dict[str, Any]:
        chip, log = self.extensions.architecture.chip, options.log
        return job | {
            "architecture": self.extensions.architecture.name,
            "chip": chip and asdict(chip),
            "custom": self.extensions.for_engine(),
            "micro_ops": cores[0]["micro_ops"],
            "cores": [{part: core[part] for part in ("pipeline", "hierarchy")} for core in cores],
            "regions": [self._function(name) for name in dict.fromkeys(options.regions)],
            "max_instructions": options.max_instructions,
            "memo_bytes": options.memo_bytes,
            "log": log and asdict(log) | {"function": self._function(log.function) if log.function else None},
            "profile": options.profile,
            "surroundings": asdict(options.surroundings) | {"stdin": list(options.surroundings.stdin)},
        }

    def _simulate(
        self, cores: Sequence[Core], options: Options, job: dict[str, Any]
    ) -> tuple[list[Measurement], list[Any]]:
        """Cores share a run if they have the same micro-operations, as far as there is room for their caches."""
        runs: dict[tuple[str, int], dict[int, dict[str, Any]]] = {}
        shares, lines = dict[str, int](), 0
        for index, core in enumerate(cores):
            resolved = resolve.for_engine(core, self.extensions)
            if (hierarchy := repr(resolved["hierarchy"])) not in shares:
                lines += resolve.cache_lines(resolved)
                shares[hierarchy] = lines // MAX_LINES_IN_A_RUN
            runs.setdefault((resolved["micro_ops"], shares[hierarchy]), {})[index] = resolved
        found: dict[int, Measurement] = {}
        for run in runs.values():
            measurements, outputs = self._run(self._job(list(run.values()), options, job), options)
            found.update(zip(run, measurements, strict=True))
        return [found[index] for index in range(len(cores))], outputs

    def _run(self, job: dict[str, Any], options: Options) -> tuple[list[Measurement], list[Any]]:
        instructions, regions = self.extensions.instructions, list(dict.fromkeys(options.regions))
        with self._named_errors():
            outcome = json.loads(self._program.simulate(json.dumps(job), options.stop))
        classes = _engine.classes(self.extensions.architecture.name) + [f"ext_{i.name}" for i in instructions]
        shared = {
            key: outcome[key] for key in ("instructions", "exit_code", "stdout", "stderr", "footprint", "warnings")
        }
        # Without symbols, all that shows of a call of our `abort` is its exit code.
        shared["aborted"] = outcome["aborted"] or (not self.symbols and outcome["exit_code"] == _ABORTS_EXIT_CODE)
        shared["custom_instructions"] = {i.name: n for i, n in zip(instructions, outcome["custom_counts"], strict=True)}
        shared["micro_operations"] = {name: n for name, n in zip(classes, outcome["class_counts"], strict=True) if n}

        def measurement(timing: dict[str, Any]) -> Measurement:
            rows = zip(regions, outcome["regions"], timing["region_cycles"], strict=True)
            measured = Measurement(
                cycles=timing["cycles"],
                cycles_by_cause=dict(timing["cycles_by_cause"]),
                regions={
                    name: {"calls": c["calls"], "cycles": n, "instructions": c["instructions"]} for name, c, n in rows
                },
                events=timing["events"],
                memo=timing["memo"],
                passages=timing["passages"],
                **shared,
            )
            if not (profile := outcome["profile"]):
                return measured
            causes = list(measured.cycles_by_cause)
            accounts = ({causes[cause]: cycles for cause, cycles in account} for account in timing["accounts"])
            sites: list[Any] = [(*site, account) for site, account in zip(profile["sites"], accounts, strict=True)]
            return Profiled(**vars(measured), contexts=profile["contexts"], sites=sites, stack=profile["stack"])

        return [measurement(timing) for timing in outcome["timings"]], outcome["outputs"]
