"""`isalab core`."""

from typing import Annotated

import typer

from isalab._cli.common import ExtOption, SetOption, application, warn

app = application("Look at cores.")


@app.callback()
def _group() -> None:
    pass


@app.command()
def show(
    core: Annotated[str, typer.Argument(metavar="NAME|FILE", help="The core.")] = "xscale",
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
