"""`isalab core`."""

from pathlib import Path
from typing import Annotated

import typer

from isalab._base.errors import match_name
from isalab._base.library import CORES
from isalab._cli.common import ExtOption, SetOption, application, say, warn, write
from isalab._peers import backends

app = application("Look at cores, and carry them from and to other simulators.", "isalab core show xscale")
CoreArgument = Annotated[str, typer.Argument(metavar="NAME|FILE", help="The core.", autocompletion=CORES.names)]
OutOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Where it goes (default: standard output).")]


@app.command()
def show(
    core: CoreArgument = "xscale",
    ext: ExtOption = None,
    settings: SetOption = None,
) -> None:
    """Print a core as it is simulated, and where each value came from.

    \b
    Example:
      isalab core show xscale --set pipeline.width=4 --set pipeline.order=out-of-order
    """
    from isalab._cores import resolve
    from isalab._cores.core import Core, parse_assignments
    from isalab._ext.definition import read_all
    from isalab._ext.encoding import Extensions
    from isalab._report.core import core_report

    chosen, definitions = Core.read(core).overridden(parse_assignments(settings or [])), read_all(ext or [])
    warn(resolve.idle_settings(chosen, definitions))
    print(core_report(chosen, Extensions.of(definitions, chosen.architecture)))


@app.command("import")
def import_core(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The config.ini that gem5 wrote, or SimpleScalar's options.")
    ],
    out: OutOption = None,
) -> None:
    """Turn another simulator's configuration into a core file, and name what is not carried over.

    \b
    Example:
      isalab core import m5out/config.ini --out my_core.toml
    """
    from isalab._peers import importers

    found = importers.read(file)
    _deliver(found.text(), found.left_out, out)


@app.command()
def export(
    core: CoreArgument,
    to: Annotated[str, typer.Option(metavar="gem5|simplescalar", help="The simulator.")],
    ext: ExtOption = None,
    settings: SetOption = None,
    out: OutOption = None,
) -> None:
    """Turn a core into a script for gem5 or options for SimpleScalar, and name what is not carried over.

    \b
    Example:
      isalab core export gem5-o3 --to gem5 --set pipeline.width=2 --out system.py
    """
    from isalab._cores.core import Core, parse_assignments
    from isalab._ext.definition import read_all
    from isalab._ext.encoding import Extensions

    backend = backends.named(match_name("simulator", to, backends.SIMULATORS))
    assert backend is not None
    chosen = backend.unswept(Core.read(core).overridden(parse_assignments(settings or [])))
    exported = backend.export(chosen, backend.extensions(Extensions.of(read_all(ext or []), chosen.architecture)))
    _deliver(exported.text, exported.notes, out)


def _deliver(text: str, left_out: list[str], out: Path | None) -> None:
    warn(backends.NOT_CARRIED + sentence for sentence in left_out)
    if out:
        write(out, text)
        say(f"Wrote {out}")
    else:
        print(text, end="", flush=True)
