"""A profile as tables, as annotated disassembly, and in callgrind's format."""

import itertools
from collections.abc import Iterator, Mapping

from isalab._boundary import Frame
from isalab._explain.activities import OTHER
from isalab._explain.bounds import Bound
from isalab._explain.profile import Cost, Function, Profile
from isalab._report import text

_HEADINGS = {"levels": "level", "activities": "field activity", "curve_activities": "curve activity"}


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def _costs(heading: str, costs: Mapping[str, Cost], whole: Cost) -> str:
    rows = [
        [
            name,
            f"{c.cycles:,}",
            _share(c.cycles, whole.cycles),
            f"{c.instructions:,}",
            _share(c.instructions, whole.instructions),
        ]
        for name, c in costs.items()
        if c.instructions
    ]
    return text.table([heading, "cycles", "share", "instructions", "share"], rows)


def _functions(profile: Profile, top: int, whole: Cost) -> str:
    functions = list(profile.labelled_functions.items())

    def row(name: str, f: Function) -> list[str]:
        calls = "inlined" if f.calls is None else f"{f.calls:,}{'+' * f.inlined}"
        own = [f"{f.own.cycles:,}", _share(f.own.cycles, whole.cycles)]
        return [name, calls, *own, f"{f.inclusive.cycles:,}", f"{f.own.instructions:,}"]

    table = text.table(
        ["function", "calls", "self", "share", "inclusive", "instructions"], [row(*own) for own in functions[:top]]
    )
    return table + f"\n({len(functions) - top} more; --top shows them)" * (len(functions) > top)


def _bounds(bounds: Mapping[str, list[Bound]], top: int) -> str:
    """A workload's kernel operations and activities, or else the functions."""

    def speedup(bound: Bound | None) -> str:
        return "1.00" if bound is None else f"{bound.speedup:.2f}" if bound.speedup else "no limit"

    kinds = {"kernel_operations": "operation", "activities": "field activity", "curve_activities": "curve activity"}
    header = ["if it took no time", "cycles", "speedup at most"]
    if rows := [[b.name, kinds[kind], f"{b.cycles:,}", speedup(b)] for kind in kinds for b in bounds[kind][:top]]:
        return text.table([header[0], "kind", *header[1:]], rows, left=(0, 1))
    inclusive = {bound.name: bound for bound in bounds["functions_inclusive"]}
    rows = [[b.name, f"{b.cycles:,}", speedup(b), speedup(inclusive.get(b.name))] for b in bounds["functions"][:top]]
    return text.table([*header, "with its callees"], rows)


def tables(profile: Profile, bounds: Mapping[str, list[Bound]], top: int) -> str:
    whole, sizes = Cost(profile.measured.cycles, profile.measured.instructions), profile.as_json()
    groups = [(table, costs) for table, costs in profile.groups.items() if costs[OTHER] != whole]
    counts = list(profile.histogram.items())
    counts[top:] = [("(the rest)", sum(count for _, count in counts[top:]))] * (len(counts) > top)
    facts = [
        ("code", f"{sizes['code_bytes']:,} bytes in the functions that ran, {sizes['program_bytes']:,} in the program"),
        ("peak stack", f"{sizes['stack_bytes']:,} bytes"),
    ]
    parts = [
        *(_costs(_HEADINGS[table], costs, whole) for table, costs in groups),
        _functions(profile, top, whole),
        text.table(
            ["instruction", "count", "share"], [[n, f"{c:,}", _share(c, whole.instructions)] for n, c in counts]
        ),
        _bounds(bounds, top),
        text.listing(facts),
    ]
    return "\n\n".join(parts)


def place(frame: Frame) -> str:
    return f"{frame.file}:{frame.line}" if frame.line else frame.file or ""


def annotated(profile: Profile, function: str) -> str:
    """Each instruction of a function that ran, under its source line. Empty if there is none."""
    lines = [(at, line) for at, line in profile.lines.items() if any(f.function == function for f in line.frames)]
    rows = [f"{function}\n{'runs':>11} {'cycles':>12}  {'mostly':12} {'address':>7}"] * bool(lines)
    for frame, group in itertools.groupby(lines, key=lambda item: item[1].frames[-1]):
        if frame.line:
            rows.append(f"{'':37} {place(frame)}  {profile.source.text(frame) or ''}".rstrip()[: text.width()])
        for address, line in group:
            cause = max(line.causes, key=line.causes.__getitem__, default="").removeprefix("useful")
            rows.append(
                f"{line.cost.instructions:11,} {line.cost.cycles:12,}  {cause:12} {address & ~1:7x}  {line.text}"
            )
    return "\n".join(rows)


def callgrind(profile: Profile, command: str) -> str:
    """Inlined code belongs to the function that holds it, at the line that it was inlined into."""
    causes = [cause for cause, cycles in profile.measured.cycles_by_cause.items() if cycles]
    calls = {site: list(group) for site, group in itertools.groupby(sorted(profile.calls), key=lambda call: call[0])}

    def position(address: int) -> str:
        return f"{address & ~1:#x} {profile.lines[address].frames[0].line or 0}"

    def lines() -> Iterator[str]:
        yield from ("# callgrind format", "version: 1", "creator: isalab", f"cmd: {' '.join(command.split())}")
        yield from ("positions: instr line", f"events: Cycles Instructions {' '.join(causes)}")
        totals = [
            profile.measured.cycles,
            profile.measured.instructions,
            *map(profile.measured.cycles_by_cause.get, causes),
        ]
        yield f"summary: {' '.join(map(str, totals))}"
        last = None
        for address, line in profile.lines.items():
            if last != (last := (line.frames[0].file, line.frames[0].function)):
                yield from ("", f"fl={last[0] or '???'}", f"fn={last[1]}")
            costs = (line.cost.cycles, line.cost.instructions, *(line.causes[cause] for cause in causes))
            yield f"{position(address)} {' '.join(map(str, costs))}"
            for call in calls.get(address, ()):
                callee, made = profile.lines[call[1]].frames[0], profile.calls[call]
                yield from (
                    f"cfi={callee.file or '???'}",
                    f"cfn={callee.function}",
                    f"calls={made.count} {position(call[1])}",
                )
                yield f"{position(address)} {made.cost.cycles} {made.cost.instructions}"

    return "\n".join(lines()) + "\n"
