"""What `core show` prints."""

from dataclasses import fields
from pathlib import Path

from isalab._cores import resolve
from isalab._cores.core import Core
from isalab._cores.keys import DEFAULTS, KEYS, STAGES, pattern_of
from isalab._ext.encoding import Extensions
from isalab._report import text
from isalab._workloads.catalogue import spelt

_LISTED_CASES = 8


def _origin(core: Core, key: str) -> str:
    if key not in core.settings:
        return "default"
    setting = core.settings[key]
    return "--set" if setting.overrides else Path(setting.origin.removesuffix(f": {key}")).name


def _keys(core: Core, extensions: Extensions) -> str:
    """A value that follows from others is shown as the number that it comes to."""
    pipeline = resolve.for_engine(core, extensions).pipeline
    sizes = ["window", "issue_queue", "load_queue", "store_queue", *(f"{stage}_width" for stage in STAGES)]
    worked_out = {f"pipeline.{name}": getattr(pipeline, name) for name in sizes}
    worked_out |= {f"units.{unit.name}.count": unit.count for unit in pipeline.units}
    worked_out |= {key: core[key] for key in DEFAULTS}
    rows = []
    for key in sorted({*core.settings, *worked_out}, key=lambda key: (list(KEYS).index(pattern_of(key)), key)):
        if key != "summary" and (not key.startswith("classes.") or key.endswith(".energy_pj")):
            given = core.get(key)
            value = worked_out.get(key, given)
            written = f" (as {spelt(given)})" if given not in (None, value) else ""
            rows.append([key, spelt("default" if value is None else value), _origin(core, key) + written])
    return text.table(["key", "value", "from"], rows, left=(0, 1, 2))


def _cases(cycles: list[int]) -> str:
    """A long run of consecutive numbers is given by its ends."""
    if len(cycles) > _LISTED_CASES and cycles == list(range(cycles[0], cycles[-1] + 1)):
        return f"{cycles[0]}..{cycles[-1]}"
    return "/".join(map(str, cycles if len(set(cycles)) > 1 else cycles[:1]))


def _grouping(core: Core, extensions: Extensions) -> list[str]:
    """A table of the classes that cannot issue with just any other, if there are such."""
    usual = resolve.Class("", 1, ())
    rows = [
        [name, *(getattr(timing, key) for key in resolve.GROUPING)]
        for name, timing in resolve.classes(core, extensions).items()
        if any(getattr(timing, key) != getattr(usual, key) for key in resolve.GROUPING)
    ]
    return [text.table(["class", *resolve.GROUPING], rows, left=(0, 1, 2, 3))] if rows else []


def _classes(core: Core, extensions: Extensions) -> str:
    columns = [field.name for field in fields(resolve.Rule)]
    files = {f"ext_{i.name}": i.definition.document.path.name for i in extensions.instructions}
    rows = []
    for name, timing in resolve.classes(core, extensions).items():
        cycles = [[getattr(rule, column) for rule in timing.cases] for column in columns]
        keys = [key for key in core.settings if key.startswith(f"classes.{name}.")]
        keys += [key for part in ("latency", "interval") if core.get(key := f"units.{timing.unit}.{part}")]
        origins = dict.fromkeys([*filter(None, [files.get(name)]), *(_origin(core, key).split(":")[0] for key in keys)])
        cells = map(_cases, cycles)
        rows.append([name, timing.unit, *cells, ", ".join(origins)])
    header = ["class", "unit", *columns, "from"]
    return text.table(header, rows, left=(0, 1, len(header) - 1), labels=len(header))


def core_report(core: Core, extensions: Extensions) -> str:
    title = text.paragraph(": ".join(filter(None, [core.name, core.get("summary")])))
    note = "Cycles of each class, by case where they differ:"
    return "\n\n".join([title, _keys(core, extensions), note, _classes(core, extensions), *_grouping(core, extensions)])
