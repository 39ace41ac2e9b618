"""`isalab pipeline`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from isalab._base.errors import InputError
from isalab._cli.common import CoreOption, ExtOption, LimitOption, SetOption, TargetArgument, warn, write
from isalab._cli.run import FolderOption, GuestArguments, StdinOption, prepared, surroundings


def pipeline(
    target: TargetArgument,
    arguments: GuestArguments = None,
    core: CoreOption = "xscale",
    ext: ExtOption = None,
    settings: SetOption = None,
    function: Annotated[str | None, typer.Option(metavar="SYMBOL", help="Start at its first call.")] = None,
    skip: Annotated[int, typer.Option(min=0, max=1 << 62, metavar="N", help="Leave out this many instructions.")] = 0,
    count: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="Draw this many instructions.")] = 32,
    konata: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a log for the Konata viewer.")] = None,
    max_instructions: LimitOption = None,
    stdin: StdinOption = None,
    folder: FolderOption = None,
) -> None:
    """Draw a stretch of instructions, cycle by cycle.

    \b
    Example:
      isalab pipeline mont-mul:bits=256,warm_up=true --function mont_mul --skip 20
    """
    from isalab._report import pipeline as report
    from isalab._run.simulate import Options, Stretch

    options = replace(Options.of(max_instructions, no_memo=True), log=Stretch(function, skip, count))
    options = replace(options, surroundings=surroundings(arguments, stdin, folder))
    result = prepared(target, core, ext, settings, options).measure(options)
    if not (passages := result.measurement.stage_cycles):
        start = f"from the first call of {function} on" if function else "in all"
        raise InputError(f"{target}: nothing to draw: the measured part has no more than {skip} instructions {start}")
    texts = {address: text for address, _, text in result.program.executable.disassembly()}
    if konata:
        write(konata, report.konata(passages, texts))
    print(report.diagram(passages, texts), flush=True)
    warn(result.warnings)
