"""What `run` prints."""

import itertools
from collections.abc import Mapping
from typing import Any

from isalab._report import text
from isalab._run.simulate import peak_ram
from isalab._run.target import Result


def _time(milliseconds: float) -> str:
    units = {"ms": 1, "\N{MICRO SIGN}s": 1e3, "ns": 1e6}
    unit = next((unit for unit, scale in units.items() if milliseconds * scale >= 1), "ns")
    return f"{milliseconds * units[unit]:,.3f} {unit}"


def _energy(nanojoules: float) -> str:
    units = {"mJ": 1e6, "\N{MICRO SIGN}J": 1e3, "nJ": 1}
    unit = next((unit for unit, size in units.items() if nanojoules >= size), "nJ")
    return f"{nanojoules / units[unit]:,.3f} {unit}"


def _memory(used: Mapping[str, int]) -> list[tuple[str, str]]:
    heap = ", without the heap" if "heap" not in used else f", {used['heap']:,} heap" * bool(used["heap"])
    return [
        ("flash", f"{used['flash']:,} bytes, {used['code']:,} of them code"),
        ("peak RAM", f"{peak_ram(used):,} bytes, {used['stack']:,} of them stack{heap}"),
    ]


def _places(match: Mapping[str, Any]) -> str:
    if "lines" not in match:
        return f"{match['places']} for {match['operation']}"
    files = itertools.groupby((line.rpartition(":") for line in match["lines"]), key=lambda parts: parts[0])
    where = "; ".join(f"{file}:{', '.join(parts[2] for parts in own)}" for file, own in files)
    what = match["places"] if match["operation"] == "plain" else f"all of it, for {match['operation']},"
    return f"{what} at {where}" if where else str(what).removesuffix(",")


def run_report(result: Result) -> str:
    measured, program = result.measurement, result.program
    ext = "+".join(measured.custom_instructions)
    facts = [
        ("cycles", f"{measured.cycles:,}"),
        ("instructions", f"{measured.instructions:,}"),
        ("IPC", f"{measured.ipc:.3f}"),
    ]
    if result.milliseconds:
        facts.append(("time", f"{_time(result.milliseconds)} at {result.core['clock_mhz']:g} MHz"))
    facts.append(("exit code", str(measured.exit_code)) if result.outputs is None else ("answer", "verified"))
    if (nanojoules := result.energy.nanojoules) is not None:
        facts.append(("energy", _energy(nanojoules)))
    facts += _memory(measured.footprint)
    if program.variant:
        facts.append(("algorithms", program.variant_text.replace(",", ", ")))
    if program.chosen_by_trial:
        facts.append(("chosen by trial", ", ".join(program.chosen_by_trial)))
    for name, count in measured.custom_instructions.items():
        served = [operation for operation, server in program.kernels.items() if server == name and count]
        facts.append((name, f"executed {count:,} times" + (f"; serves {', '.join(served)}" if served else "")))
        places: dict[str, list[str]] = {}
        for match in (match for match in program.matched if match["instruction"] == name):
            places.setdefault(match["function"], []).append(_places(match))
        facts += [("", f"in {function}: {', '.join(own)}") for function, own in places.items()]
    causes = sorted(((n, cause) for cause, n in measured.cycles_by_cause.items() if n), key=lambda pair: -pair[0])
    parts = [
        measured.stdout.removesuffix("\n"),
        f"{program.executable.label} on {result.core.name}{f' with {ext}' if ext else ''}",
        text.listing(facts),
        text.table(["cause", "cycles", "share"], [[c, f"{n:,}", f"{n / measured.cycles:.1%}"] for n, c in causes]),
    ]
    if measured.regions:
        columns = ("calls", "cycles", "instructions")
        rows = [[name, *(f"{region[column]:,}" for column in columns)] for name, region in measured.regions.items()]
        parts.append(text.table(["region", *columns], rows))
    return "\n\n".join(filter(None, parts))
