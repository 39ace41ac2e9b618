"""Writes `isalab/_boundary.py` from the engine's schema."""

import json
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isalab import _engine

ROOT = Path(__file__).resolve().parent.parent
FILE = ROOT / "sim" / "isalab" / "_boundary.py"
HEAD = '''"""What crosses between Python and the engine. `make boundary` writes this from the engine's own types."""

from __future__ import annotations

from typing import Literal, TypeAlias

from msgspec import Struct
'''
SIMPLE = {"integer": "int", "number": "float", "string": "str", "boolean": "bool", "null": "None"}

Schema = dict[str, Any]


def annotation(schema: Schema) -> str:
    match schema:
        case {"$ref": reference}:
            return str(reference).rpartition("/")[2]
        case {"enum": words} | {"const": words}:
            return f"Literal[{json.dumps(words).strip('[]')}]"
        case {"oneOf": choices}:
            return annotation(
                {"enum": [word for choice in choices for word in choice.get("enum") or [choice["const"]]]}
            )
        case {"anyOf": choices}:
            return " | ".join(map(annotation, choices))
        case {"type": [*kinds]}:
            return " | ".join(annotation(schema | {"type": kind}) for kind in kinds)
        case {"type": "array", "prefixItems": items}:
            return f"tuple[{', '.join(map(annotation, items))}]"
        case {"type": "array", "items": item}:
            return f"list[{annotation(item)}]"
    return SIMPLE[schema["type"]]


def docstring(schema: Schema) -> list[str]:
    lines = textwrap.wrap(schema.get("description", ""), 110)
    return [textwrap.indent('"""' + "\n".join(lines) + '"""', "    ")] if lines else []


def definitions(schemas: dict[str, Schema]) -> Iterator[str]:
    for name, schema in sorted(schemas.items(), key=lambda entry: ("properties" in entry[1], entry[0])):
        if "properties" not in schema:
            yield f"{name}: TypeAlias = {annotation(schema)}"
            continue
        yield f"class {name}(Struct, frozen=True, kw_only=True):"
        yield from docstring(schema)
        for field, kind in schema["properties"].items():
            yield f"    {field}: {annotation(kind)}"
            yield from docstring(kind)


def text() -> str:
    raw = "\n".join([HEAD, *definitions(json.loads(_engine.schema())["$defs"])])
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(FILE), "-"]
    return subprocess.run(command, input=raw, cwd=ROOT, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    FILE.write_text(text())
