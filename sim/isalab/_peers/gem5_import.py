"""Turns a gem5 system with an O3 or a Minor processor into a core. Each figure is a sum of gem5's own delays."""

import re
from dataclasses import dataclass
from pathlib import Path

from isalab._base import engine
from isalab._base.errors import InputError
from isalab._cores.keys import MAX_WIDTH, MAX_WINDOW
from isalab._peers import gem5_config
from isalab._peers.gem5_config import Part
from isalab._peers.gem5_memory import memory_system
from isalab._peers.imported import Imported
from isalab._sets import PEERS

# What cannot change the time that one thread of integer code takes.
_NO_MATTER = re.compile(
    r"type|children|eventq_index|activity|checker|cpu_id|socket_id|decoder|do_\w+|function_trace\w*|interrupts|isa|mmu"
    r"|max_(insts|loads)_\w+|power_\w+|pwr_\w+|p_state_\w+|default_p_state|progress_interval|simpoint_\w+|smt\w+"
    r"|switched_out|syscallRetryLatency|tracer|workload|\w*ComSize|numPhys(Float|Vec|VecPred|Mat)Regs|numRobs"
    r"|\w*[tT]rapLatency|threadPolicy|enableIdling|executeSetTrace\w+|[id]tb|profile|wait_for_remote_gdb"
)
# What has no key here, and the value at which it is modelled all the same.
_MODELLED_AT = {
    "numThreads": "1",
    "needsTSO": "false",
    "LSQCheckLoads": "true",
    "LFSTSize": "1024",
    "store_set_clear_period": "250000",
    "cacheLoadPorts": "200",
    "cacheStorePorts": "200",
    "issueToExecuteDelay": "1",
    **{f"{a}To{b}Delay": "1" for a in ("commit", "iew", "rename", "decode") for b in ("Fetch", "Decode", "Rename")},
    "commitToIEWDelay": "1",
    "renameToROBDelay": "1",
    **{f"{stage}CycleInput": "true" for stage in ("fetch2", "decode", "execute")},
    "fetch1LineSnapWidth": "0",
    "executeMemoryWidth": "0",
    "executeAllowEarlyMemoryIssue": "true",
}
SERIALISING = {"status_read": "before", "status_write": "both"}


@dataclass(frozen=True)
class _Operation:
    """An operation class, as one kind of unit serves it."""

    unit: Part
    count: int
    latency: int
    interval: int


def op_class(ours: str) -> str:
    """gem5's operation class for one of our timing classes."""
    kinds = {"IntMult": ("mul", "mla"), "MemRead": ("load", "swap", "preload"), "MemWrite": ("store",)}
    return next((name for name, starts in kinds.items() if ours != "multiple" and ours.startswith(starts)), "IntAlu")


def _o3_units(cpu: Part) -> list[tuple[str, _Operation]]:
    served = []
    for unit in cpu.one("fuPool").all("FUList"):
        for operation in unit.all("opList"):
            latency = operation.number("opLat", least=1)
            timing = _Operation(unit, unit.number("count"), latency, 1 if operation.flag("pipelined") else latency)
            served.append((operation.text("opClass"), timing))
    return served


def _minor_units(cpu: Part, found: Imported) -> list[tuple[str, _Operation]]:
    served = []
    for unit in cpu.one("executeFuncUnits").all("funcUnits"):
        names = [each.text("opClass") for each in unit.one("opClasses").all("opClasses")]
        timing = _Operation(unit, 1, unit.number("opLat", least=1), unit.number("issueLat", least=1))
        served += [(name, timing) for name in names]
        if {"IntAlu", "IntMult", "MemRead", "MemWrite"} & {*names}:
            for key in ("timings", "cantForwardFromFUIndices"):
                if unit.text(key):
                    found.leave_out(f"{unit.name}.{key}", "not modelled; an operation takes its unit's opLat")
    return served


def _units(cpu: Part, served: list[tuple[str, _Operation]], hit: int, found: Imported) -> None:
    """`hit`: the cycles that a load takes after its unit has worked out the address."""
    by_class = {
        name: [operation for other, operation in served if other == name and operation.count]
        for name in ("IntAlu", "IntMult", "MemRead", "MemWrite")
    }
    pools: dict[frozenset[Part], str] = {}
    unit_of, timing_of = {}, {}
    for (name, operations), ours in zip(by_class.items(), ("alu", "mul", "mem", "store"), strict=True):
        if not operations:
            raise InputError(f"{cpu.path}: [{cpu.name}]: no unit serves {name}, which gem5 would then not time")
        pool = frozenset(operation.unit for operation in operations)
        if any(pool & other for other in pools if other != pool):
            found.leave_out(name, "shares some of its units with another class, and is given its own")
        if len({(operation.latency, operation.interval) for operation in operations}) > 1:
            found.leave_out(name, "its units differ, and all are taken to be as the first")
        unit_of[name], timing_of[name] = pools.setdefault(pool, ours), operations[0]
        found.set(name, {f"units.{unit_of[name]}.count": sum(operation.count for operation in operations)})
    if unit_of["IntMult"] != "mul":
        found.leave_out("IntMult", "shares the ALUs, so `units.mul` has no effect on it")
    for ours in engine.facts(PEERS.gem5_architecture).classes:
        name = op_class(ours)
        timing = timing_of[name]
        keys = {"unit": unit_of[name], "result": timing.latency + hit * (name == "MemRead")}
        keys |= {"interval": timing.interval} if timing.interval > 1 else {}
        keys |= {"serialises": SERIALISING[ours]} if ours in SERIALISING else {}
        found.set(name, {f"classes.{ours}.{key}": value for key, value in keys.items()})


def _predictor(cpu: Part, found: Imported) -> None:
    predictor = cpu.one("branchPred")
    if predictor.type == "LocalBP":
        # gem5 gives this table's size in bits.
        keys = {
            "kind": "bimodal",
            "counters": predictor.number("localPredictorSize") // predictor.number("localCtrBits", 1),
        }
    elif predictor.type == "TournamentBP":
        sizes = {key: predictor.number(f"{key}PredictorSize", least=1) for key in ("local", "global", "choice")}
        keys = {"kind": "tournament", "counters": sizes["local"], "history_bits": sizes["global"].bit_length() - 1}
        if (sizes["choice"], predictor.number("localHistoryTableSize")) != (sizes["global"], sizes["local"]):
            found.leave_out(predictor.name, "the choice and history tables are given the global and local sizes")
    else:
        keys = {"kind": "tournament", "counters": 4096, "history_bits": 14}
        found.leave_out(predictor.name, f"{predictor.type} is replaced by a large tournament predictor")
    for key, bits in predictor.values.items():
        if key.endswith("CtrBits") and bits != "2":
            found.leave_out(f"{predictor.name}.{key}", f"counters have 2 bits, not {bits}")
    if "btb" in predictor.values:
        keys["btb_entries"] = predictor.one("btb").number("numEntries")
    else:
        keys["btb_entries"] = predictor.number("BTBEntries")
    if "ras" in predictor.values:
        keys["return_stack"] = sum(stack.number("numEntries") for stack in predictor.all("ras"))
    else:
        keys["return_stack"] = predictor.number("RASSize")
    for indirect in predictor.all("indirectBranchPred") if "indirectBranchPred" in predictor.values else ():
        found.leave_out(indirect.name, "an indirect branch is predicted to go where it went last")
    found.set(predictor.name, {f"predictor.{key}": value for key, value in keys.items()})


def _width(cpu: Part, found: Imported, *keys: str) -> int:
    """The narrowest of these stages."""
    widths = {key: cpu.number(key, least=1) for key in keys}
    return found.at_most(f"{cpu.name}.{keys[0]}", min(widths.values()), MAX_WIDTH)


def _o3(cpu: Part, fetch_hit: int, found: Imported) -> dict[str, object]:
    queues = {
        "window": "numROBEntries",
        "issue_queue": "numIQEntries",
        "load_queue": "LQEntries",
        "store_queue": "SQEntries",
    }
    sizes = {ours: found.at_most(f"{cpu.name}.{key}", cpu.number(key), MAX_WINDOW) for ours, key in queues.items()}
    issue = _width(cpu, found, "issueWidth")
    for key, needed in (("wbWidth", issue), ("squashWidth", issue), ("fetchQueueSize", issue)):
        if key in cpu.values and cpu.number(key) < needed:
            found.leave_out(f"{cpu.name}.{key}", "is below the issue width, and taken to hold nothing up")
    for key, needed in (
        ("numPhysIntRegs", PEERS.gem5_registers + sizes["window"]),
        ("numPhysCCRegs", 3 * sizes["window"]),
    ):
        if cpu.number(key) < needed:
            found.leave_out(f"{cpu.name}.{key}", "physical registers are taken never to run out")
    return sizes | {
        "order": "out-of-order",
        "width": issue,
        "fetch_width": _width(cpu, found, "fetchWidth", "decodeWidth", "renameWidth", "dispatchWidth"),
        "commit_width": _width(cpu, found, "commitWidth"),
        # A place is taken at rename, and free once commit has heard of the result, has retired it a cycle later, and
        # has told rename.
        "window_delay": cpu.total("renameToIEWDelay", "iewToCommitDelay", "commitToRenameDelay") + 1,
        # The news goes through commit to fetch, which squashes in one cycle and asks the cache in the next.
        "mispredict_penalty": cpu.total("iewToCommitDelay", "commitToFetchDelay")
        + 2
        + cpu.total("fetchToDecodeDelay", "decodeToRenameDelay", "renameToIEWDelay"),
        "fetch_block": cpu.number("fetchBufferSize"),
        "fetch_block_penalty": max(0, fetch_hit - 1),
        "store_sets": cpu.number("SSITSize"),
        "alias_bytes": max(4, 1 << min(12, cpu.number("LSQDepCheckShift"))),
    }


def _minor(cpu: Part, fetch_hit: int, found: Imported) -> dict[str, object]:
    found.leave_out(cpu.name, "Minor's buffers and memory queues are taken to hold nothing up")
    cpu.asked.update(key for key in cpu.values if re.search("BufferSize|QueueSize|LSQ|Memory|FetchLimit", key))
    if cpu.values.get("fetch1LineSnapWidth") == cpu.values.get("fetch1LineWidth"):
        cpu.asked.add("fetch1LineSnapWidth")
    ahead = cpu.total("fetch1ToFetch2ForwardDelay", "fetch2ToDecodeForwardDelay", "decodeToExecuteForwardDelay")
    return {
        "order": "in-order",
        "width": _width(cpu, found, "executeIssueLimit"),
        "fetch_width": _width(cpu, found, "decodeInputWidth", "executeInputWidth"),
        "commit_width": _width(cpu, found, "executeCommitLimit"),
        # The first fetch stage hears of a branch from execute, or of a prediction from the second, and asks the cache.
        "mispredict_penalty": cpu.number("executeBranchDelay") + 1 + ahead,
        "taken_penalty": cpu.total("fetch1ToFetch2BackwardDelay", "fetch1ToFetch2ForwardDelay"),
        "fetch_block": cpu.number("fetch1LineWidth") or cpu.one("system").number("cache_line_size"),
        "fetch_block_penalty": max(0, fetch_hit - 1),
    }


def _processor(path: Path, parts: dict[str, Part], found: Imported) -> Part:
    processors = [part for part in parts.values() if "icache_port" in part.values or part.type.endswith("CPU")]
    timed = [part for part in processors if part.type.endswith(("O3CPU", "MinorCPU"))]
    if not timed:
        kinds = ", ".join(dict.fromkeys(part.type for part in processors)) or "no processor"
        raise InputError(f"{path}: the system has {kinds}; only an O3 or a Minor processor can be imported")
    for other in processors:
        if other is not timed[0]:
            found.leave_out(other.name, f"only {timed[0].name} is imported")
    if kinds := ", ".join(isa.type for isa in timed[0].all("isa") if isa.type != f"{PEERS.gem5_name}ISA"):
        found.leave_out(timed[0].name, f"it runs {kinds}, and becomes an {PEERS.gem5_name.upper()} core")
    if "root" in parts and parts["root"].values.get("full_system", "").lower() == "true":
        found.leave_out("root.full_system", "there is no operating system, and TLBs always hit")
    return timed[0]


def read(path: Path, text: str) -> Imported:
    found = Imported(path)
    cpu = _processor(path, gem5_config.read(path, text), found)
    megahertz = gem5_config.TICKS_PER_MICROSECOND / cpu.period
    summary = f"gem5's {cpu.type}, from {path.name}"
    found.set(cpu.name, {"summary": summary, "clock_mhz": round(megahertz, 3), "pipeline.micro_ops": "gem5"})
    fetch_hit, load_hit = memory_system(cpu, found)
    is_o3 = cpu.type.endswith("O3CPU")
    keys = (_o3 if is_o3 else _minor)(cpu, fetch_hit, found)
    # What equals the width is left to follow it, so that the width can be swept.
    keys = {key: value for key, value in keys.items() if not (key.endswith("_width") and value == keys["width"])}
    # gem5 has no limit on register ports.
    keys |= {"read_ports": 16, "write_ports": 16}
    found.set(cpu.name, {f"pipeline.{key}": value for key, value in keys.items()})
    _predictor(cpu, found)
    _units(cpu, _o3_units(cpu) if is_o3 else _minor_units(cpu, found), load_hit, found)
    for key, value in cpu.values.items():
        if key not in cpu.asked and not _NO_MATTER.fullmatch(key) and _MODELLED_AT.get(key) != value.lower():
            found.leave_out(f"{cpu.name}.{key}", f"{value:.40} has no counterpart")
    return found
