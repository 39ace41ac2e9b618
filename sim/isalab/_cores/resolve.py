"""Turns a core and its custom instructions into the plain numbers that the engine takes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from isalab._base.errors import InputError, nearest, unknown
from isalab._base.library import INSTRUCTIONS
from isalab._cores.core import Core
from isalab._cores.keys import MAX_UNITS
from isalab._ext.definition import Definition, Instruction

_WINDOW_PER_LANE = 16


@dataclass(frozen=True)
class Rule:
    """Cycles until the issue lane and the unit are free again, and until each result is ready."""

    issue: int
    interval: int
    result: int
    second: int
    base: int


@dataclass(frozen=True)
class Class:
    unit: str
    failed: int
    cases: tuple[Rule, ...]


def _own_class(core: Core, name: str) -> Class:
    def cycles(key: str, default: list[int]) -> list[int]:
        values: list[int] = core.get(f"classes.{name}.{key}", default)
        return values

    issue = cycles("issue", [1])
    result = cycles("result", issue)
    columns = (issue, cycles("interval", issue), result, cycles("second", result), cycles("base", [1]))
    # A list that is shorter than the others repeats its last entry.
    cases = [
        Rule(*(column[min(case, len(column) - 1)] for column in columns)) for case in range(max(map(len, columns)))
    ]
    return Class(core[f"classes.{name}.unit"], core.get(f"classes.{name}.failed", 1), tuple(cases))


def _custom_class(core: Core, instruction: Instruction) -> Class:
    timing = instruction.definition.file.timing
    if timing.latency is None:
        cases = _own_class(core, core[f"units.{timing.unit}.custom_class"]).cases
    else:
        cases = (Rule(1, 1, timing.latency, timing.latency, 1),)
    reads, writes = (sum(o.kind == "register" for o in side) for side in (instruction.inputs, instruction.outputs))
    port_cycles = max(1, -(-reads // core["pipeline.read_ports"])) + max(
        0, (writes - 1) // core["pipeline.write_ports"]
    )

    def with_ports(rule: Rule) -> Rule:
        issue = max(rule.issue, port_cycles)
        interval = max(timing.interval or rule.interval, issue)
        return Rule(issue, interval, max(rule.result, issue), max(rule.second, issue), 1)

    return Class(timing.unit, 1, tuple(map(with_ports, cases)))


def _with_unit_settings(core: Core, timing: Class) -> Class:
    cases = timing.cases
    if latency := core.get(f"units.{timing.unit}.latency"):
        cases = (Rule(min(cases[-1].issue, latency), min(cases[-1].interval, latency), latency, latency, latency),)
    if interval := core.get(f"units.{timing.unit}.interval"):
        cases = tuple(replace(rule, interval=interval) for rule in cases)
    return replace(timing, cases=cases)


def classes(core: Core, instructions: Sequence[Instruction]) -> dict[str, Class]:
    """The architecture's classes, then one named `ext_NAME` for each custom instruction."""
    own = {name: _own_class(core, name) for name in core.classes}
    custom = {f"ext_{instruction.name}": _custom_class(core, instruction) for instruction in instructions}
    return {name: _with_unit_settings(core, timing) for name, timing in (own | custom).items()}


def idle_units(core: Core, definitions: Collection[Definition]) -> list[str]:
    """A warning for each setting of a unit that nothing runs on. One that looks mistyped is an error."""
    used = [*core.units, *(definition.file.timing.unit for definition in definitions)]
    idle = {
        key: key.split(".")[1] for key in core.settings if key.startswith("units.") and key.split(".")[1] not in used
    }
    if not idle:
        return []
    library = (Definition.read(INSTRUCTIONS.find(name)).file.timing.unit for name in INSTRUCTIONS.names())
    known = dict.fromkeys([*used, *library])
    for key, unit in idle.items():
        if unit not in known and (core.settings[key].overrides or nearest(unit, known, cutoff=0.7)):
            raise core.error(key, unknown("unit", unit, known))
    return [
        f"{core.settings[key].origin}: has no effect: no enabled instruction runs on '{u}'" for key, u in idle.items()
    ]


def _unit_count(core: Core, unit: str) -> int:
    width: int = core["pipeline.width"]
    count = core.get(f"units.{unit}.count", "width" if unit == "alu" else 1)
    return int({"width": width, "half-width": max(1, width // 2)}.get(count, count))


def _cache(core: Core, name: str) -> dict[str, Any] | None:
    if core[f"{name}.size"] == "perfect":
        return None
    size, ways, line = (core[f"{name}.{key}"] for key in ("size", "ways", "line"))
    sets, rest = divmod(size, ways * line)
    if rest or sets.bit_count() != 1:
        blamed = max(
            (f"{name}.{key}" for key in ("size", "ways", "line")), key=lambda key: core.settings[key].overrides
        )
        raise core.error(blamed, f"{size} bytes in {ways} ways of {line}-byte lines do not make a power of two of sets")
    return {"sets": sets, "ways": ways, "line": line, "replacement": core[f"{name}.replacement"]}


def _tlb(core: Core, name: str) -> dict[str, Any] | None:
    if core[f"{name}.entries"] == "perfect":
        return None
    entries, page, replacement = (core[f"{name}.{key}"] for key in ("entries", "page", "replacement"))
    return {"sets": 1, "ways": entries, "line": page, "replacement": replacement}


def _pipeline(core: Core, instructions: Sequence[Instruction]) -> dict[str, Any]:
    timings = classes(core, instructions).values()
    units = list(dict.fromkeys(timing.unit for timing in timings))
    if len(units) > MAX_UNITS:
        raise InputError(
            f"{core.path}: with the enabled instructions it has {len(units)} units; the limit is {MAX_UNITS}"
        )
    width, out_of_order = core["pipeline.width"], core["pipeline.order"] == "out-of-order"
    window = core.get("pipeline.window", _WINDOW_PER_LANE * width)
    return {
        "width": width,
        "out_of_order": out_of_order,
        # In order, only the fetch queue is left of the window.
        "window": window if out_of_order else min(window, 2 * width),
        "load_queue": core.get("pipeline.load_queue", max(1, window // 2)),
        "store_queue": core.get("pipeline.store_queue", max(1, window // 2)),
        "shift_penalty": core["pipeline.shift_penalty"],
        "mispredict_penalty": core["pipeline.mispredict_penalty"],
        "memory_latency": core["memory.latency"],
        "write_latency": core["memory.write_latency"],
        "tlb_latency": core["memory.tlb_latency"],
        "units": [{"name": unit, "count": _unit_count(core, unit)} for unit in units],
        "classes": [
            {
                "unit": units.index(timing.unit),
                "failed": timing.failed,
                "cases": [
                    {"issue": rule.issue, "interval": rule.interval, "results": [rule.result, rule.second, rule.base]}
                    for rule in timing.cases
                ],
            }
            for timing in timings
        ],
    }


def _hierarchy(core: Core) -> dict[str, Any]:
    return {
        "icache": _cache(core, "icache"),
        "dcache": _cache(core, "dcache"),
        "itlb": _tlb(core, "itlb"),
        "dtlb": _tlb(core, "dtlb"),
        "write_allocate": core["dcache.write_allocate"],
        "fill_buffers": core["dcache.fill_buffers"],
        "write_buffers": core["dcache.write_buffers"],
        "write_buffer_bytes": core["dcache.write_buffer_size"],
        # More than the widest core can fetch while a line fills. It depends on no pipeline key, so that the points of
        # a sweep share one cache simulation.
        "fill_reach": 4096 + 16 * (core["memory.latency"] + core["memory.tlb_latency"]),
        "predictor": {
            **{key: core[f"predictor.{key}"] for key in ("kind", "btb_entries", "counters", "return_stack")},
            "alignment_bits": core.architecture.alignment_bits,
        },
    }


def for_engine(core: Core, instructions: Sequence[Instruction]) -> dict[str, Any]:
    return {"pipeline": _pipeline(core, instructions), "hierarchy": _hierarchy(core)}
