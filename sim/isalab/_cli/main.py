"""The `isalab` command. Each command imports what it needs when it runs, so that a small run starts at once."""

import io
import os
import sys
from typing import Annotated

import typer

from isalab import __version__
from isalab._base.errors import IsalabError, SetupError
from isalab._cli import core, discover, explain, ext, lists, paper, pipeline, run, sweep
from isalab._cli.common import application, say

app = application("What would this instruction, on this pipeline, buy my public-key code?", "isalab sweep demo")
app.command()(run.run)
app.command()(sweep.sweep)
app.command()(discover.discover)
app.command()(paper.paper)
app.command()(explain.profile)
app.command()(pipeline.pipeline)
app.command()(explain.leak)
app.command()(run.build)
app.add_typer(ext.app, name="ext")
app.add_typer(core.app, name="core")
app.command("list")(lists.show)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"isalab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="isalab")
    except IsalabError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            # Python would try once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        say(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}")
        sys.exit(SetupError.exit_status)
