"""`isalab list`."""

from typing import Annotated

import typer

from isalab._base.errors import match_name


def _workloads() -> str:
    from isalab._report import text
    from isalab._workloads.catalogue import Entry, Parameter, common_parameters, entries, parameters, spelt
    from isalab._workloads.families import FAMILIES

    everywhere = list(common_parameters())
    every = {
        (name, parameter.about): parameter for family in FAMILIES for name, parameter in parameters(family).items()
    }
    known_kinds = {kind: name for family in FAMILIES for kind, name in family.kinds.items()}

    def workload(entry: Entry) -> str:
        own = [
            name + (f"={spelt(entry.defaults[name])}" if name in entry.defaults else "") for name in entry.parameters
        ]
        secret = f" Secret: {', '.join(entry.secret)}." if entry.secret else ""
        return f"{entry.summary}. Takes {', '.join(name for name in own if name not in everywhere)}.{secret}"

    def values(parameter: Parameter) -> str:
        if isinstance(parameter.values, dict):
            kinds: dict[str, list[str]] = {}
            for kind, choices in parameter.values.items():
                kinds.setdefault(", ".join(map(spelt, choices)), []).append(known_kinds[kind])
            return "; ".join(f"{choices} (for {' or '.join(names)})" for choices, names in kinds.items())
        numbers = ["{} to {}".format(*parameter.range)] if parameter.range else []
        return parameter.forms or ", ".join([*numbers, *map(spelt, parameter.values)])

    def described(parameter: Parameter) -> str:
        tried = any(entry.is_tried(parameter.name) for entry in entries().values())
        default = "the fastest in a trial" if tried else spelt(parameter.default)
        return f"{parameter.about[0].upper()}{parameter.about[1:]}. Values: {values(parameter)}. Default: {default}."

    return "\n\n".join(
        [
            text.listing([(name, workload(entry)) for name, entry in entries().items()]),
            text.paragraph(f"Every workload also takes {', '.join(everywhere)}. Write NAME:KEY=VALUE,KEY=VALUE."),
            text.listing([(parameter.name, described(parameter)) for parameter in every.values()]),
            *(text.paragraph(note) for family in FAMILIES for note in family.notes()),
        ]
    )


def _kernels() -> str:
    from isalab._compiler.operations import operations
    from isalab._report import text

    return text.listing([(f"{name}({', '.join(o.parameters)})", o.means) for name, o in operations().items()])


def _files(what: str) -> str:
    from isalab._base.files import Document
    from isalab._base.library import CORES, INSTRUCTIONS, STUDIES
    from isalab._report import text

    shelf = {"cores": CORES, "ext": INSTRUCTIONS, "studies": STUDIES}[what]
    return text.listing(
        [(name, str(Document.read(shelf.find(name)).data.get("summary", ""))) for name in shelf.names()]
    )


def show(what: Annotated[str, typer.Argument(metavar="workloads|cores|ext|studies|kernels")]) -> None:
    """List what comes with isalab.

    \b
    Example:
      isalab list workloads
    """
    what = match_name("list", what, ["workloads", "cores", "ext", "studies", "kernels"])
    print(_workloads() if what == "workloads" else _kernels() if what == "kernels" else _files(what))
