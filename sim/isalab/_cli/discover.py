"""`isalab discover`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from isalab._cli.common import INTERRUPTED, CoreOption, ExtOption, LimitOption, SetOption, say, warn, workload_names
from isalab._cli.run import JsonOption


def discover(
    targets: Annotated[
        list[str],
        typer.Argument(metavar="TARGET...", help="Workloads, manifests or .c files.", autocompletion=workload_names),
    ],
    core: CoreOption = "xscale",
    ext: ExtOption = None,
    settings: SetOption = None,
    count: Annotated[int, typer.Option(metavar="N", help="The most instructions in a proposal.")] = 4,
    max_gates: Annotated[
        int | None, typer.Option(metavar="N", help="The most gates that a proposal may add. Needs Yosys.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the files go (default out/discover-TARGET-CORE).")
    ] = None,
    max_instructions: LimitOption = None,
    as_json: JsonOption = False,
) -> None:
    """Propose instructions, and measure what they gain and cost.

    \b
    Example:
      isalab discover ecdh:curve=B-233 --count 2
    """
    from isalab._cores.core import parse_assignments
    from isalab._discover.discovery import Question
    from isalab._ext import synthesis
    from isalab._report import discovery as report
    from isalab._report.progress import progress

    question = Question(targets, core, ext or [], parse_assignments(settings or []), out, max_instructions)
    found = question.answer(count, max_gates, say, progress("discover", "steps"))
    report.write(found, lambda message: warn([message]))
    print(json.dumps(found.as_json(), indent=2) if as_json else report.summary(found), flush=True)
    warn(found.warnings)
    if found.proposals:
        say(f"Wrote the instructions, {report.REPORT} and the rest to {question.out}")
    if found.proposals and not synthesis.yosys_version():
        say(f"note: {synthesis.INSTALL_ADVICE}")
    if not found.is_complete:
        say("Interrupted. These are the sets that had been measured.")
        raise typer.Exit(INTERRUPTED)
