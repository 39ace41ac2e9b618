"""Gaudry and Thomé's mpFq: code that is generated for its field, and four key exchanges."""

import itertools
import statistics

from isalab.papers import Lab, Page, Sheet

_SPECIAL = {"2^127 - 735": "128-bit prime", "2^255 - 19": "256-bit prime"}
_RATIOS = {
    "genus-prime": ("surf127eps", "curve25519"),
    "genus-binary": ("surf2_113", "curve2_251"),
    "characteristic": ("curve2_251", "curve25519"),
}


def _fields(page: Page, sheet: Sheet) -> None:
    fields, operations = sheet.steps("field"), sheet.steps("workload")

    def cycles(operation: str, field: str, code: str = "generated") -> float:
        return statistics.fmean(row["cycles"] for row in sheet.rows(workload=operation, field=field, unroll=code))

    places = itertools.product(fields, sheet.steps("unroll"))
    rows = ([field, code, *(cycles(operation, field, code) for operation in operations)] for field, code in places)
    page.table("fields", ["field", "code"], dict.fromkeys(operations, 0), rows)
    speedups = {name: {f: cycles(name, f, "generic") / cycles(name, f) for f in fields} for name in operations}
    records = (
        {"field": field, "operation": operation, "speedup": speedups[operation][field]}
        for operation in operations
        for field in fields
        if operation != "subtract"
    )
    title = "Speedup of generated over generic code on XScale"
    page.plot("fields", "bars", records, value="speedup", x="field", series="operation", title=title)
    page.measured["generated"] = speedups["multiply"]
    page.measured["special"] = {s: cycles("multiply", g) / cycles("multiply", s) for s, g in _SPECIAL.items()}
    page.measured["additions"] = cycles("multiply", "2^255 - 19") / cycles("add", "2^255 - 19")
    page.facts |= {"speedups": speedups, "cycles": cycles}


def _exchanges(page: Page, sheet: Sheet) -> None:
    names = sheet.steps("workload")
    cycles = {f"{machine}, theirs": figures for machine, figures in page.published["exchanges"].items()}
    for ext, machine in (("none", "XScale, ours"), ("poly_mul", "XScale with poly_mul, ours")):
        cycles[machine] = {name: sheet.cycles(workload=name, ext=ext) for name in names}
    rows = ([machine, *(figures[name] for name in names)] for machine, figures in cycles.items())
    page.table("exchanges", ["machine"], dict.fromkeys(names, 0), rows)
    unit = "time (curve25519 = 1)"
    records = (
        {"workload": name, "machine": machine, unit: figures[name] / figures["curve25519"]}
        for machine, figures in cycles.items()
        for name in names
    )
    title = "Time of each key exchange over that of curve25519 on the same machine"
    page.plot("exchanges", "bars", records, value=unit, x="machine", series="workload", title=title)
    plain, extended = cycles["XScale, ours"], cycles["XScale with poly_mul, ours"]
    page.measured |= {claim: plain[one] / plain[other] for claim, (one, other) in _RATIOS.items()}
    page.facts |= {"plain": plain, "extended": extended}


def _activities(page: Page, lab: Lab, sheet: Sheet) -> None:
    rows, products = [], {}
    for row, found in lab.activities(sheet, ext="none"):
        name, calls = sheet.label(row, "workload"), [found.calls(f) for f in ("fe_mul", "fe_square")]
        rows.append([name, *calls, *(100 * part / row["cycles"] for part in found.field.values())])
        products[name] = calls[0]
    figures = {"multiplications": 0, "squarings": 0} | {f"{activity} (%)": 1 for activity in found.field}
    page.table("activities", ["key exchange"], figures, rows)
    page.facts["products"] = products


def fill(page: Page, lab: Lab) -> None:
    _fields(page, lab.sweep("gaudry2007-fields"))
    exchanges = lab.sweep("gaudry2007-exchanges")
    _exchanges(page, exchanges)
    _activities(page, lab, exchanges)
