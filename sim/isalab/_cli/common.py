"""What the commands share: options, and writing to the user."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer

from isalab._base.library import CORES, INSTRUCTIONS
from isalab._base.output import make_folder as make_folder
from isalab._base.output import write as write

INTERRUPTED = 130


def workload_names() -> list[str]:
    from isalab._workloads.catalogue import entries

    return list(entries())


TargetArgument = Annotated[
    str,
    typer.Argument(
        metavar="TARGET",
        help="A workload such as ecdh:curve=B-163, a manifest, a static ELF file, or a .c or .S file.",
        autocompletion=workload_names,
    ),
]
CoreOption = Annotated[str, typer.Option("--core", metavar="NAME|FILE", help="The core.", autocompletion=CORES.names)]
ExtOption = Annotated[
    list[str] | None,
    typer.Option(
        "--ext",
        metavar="NAME|FILE",
        help="Enable a custom instruction. May be repeated.",
        autocompletion=INSTRUCTIONS.names,
    ),
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key of the core. May be repeated.")
]
LimitOption = Annotated[
    int | None,
    typer.Option(
        "--max-instructions", min=1, max=1 << 62, metavar="N", help="Stop a guest after this many (default 4e9)."
    ),
]
NoMemoOption = Annotated[bool, typer.Option("--no-memo", help="Step every cycle. Slower, with the same results.")]


def application(help_text: str, example: str) -> typer.Typer:
    settings = {"help_option_names": ["-h", "--help"]}
    return typer.Typer(
        help=f"{help_text}\n\n\b\nExample:\n  {example}",
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings=settings,
    )


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"warning: {warning}")
