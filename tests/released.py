"""What outside programs can rely on. Run under a release, this prints what its `interface.json` is to hold."""

import dataclasses
import inspect
import json
import subprocess
import sys

import typer

import isalab
from isalab._base.library import CORES, INSTRUCTIONS, STUDIES
from isalab._cli.main import app
from isalab._compiler.operations import operations
from isalab._cores.keys import KEYS
from isalab._workloads.catalogue import entries, parameters, spelt
from isalab._workloads.public_key import PublicKey
from isalab._workloads.public_key.domains import standard_curves

SMALL = "int-mul:bits=64,mul=schoolbook,style=kernel"
SECRET = "modexp:bits=64,mul=cios,square=multiply,window=1,style=kernel"


def commands(command, name="isalab"):
    arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
    for parameter in command.params:
        place = [f"argument {arguments.index(parameter) + 1}"] if parameter in arguments else parameter.opts
        kind = "flag" if getattr(parameter, "is_flag", False) else "repeatable" if parameter.multiple else "value"
        yield from (f"{name} {word}: {kind}" for word in place)
    for own, inner in getattr(command, "commands", {}).items():
        yield f"{name} {own}"
        yield from commands(inner, f"{name} {own}")


def api():
    yield from isalab.__all__
    yield from (f"Run.{field.name}" for field in dataclasses.fields(isalab.Run))
    yield from (f"{error.__name__}({error.__base__.__name__})" for error in (isalab.InputError, isalab.RunError))
    for function in (isalab.run, isalab.sweep, isalab.redraw):
        for at, parameter in enumerate(inspect.signature(function).parameters.values()):
            place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {at + 1}"
            default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
            yield f"{function.__name__}: {parameter.name}{default}, {place}"


def fields(value, path):
    """With their types. Some objects have data for keys."""
    if isinstance(value, list):
        yield f"{path}: list"
        yield from (field for inner in value for field in fields(inner, f"{path}[]"))
    elif isinstance(value, dict) and not path.endswith(("micro_operations", "variant", "histogram", "kernels")):
        yield from (field for key, inner in value.items() for field in fields(inner, f"{path}.{key}"))
    elif value is not None:
        yield f"{path}: {type(value).__name__}"


def json_fields():
    for command in (
        f"run {SMALL} --ext muladd --region operation",
        f"run {SMALL} --core atmega128",
        f"profile {SMALL} --annotate operation",
        f"leak {SECRET} --keys 2",
    ):
        words = [sys.executable, "-m", "isalab", *command.split(), "--json"]
        printed = subprocess.run(words, capture_output=True, check=True, timeout=300).stdout
        yield from fields(json.loads(printed), command.split()[0])


def names():
    yield from (f"{shelf.what} {name}" for shelf in (CORES, INSTRUCTIONS, STUDIES) for name in shelf.names())
    yield from (f"core key {key}" for key in KEYS)
    yield from (f"curve {name}" for name in standard_curves())
    yield from (f"kernel operation {name}({', '.join(own.parameters)})" for name, own in operations().items())
    yield from (f"workload {name}:{own}" for name, entry in entries().items() for own in entry.parameters)
    yield from (
        f"parameter {name}={spelt(v)}" for name, own in parameters(PublicKey()).items() for v in own.values_for()
    )


PARTS = {"commands": lambda: commands(typer.main.get_command(app)), "api": api, "json": json_fields, "names": names}

if __name__ == "__main__":
    print(json.dumps({name: sorted({*part()}) for name, part in PARTS.items()}, indent=0))
