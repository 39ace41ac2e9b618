"""Bartolini, Branovic, Giorgi and Martinelli: what poly_mul gains, and which pipeline suits it."""

import itertools
import statistics

from isalab.papers import Activities, Lab, Page, Row, Sheet

_EXT, _NONE = "poly_mul", "none"
_WORDS, _BEST = "word-by-word software", "our best software"
_PROFILED_CURVE = "B-233"


def gain(ratio: float) -> float:
    """In per cent."""
    return 100 * (ratio - 1)


def cut(speedup: float) -> float:
    """The per cent of the time that a speedup removes."""
    return 100 * (1 - 1 / speedup)


def variant(row: Row) -> dict[str, str]:
    """The algorithms of its program."""
    return dict(choice.split("=") for choice in row["variant"].split(","))


def _gains(page: Page, baselines: dict[str, Sheet]) -> None:
    best = baselines[_BEST]
    benchmarks = list(itertools.product(best.steps("workload"), best.steps("curve")))

    def cuts(column: str) -> dict[str, list[float]]:
        return {
            name: [cut(sheet.one(workload=w, curve=curve, ext=_EXT)[column]) for w, curve in benchmarks]
            for name, sheet in baselines.items()
        }

    time, instructions = cuts("speedup"), cuts("instruction_ratio")
    figures = {"cycles without": 0, f"with {_EXT}": 0, "time cut (%)": 1, "instructions cut (%)": 1}
    for table, name in (("gain-words", _WORDS), ("gain-best", _BEST)):
        rows = (
            [
                workload,
                curve,
                *(baselines[name].cycles(workload=workload, curve=curve, ext=e) for e in (_NONE, _EXT)),
                *own,
            ]
            for (workload, curve), *own in zip(benchmarks, time[name], instructions[name], strict=True)
        )
        page.table(table, ["protocol", "curve"], figures, rows)
    records = (
        {"workload": workload, "curve": curve, "against": name, "time cut (%)": time[name][at]}
        for at, (workload, curve) in enumerate(benchmarks)
        for name in baselines
    )
    title = "Execution time that poly_mul removes on XScale"
    page.plot(
        "gain", "bars", records, value="time cut (%)", x="workload", series="against", panels="curve", title=title
    )
    page.measured |= {"time-words": min(time[_WORDS]), "time-best": min(time[_BEST])}
    page.measured["time-size"] = statistics.fmean(time[_BEST])
    page.measured["instructions"] = {name: statistics.fmean(values) for name, values in instructions.items()}
    page.facts |= {"time_words": time[_WORDS], "time_best": time[_BEST]}


def _choices(page: Page, best: Sheet) -> None:
    names = ("coordinates", "scalar", "mul", "reduction", "square", "inversion")

    def chosen(name: str, **where: str) -> str:
        return " or ".join(dict.fromkeys(variant(row).get(name, "shifts") for row in best.rows(**where)))

    places = itertools.product(best.steps("ext"), best.steps("curve"))
    rows = ([ext, curve, *(chosen(name, ext=ext, curve=curve) for name in names)] for ext, curve in places)
    page.table("choices", ["ext", "curve"], dict.fromkeys(names), rows)


def _fastest(rows: list[Row]) -> Row:
    return min(rows, key=lambda row: row["cycles"])


def _profiles(lab: Lab, best: Sheet, mix: Sheet) -> dict[tuple[str, str], tuple[int, Activities]]:
    """The cycles and their activities, by benchmark and extension."""
    found = {}
    for where in ({"workload": "ECDH"}, {"curve": _PROFILED_CURVE}):
        for row, findings in lab.activities(best, **where):
            found[f"{best.label(row, 'workload')} {row['workload.curve']}", row["ext"]] = row["cycles"], findings
    for coordinates, ext in itertools.product(mix.steps("coordinates"), mix.steps("ext")):
        where = {"coordinates": coordinates, "scalar": "wnaf", "ext": ext}
        ((row, findings),) = lab.activities(mix, mul=_fastest(mix.rows(**where))["workload.mul"], **where)
        found[f"wNAF {coordinates}", ext] = row["cycles"], findings
    return found


def _activities(page: Page, profiles: dict[tuple[str, str], tuple[int, Activities]]) -> None:
    shares: dict[tuple[str, str], dict[str, float]] = {}
    for level in ("field", "curve"):
        rows, records = [], []
        for (benchmark, ext), (cycles, findings) in profiles.items():
            parts = findings.field if level == "field" else findings.curve
            share = {name: 100 * part / cycles for name, part in parts.items()}
            shares.setdefault((benchmark, ext), {}).update({f"{level} {name}": part for name, part in share.items()})
            rows.append([benchmark, ext, cycles, *share.values()])
            regions = {f"region.{name}.cycles": part for name, part in parts.items() if name != "other"}
            records.append({"workload": benchmark, "ext": ext, "cycles": cycles, **regions})
        name, title = f"{level}-activities", f"Cycles on XScale by {level}-level activity"
        page.table(name, ["benchmark", "ext"], {"cycles": 0} | {f"{activity} (%)": 1 for activity in share}, rows)
        page.plot(name, "stack", records, value=[*regions], x="workload", panels="ext", title=title, share=True)
    page.facts["shares"] = shares
    page.facts["in_best"] = lambda ext, name: [
        own[name] for (benchmark, e), own in shares.items() if e == ext and not benchmark.startswith("wNAF")
    ]


def _instruction_mix(page: Page, lab: Lab, best: Sheet) -> None:
    found = [profile for _, profile in lab.instructions(best, curve=_PROFILED_CURVE, ext=_EXT)]
    page.facts["products"] = [100 * own.mnemonics[_EXT] / sum(own.kinds.values()) for own in found]
    page.facts["accesses"] = [100 * (own.kinds["load"] + own.kinds["store"]) / sum(own.kinds.values()) for own in found]


def _mix(page: Page, mix: Sheet) -> None:
    points = dict.fromkeys((mix.label(row, "coordinates"), mix.label(row, "scalar")) for row in mix.rows())
    rows = (
        [ext, coordinates, scalar]
        + [mix.cycles(ext=ext, coordinates=coordinates, scalar=scalar, mul=mul) for mul in mix.steps("mul")]
        for ext in mix.steps("ext")
        for coordinates, scalar in points
    )
    page.table("mix", ["ext", "coordinates", "scalar"], dict.fromkeys(mix.steps("mul"), 0), rows)
    page.facts["mix"] = {ext: variant(_fastest(mix.rows(ext=ext))) for ext in (_NONE, _EXT)}
    before, after = (_fastest(mix.rows(coordinates="affine", ext=ext))["cycles"] for ext in (_NONE, _EXT))
    page.facts["affine_cut"] = cut(before / after)


def _pipelines(page: Page, pipeline: Sheet, alus: Sheet) -> None:
    def speedup(width: int, order: str) -> float:
        return pipeline.mean("speedup", ext=_EXT, width=width, order=order)

    order_gain = {str(w): gain(speedup(w, "out-of-order") / speedup(w, "in-order")) for w in (1, 2, 4)}
    page.measured |= {f"ipc-{order}": gain(speedup(2, order)) for order in pipeline.steps("order")}
    page.measured |= {"order-scalar": order_gain.pop("1"), "order-superscalar": order_gain}
    page.facts["without"] = [
        gain(pipeline.mean("speedup", ext=_NONE, width=2, order=o)) for o in pipeline.steps("order")
    ]
    for claim, lanes in (("alus-narrow", 2), ("alus-wide", 4)):
        two, four = (alus.mean("speedup", width=lanes, order="out-of-order", count=count) for count in (2, 4))
        page.measured[claim] = gain(four / two)
    causes = [column for column in pipeline.points[0] if column.startswith("cycles.")]
    causes = [cause for cause in causes if any(row[cause] for row in pipeline.rows(ext=_EXT))]
    rows = []
    for width, order in itertools.product(pipeline.steps("width"), pipeline.steps("order")):
        points = pipeline.rows(ext=_EXT, width=width, order=order)
        shares = [statistics.fmean(100 * row[cause] / row["cycles"] for row in points) for cause in causes]
        rows.append([width, order, pipeline.mean("ipc", ext=_EXT, width=width, order=order), *shares])
    figures = {"IPC": 2} | {f"{cause.partition('.')[2]} (%)": 1 for cause in causes}
    page.table("causes", ["width", "order"], figures, rows)


def _retuned(page: Page, pipeline: Sheet, retuned: Sheet) -> None:
    def cycles(sheet: Sheet, **where: object) -> float:
        return statistics.geometric_mean(sheet.cycles(workload=name, **where) for name in retuned.steps("workload"))

    speedups = {}
    for ext, width, order in itertools.product(*map(retuned.steps, ("ext", "width", "order"))):
        real = cycles(pipeline, ext=ext, width=1, order="in-order")
        speedups[ext, str(width), order] = [
            real / cycles(sheet, ext=ext, width=width, order=order) for sheet in (pipeline, retuned)
        ]
    rows = ([*point, one, own, gain(own / one)] for point, (one, own) in speedups.items())
    figures = {"speedup, one binary": 2, "speedup, retuned": 2, "gained by retuning (%)": 1}
    page.table("retuned", ["ext", "width", "order"], figures, rows)
    page.facts["retuned"] = {point: [gain(speedup) for speedup in both] for point, both in speedups.items()}


def _retuned_latency(page: Page, latency: Sheet, retuned: Sheet) -> None:
    (workload,), real = retuned.steps("workload"), {"width": 1, "order": "in-order"}
    rows = (
        [cycles, latency.cycles(workload=workload, latency=cycles, **real), retuned.cycles(latency=cycles)]
        for cycles in retuned.steps("latency")
    )
    page.table("retuned-latency", ["latency"], {"cycles, one binary": 0, "cycles, retuned": 0}, rows)


def _poly_unit(page: Page, units: Sheet, latency: Sheet) -> None:
    pipelines = [{"width": w, "order": o} for w, o in itertools.product(units.steps("width"), units.steps("order"))]
    found = {
        "second-unit": [gain(units.mean("speedup", interval=1, count=2, **p)) for p in pipelines],
        "pipelining": [gain(1 / units.mean("speedup", interval=3, count=1, **p)) for p in pipelines],
        "latency": [gain(1 / latency.mean("speedup", latency=4, **p)) for p in pipelines],
    }
    page.measured |= {claim: max(values) for claim, values in found.items()}
    figures = {"speed gained by a second unit (%)": 2, "time added without pipelining (%)": 2}
    figures["time added by latency 4 over 1 (%)"] = 2
    rows = ([*p.values(), *values] for p, *values in zip(pipelines, *found.values(), strict=True))
    page.table("poly-unit", ["width", "order"], figures, rows)
    page.facts["latency_cost"] = lambda order: [
        cost for cost, pipeline in zip(found["latency"], pipelines, strict=True) if pipeline["order"] == order
    ]


def fill(page: Page, lab: Lab) -> None:
    names = ("best", "words", "mix", "pipeline", "alus", "units", "latency", "caches")
    best, words, mix, pipeline, alus, units, latency, caches = (lab.sweep(f"bartolini2008-{name}") for name in names)
    for sheet in (best, words, mix, pipeline, alus, units, latency, caches):
        page.declared(sheet)
    _gains(page, {_WORDS: words, _BEST: best})
    _choices(page, best)
    _activities(page, _profiles(lab, best, mix))
    _instruction_mix(page, lab, best)
    _mix(page, mix)
    _pipelines(page, pipeline, alus)
    _retuned(page, pipeline, lab.sweep("bartolini2008-retuned"))
    _poly_unit(page, units, latency)
    _retuned_latency(page, latency, lab.sweep("bartolini2008-retuned-latency"))
    page.facts["fetch_stalls"] = [*best.shares("icache", ext=_NONE), *words.shares("icache", ext=_NONE)]
    page.facts["cache_loss"] = lambda ext, size: gain(1 / caches.mean("speedup", ext=ext, size=size))
