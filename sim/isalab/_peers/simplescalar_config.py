"""Between cores and the options of SimpleScalar's `sim-outorder`."""

import re
from pathlib import Path

from isalab._base.errors import InputError, unknown
from isalab._cores.core import Core
from isalab._ext.encoding import Extensions
from isalab._peers.exported import Exported
from isalab._peers.imported import Imported
from isalab._sets import PEERS

# As `sim-outorder -dumpconfig` prints them.
_DEFAULTS = {
    **{"fetch:ifqsize": "4", "fetch:mplat": "3", "fetch:speed": "1", "decode:width": "4", "issue:width": "4"},
    **{"issue:inorder": "false", "issue:wrongpath": "true", "commit:width": "4", "ruu:size": "16", "lsq:size": "8"},
    **{"bpred": "bimod", "bpred:bimod": "2048", "bpred:2lev": "1 1024 8 0", "bpred:comb": "1024", "bpred:ras": "8"},
    **{"bpred:btb": "512 4", "lsq:perfect": "false", "mem:lat": "18 2", "mem:width": "8", "mem:pipelined": "true"},
    **{"cache:dl1": "dl1:128:32:4:l", "cache:dl1lat": "1", "cache:dl2": "ul2:1024:64:4:l", "cache:dl2lat": "6"},
    **{"cache:il1": "il1:512:32:1:l", "cache:il1lat": "1", "cache:il2": "dl2", "cache:il2lat": "6"},
    **{"tlb:itlb": "itlb:16:4096:4:l", "tlb:dtlb": "dtlb:32:4096:4:l", "tlb:lat": "30"},
    **{"res:ialu": "4", "res:imult": "1", "res:memport": "2"},
}
# These leave the timing of integer code as it is, or are named if they are set otherwise.
_OF_NO_MATTER = ("seed", "nice", "res:fpalu", "res:fpmult", "v", "d", "i", "q", "h", "redir:sim", "redir:prog")
_OFF = {"max:inst": "0", "trigger:inst": "0", "fastfwd": "0", "profile": "false", "bugcompat": "false"}
_OFF |= {"cache:flush": "false", "cache:icompress": "false"}
_NAMED = ("bpred:spec_update", "ptrace", "pcstat", "chkpt", "config", "dumpconfig")
_REPLACEMENT = {"l": "lru", "f": "round-robin"}
# Fetch, and dispatch, come on top of `-fetch:mplat`.
_FRONT_END = 2


class _Options:
    def __init__(self, path: Path, text: str) -> None:
        self.path, self.values, self.lines = path, {**_DEFAULTS, **_OFF}, dict[str, int]()
        known = [*self.values, *_OF_NO_MATTER, *_NAMED]
        for number, line in enumerate(text.split("\n"), 1):
            start, *options = re.split(r"(?:^|\s)-(?=[a-zA-Z])", line.partition("#")[0])
            if start.strip():
                raise InputError(f"{path}:{number}: '{start.strip():.60}' is no option; each starts with a dash")
            for name, *values in map(str.split, options):
                if name not in known:
                    raise InputError(
                        f"{path}:{number}: {unknown('option', f'-{name}', (f'-{each}' for each in known))}"
                    )
                self.values[name], self.lines[name] = " ".join(values) or "true", number
        if not self.lines:
            raise InputError(f"{path}: holds no option of SimpleScalar's, and no section of gem5's")

    def error(self, name: str, wanted: str) -> InputError:
        return InputError(
            f"{self.path}:{self.lines.get(name)}: -{name}: must be {wanted}, not '{self.values[name]:.60}'"
        )

    def numbers(self, name: str) -> list[int]:
        count = len(_DEFAULTS[name].split())
        if not re.fullmatch(" ".join([r"[0-9]{1,9}"] * count), self.values[name]):
            raise self.error(name, f"{count} whole number{'s' * (count > 1)}")
        return [int(word) for word in self.values[name].split()]

    def number(self, name: str) -> int:
        return self.numbers(name)[0]

    def flag(self, name: str) -> bool:
        words = {"true": True, "t": True, "on": True, "1": True, "false": False, "f": False, "off": False, "0": False}
        if self.values[name].lower() not in words:
            raise self.error(name, "true or false")
        return words[self.values[name].lower()]

    def cache(self, name: str, found: Imported) -> tuple[int, int, int, str] | None:
        """Sets, line size, ways and policy."""
        if self.values[name].lower() == "none":
            return None
        if not (parts := re.fullmatch(r"[^:]+:([0-9]{1,9}):([0-9]{1,9}):([0-9]{1,9}):([lfr])", self.values[name])):
            raise self.error(name, "NAME:SETS:LINE:WAYS:POLICY, or none")
        if parts[4] == "r":
            found.leave_out(f"-{name}", "random replacement is taken as LRU")
        return int(parts[1]), int(parts[2]), int(parts[3]), _REPLACEMENT.get(parts[4], "lru")


def _import_memory(options: _Options, found: Imported) -> None:
    line, has_l2 = 32, False
    for ours, name in (("icache", "cache:il1"), ("dcache", "cache:dl1"), ("l2", "cache:dl2")):
        if options.values[name].lower() in ("dl1", "dl2"):
            found.leave_out(f"-{name}", "the instruction cache is a copy of the one named, not the same one")
            name = f"cache:{options.values[name].lower()}"
        if (cache := options.cache(name, found)) is None:
            found.set(f"-{name}", {f"{ours}.size": "none" if ours == "l2" else "perfect"})
            continue
        sets, line, ways, policy = cache
        has_l2 = ours == "l2"
        keys = {"size": sets * line * ways, "ways": ways, "line": line, "replacement": policy}
        found.set(f"-{name}", {f"{ours}.{key}": value for key, value in keys.items()})
    if options.values["cache:il2"].lower() != ("dl2" if has_l2 else "none") or (
        has_l2 and options.number("cache:il2lat") != options.number("cache:dl2lat")
    ):
        found.leave_out("-cache:il2", "instructions are taken to share the data's second level")
    if options.number("cache:il1lat") != 1:
        found.leave_out("-cache:il1lat", "a hit in the instruction cache is taken to cost nothing")
    first, later = options.numbers("mem:lat")
    memory = first + later * (-(-line // max(1, options.number("mem:width"))) - 1)
    # In SimpleScalar the time of a miss stands in place of that of a hit.
    hits = [options.number("cache:dl1lat"), *[options.number("cache:dl2lat")] * has_l2]
    found.set("-mem:lat", {"memory.latency": max(0, memory - hits[-1])})
    found.set("-cache:dl2lat", {"l2.latency": max(0, hits[1] - hits[0])} if has_l2 else {})
    found.set("-tlb:lat", {"memory.tlb_latency": options.number("tlb:lat")})
    found.set("-cache:dl1", {"dcache.fill_buffers": 32, "dcache.write_buffers": 32})
    if not options.flag("mem:pipelined"):
        found.leave_out("-mem:pipelined", "misses overlap all the same")
    for name in ("itlb", "dtlb"):
        if tlb := options.cache(f"tlb:{name}", found):
            sets, page, ways, policy = tlb
            keys = {"entries": found.at_most(f"-tlb:{name}", sets * ways, 1024), "page": page, "replacement": policy}
            found.set(f"-tlb:{name}", {f"{name}.{key}": value for key, value in keys.items()})
            if sets > 1:
                found.leave_out(f"-tlb:{name}", "the TLB is taken to be fully associative")


def _import_predictor(options: _Options, found: Imported) -> None:
    kinds = {
        "nottaken": "not-taken",
        "perfect": "perfect",
        "bimod": "bimodal",
        "2lev": "gshare",
        "comb": "tournament",
        "taken": "btb",
    }
    if (kind := options.values["bpred"].lower()) not in kinds:
        raise options.error("bpred", " or ".join(kinds))
    (first, second, history, xor), (sets, ways) = options.numbers("bpred:2lev"), options.numbers("bpred:btb")
    if kind in ("comb", "taken") or (kind == "2lev" and (first, xor) != (1, 1)):
        found.leave_out("-bpred", f"this {kind} predictor is taken as {kinds[kind]}")
    if ways > 1:
        found.leave_out("-bpred:btb", "the BTB is taken to be direct mapped")
    keys = {"kind": kinds[kind], "counters": second if kind == "2lev" else options.number("bpred:bimod")}
    keys |= {"history_bits": history, "btb_entries": sets * ways, "return_stack": options.number("bpred:ras")}
    found.set("-bpred", {f"predictor.{key}": value for key, value in keys.items()})


def read(path: Path, text: str) -> Imported:
    options, found = _Options(path, text), Imported(path)
    found.set(
        "the file",
        {"summary": f"SimpleScalar's sim-outorder, from {path.name}", "architecture": PEERS.simplescalar_architecture},
    )
    order = "in-order" if options.flag("issue:inorder") else "out-of-order"
    found.leave_out("micro-operations", "isalab's are fewer: it splits off no shift and no address")
    found.set("-issue:inorder", {"pipeline.order": order})
    pipeline = {"width": "issue:width", "fetch_width": "decode:width", "commit_width": "commit:width"}
    for ours, name in (pipeline | {"window": "ruu:size", "load_queue": "lsq:size", "store_queue": "lsq:size"}).items():
        if not ours.endswith("_width") or options.number(name) != options.number("issue:width"):
            found.set(f"-{name}", {f"pipeline.{ours}": options.number(name)})
    found.leave_out(
        "-lsq:size", "loads and stores each get a queue of this size, and a load waits only for its own bytes"
    )
    found.set("-fetch:mplat", {"pipeline.mispredict_penalty": options.number("fetch:mplat") + _FRONT_END})
    if options.number("fetch:speed") != 1 or options.number("fetch:ifqsize") < options.number("decode:width"):
        found.leave_out("-fetch:speed, -fetch:ifqsize", "fetch is taken to be as wide as decode")
    for ours, name in (("alu", "res:ialu"), ("mul", "res:imult"), ("mem", "res:memport")):
        found.set(f"-{name}", {f"units.{ours}.count": options.number(name)})
    found.set("-res:ialu", {"classes.branch.unit": "alu", "classes.multiple.unit": "alu"})
    found.leave_out("-res:imult", "a product takes 3 cycles, as SimpleScalar means it to")
    loads = ("load", "load_pc", "load_multiple_pc", "swap")
    found.set("-cache:dl1lat", {f"classes.{name}.result": 1 + options.number("cache:dl1lat") for name in loads})
    _import_memory(options, found)
    _import_predictor(options, found)
    for name in options.lines:
        if name in _NAMED or options.values[name].lower() != _OFF.get(name, options.values[name].lower()):
            found.leave_out(f"-{name}", f"{options.values[name]:.40} has no counterpart")
    return found


def _export_cache(out: Exported, name: str, label: str) -> str:
    if (size := out.core[f"{name}.size"]) in ("perfect", "none"):
        return "none"
    line, ways, policy = (out.core[f"{name}.{key}"] for key in ("line", "ways", "replacement"))
    if ways.bit_count() != 1:
        raise out.refuse(f"{name}.ways", "needs a power of two")
    return f"{label}:{size // line // ways}:{line}:{ways}:{'l' if policy == 'lru' else 'f'}"


def _export_memory(out: Exported) -> dict[str, object]:
    core, hit = out.core, max(1, out.classes["load"].cases[-1].result - 1)
    caches = {
        label: _export_cache(out, name, label) for name, label in (("icache", "il1"), ("dcache", "dl1"), ("l2", "dl2"))
    }
    if caches["dl2"] != "none" and "none" in (caches["il1"], caches["dl1"]):
        raise out.refuse("l2.size", "has no second level without both of the first")
    last_hit = hit + (core["l2.latency"] if caches["dl2"] != "none" else 0)
    options: dict[str, object] = {f"cache:{label}": text for label, text in caches.items()}
    options |= {"cache:il2": "none" if caches["dl2"] == "none" else "dl2", "cache:dl1lat": hit, "cache:il1lat": 1}
    options |= {"cache:dl2lat": last_hit, "cache:il2lat": last_hit}
    # A bus as wide as any line makes every miss take the first figure.
    options |= {"mem:lat": f"{last_hit + core['memory.latency']} 1", "mem:width": 4096}
    for name in ("itlb", "dtlb"):
        entries, policy = core[f"{name}.entries"], "l" if core[f"{name}.replacement"] == "lru" else "f"
        if entries != "perfect" and entries.bit_count() != 1:
            raise out.refuse(f"{name}.entries", "needs a power of two")
        options[f"tlb:{name}"] = (
            "none" if entries == "perfect" else f"{name}:1:{core[f'{name}.page']}:{entries}:{policy}"
        )
    out.fixed("dcache.write_allocate", True)
    for key in ("dcache.fill_buffers", "dcache.write_buffers", "dcache.write_buffer_size", "memory.write_latency"):
        out.leave_out(key, "has no limit on buffers")
    return options | {"tlb:lat": max(1, core["memory.tlb_latency"])}


def _export_predictor(out: Exported) -> dict[str, object]:
    core = out.core
    kinds = {"not-taken": "nottaken", "perfect": "perfect", "bimodal": "bimod", "gshare": "2lev"}
    if core["predictor.kind"] not in kinds:
        out.leave_out("predictor.kind", "has bimodal")
    return {
        "bpred": kinds.get(core["predictor.kind"], "bimod"),
        "bpred:bimod": core["predictor.counters"],
        "bpred:2lev": f"1 {core['predictor.counters']} {max(1, core['predictor.history_bits'])} 1",
        "bpred:btb": f"{core['predictor.btb_entries']} 1",
        "bpred:ras": core["predictor.return_stack"],
    }


def export(core: Core, extensions: Extensions) -> Exported:
    out = Exported("SimpleScalar", core, extensions)
    p, window = out.pipeline, core.get("pipeline.window", 16 * core["pipeline.width"])
    sizes = {
        "decode:width": ("width", p.fetch_width),
        "issue:width": ("width", p.issue_width),
        "ruu:size": ("window", window),
    }
    sizes["lsq:size"] = ("load_queue", core.get("pipeline.load_queue", max(2, window // 2)))
    for name, (key, size) in sizes.items():
        if size.bit_count() != 1 or (size == 1 and name.endswith("size")):
            raise out.refuse(f"pipeline.{key}", f"needs a power of two for -{name}, not {size}")
    for key in ("store_queue", "issue_queue"):
        if core.get(f"pipeline.{key}", sizes["lsq:size"][1]) != sizes["lsq:size"][1]:
            out.leave_out(f"pipeline.{key}", "has one queue for loads and stores, and issues from the whole window")
    for key, value in {
        "shift_penalty": 0,
        "window_delay": 0,
        "taken_penalty": 0,
        "fetch_block": "none",
        "store_sets": "perfect",
    }.items():
        out.fixed(f"pipeline.{key}", value)
    out.leave_out("pipeline.micro_ops", "has micro-operations of its own")
    if core["pipeline.mispredict_penalty"] <= _FRONT_END:
        out.leave_out("pipeline.mispredict_penalty", f"takes at least {_FRONT_END + 1} cycles")
    units = {
        "res:ialu": out.classes["alu"].unit,
        "res:imult": out.classes["mul"].unit,
        "res:memport": out.classes["load"].unit,
    }
    for key in out.settings("units."):
        if key.endswith((".latency", ".interval")):
            out.leave_out(key, "ignores the latency of its units")
        elif key.endswith(".count") and key.split(".")[1] not in units.values():
            out.leave_out(key, "runs that work on its ALUs")
    for key in [
        "classes",
        *(key for key in out.settings("classes.") if core.settings[key].overrides and key != "classes.load.result"),
    ]:
        out.leave_out(key, "ignores the latency of its units")
    options: dict[str, object] = {name: size for name, (_, size) in sizes.items()}
    options |= {"commit:width": p.commit_width, "fetch:ifqsize": max(4, p.fetch_width)}
    options |= {
        "issue:inorder": str(not p.out_of_order).lower(),
        "fetch:mplat": max(1, p.mispredict_penalty - _FRONT_END),
    }
    options |= {name: out.counts[unit] for name, unit in units.items()} | _export_memory(out) | _export_predictor(out)
    notes = ["# Not carried over:", *(f"# - {note}" for note in out.notes)]
    out.text = "\n".join([*notes, *(f"-{name} {value}" for name, value in options.items())]) + "\n"
    return out
