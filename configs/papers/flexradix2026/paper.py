"""The flexible-radix multiply-accumulate instructions: what they gain on X25519, by word size and radix."""

from typing import Any

from isalab.papers import Lab, Page

_MEASURES = ("cycles", "instructions")


def fill(page: Page, lab: Lab) -> None:
    # Each case's rows without the instructions, and with them.
    cases: dict[str, list[dict[str, Any]]] = {}
    fastest = {}
    for base in ("RV32", "RV64"):
        sheet = lab.sweep(f"flexradix2026-{base.lower()}")
        full, reduced = (sheet.rows(radix=radix) for radix in sheet.steps("workload.radix"))
        cases |= {f"{base}, full radix": full, f"{base}, reduced radix": reduced}
        for how, first, second in zip(("without the extension", "with it"), full, reduced, strict=True):
            fastest[f"{base} {how}"] = "full" if first["cycles"] <= second["cycles"] else "reduced"
    page.measured["fastest"] = fastest

    for measure in _MEASURES:
        ours = {case: [row[measure] for row in rows] for case, rows in cases.items()}
        theirs = page.published[measure]
        page.measured[measure] = {case: without / with_them for case, (without, with_them) in ours.items()}
        figures = {"theirs without": 0, "theirs with": 0, "ours without": 0, "ours with": 0}
        page.table(measure, [""], figures, ([case, *theirs[case], *ours[case]] for case in cases))
        page.facts[f"{measure}_of_theirs"] = {
            case: [own / other for own, other in zip(ours[case], theirs[case], strict=True)] for case in cases
        }

    gains: dict[str, Any] = {"theirs": {case: a / b for case, (a, b) in page.published["cycles"].items()}}
    gains["ours"] = page.measured["cycles"]
    records = ({"case": case, "code": code, "speedup": own[case]} for case in cases for code, own in gains.items())
    page.plot("gains", "bars", records, value="speedup", x="case", series="code", title="Speedup of X25519")
