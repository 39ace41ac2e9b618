"""Renders the templates of this package and of the instruction sets."""

from pathlib import Path
from typing import Any

import jinja2

from isalab import _sets

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.FileSystemLoader([Path(__file__).parent, Path(_sets.__file__).parent]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, **context: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(context)
