"""Renders the templates in `workloads/` to C. Each becomes a unit of its own, so that builds share objects."""

import functools
import re
import textwrap
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import Any, NoReturn

import jinja2

from isalab._base.architectures import Architecture
from isalab._base.errors import TooLargeError, UnsuitableError
from isalab._base.library import WORKLOADS
from isalab._build.machine import Machine
from isalab._codegen import emit
from isalab._codegen.kernels import Operation, operations
from isalab._codegen.statements import ACCUMULATOR, Statement
from isalab._workloads.problem import Plan

_DEFINITION = re.compile(r"^((?:void|word|int) \w+\([^{;]*\)) \{|^(const \w+ \w+(?:\[\w*\])+) =", re.MULTILINE)
_CALL = re.compile(r"\b(\w++)\s*\(")
_INTRINSIC = re.compile(r"ext_(?<!\wext_)(\w+)")


def _unsuitable(reason: str) -> NoReturn:
    raise UnsuitableError(reason)


def _too_large(reason: str) -> NoReturn:
    raise TooLargeError(reason)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(WORKLOADS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.globals.update(unsuitable=_unsuitable, too_large=_too_large, min=min, max=max)
    environment.filters["hex"] = hex
    environment.filters["unrolled"] = jinja2.pass_context(
        lambda context, text, factor=1: context["unroller"](text, factor)
    )
    return environment


_from_string = functools.cache(lambda text: _environment().from_string(text))


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def target(architecture: Architecture) -> object:
    """The variables and macros of its instruction set's own template."""
    return _environment().get_template(architecture.template).module


def _assembler(machine: Machine, word: int) -> emit.Assembler:
    return emit.Assembler(machine.extensions.architecture, word, machine.kernels, machine.pipeline)


def intrinsics(machine: Machine, names: Collection[str] | None = None) -> str:
    """`<isalab.h>`, or the part of it for some instructions."""
    architecture = machine.extensions.architecture
    instructions = [i for i in machine.extensions.instructions if names is None or i.name in names]
    return render(
        "runtime/isalab.h.j2",
        target=target(architecture),
        instructions=instructions,
        encodings=machine.extensions.encodings,
        W=architecture.word,
    )


def note(machine: Machine) -> dict[str, str]:
    """The unit that records the encodings in a program, if there are any."""
    if not machine.extensions.instructions:
        return {}
    return {"note.S": render("runtime/note.S.j2", note=machine.extensions.note().encode())}


@functools.lru_cache(maxsize=512)
def _unrolled(text: str, budget: int, machine: Machine | None, word: int) -> str:
    return emit.unrolled(text, budget, _assembler(machine, word) if machine else None)


def _with_own_lines(text: str, name: str) -> str:
    """After a binding, which stands under its definition's name, lines go back to their own numbers."""
    lines = enumerate(text.split("\n"), 2)
    return "\n".join(f'#line {after} "{name}"' if line.strip() == "#line BACK" else line for after, line in lines)


class Generator:
    """Of the plan's parameters, `style`, `unroll` and `constant_time` act here."""

    def __init__(self, machine: Machine, word: int, plan: Plan) -> None:
        self.machine = machine
        self.word = word
        self.used = plan.used
        self.context = {**plan.context, "p": plan.used, "W": word}
        self.context |= {"use": self.use, "words": self._words, "literal": self._literal}
        architecture = machine.extensions.architecture
        self.context |= {"core": architecture, "memories": architecture.memories, "target": target(architecture)}
        self.context["registers"] = emit.selector_for(architecture, word).REGISTERS
        self.units: dict[str, str] = {}
        self.templates: dict[str, str] = {}
        """The template of each unit."""
        self._interfaces: dict[object, str] = {}

    def _words(self, bits: int) -> int:
        return -(-bits // self.word)

    def _literal(self, value: int, count: int) -> str:
        return "{" + ", ".join(f"{value >> self.word * at & (1 << self.word) - 1:#x}u" for at in range(count)) + "}"

    def use(self, template: str, **arguments: Any) -> str:
        """Adds a unit to the program, and gives the declarations of what it defines."""
        key = (template, *sorted(arguments.items()))
        if key not in self._interfaces:
            unit = _Unit(self)
            body = unit.render(_environment().get_template(f"{template}.c.j2"), **arguments)
            stem = "_".join(PurePosixPath(template).parts[1:])
            name = next(n for i in range(1, 999) if (n := f"{stem}{f'_{i}' * (i > 1)}.c") not in self.units)
            self.units[name], self.templates[name] = _with_own_lines(unit.complete(body), name), template
            found = _DEFINITION.findall(body)
            self._interfaces[key] = "\n".join(
                f"{function};" if function else f"extern {data};" for function, data in found
            )
        return self._interfaces[key]

    def kernels_header(self) -> str:
        """`<kernels.h>`, with every operation."""
        unit = _Unit(self)
        text = unit.words_header() + unit.operations(list(operations()))
        guarded = f"#ifndef ISALAB_KERNELS_H\n#define ISALAB_KERNELS_H\n#include <isalab.h>\n{text}#endif\n"
        return _with_own_lines(guarded, "kernels.h")


class _Unit:
    def __init__(self, generator: Generator) -> None:
        self.generator = generator
        self.machine = generator.machine

    def render(self, template: jinja2.Template, **arguments: Any) -> str:
        own = {"unroller": self._unroll, "in_software": self._in_software, "served": self._served}
        return template.render({**self.generator.context, **own, **arguments})

    def _in_software(self) -> str:
        """From here on, this unit uses no custom instruction."""
        self.machine = self.generator.machine.in_software
        return ""

    def _served(self, operation: str) -> bool:
        return self.generator.machine.kernels.server(operation) is not None

    def _unroll(self, text: str, factor: int) -> str:
        """`factor` is for text that takes that many statements for a word operation."""
        unroll, style = int(self.generator.used["unroll"]), self.generator.used["style"]
        return _unrolled(
            text,
            unroll * factor if unroll > 1 else 1,
            self.machine if style == "assembly" else None,
            self.generator.word,
        )

    def words_header(self) -> str:
        return self.render(_environment().get_template("kernels/words.h.j2"))

    def complete(self, body: str) -> str:
        """With just the kernel operations and the intrinsics that it uses."""
        # Most of a large unit is assembly, which calls nothing.
        kernels = self.operations(_CALL.findall("\n".join(line for line in body.split("\n") if "(" in line)))
        names = set(_INTRINSIC.findall(kernels + body))
        return "\n".join(
            [intrinsics(self.machine, names) if names else "", self.words_header(), kernels, body]
        ).lstrip()

    def operations(self, called: Iterable[str]) -> str:
        defined: dict[str, str] = {}

        def define(names: Iterable[str]) -> None:
            for name in names:
                if name in operations() and name not in defined:
                    body = self._body(operations()[name])
                    define(other for other in _CALL.findall(body) if other != name)
                    state = ACCUMULATOR if operations()[name].accumulator else ()
                    defined[name] = render(
                        "kernels/operation.h.j2", operation=operations()[name], state=state, body=body
                    )

        define(called)
        return "\n".join(defined.values())

    def _body(self, operation: Operation) -> str:
        kernels, style = self.machine.kernels, self.generator.used["style"]
        if binding := kernels.bindings.get(operation.name):
            document = binding.instruction.definition.document
            line = document.line_of(f"kernels.{operation.name}") or 1
            return render("kernels/binding.h.j2", binding=binding, line=line)
        if style in ("kernel", "assembly"):
            call = Statement(operation.name, tuple(operation.parameters))
            if lines := _assembler(self.machine, self.generator.word).compile([call]):
                return "\n".join(lines)
        own = (operation.double if style == "double" else None) or operation.plain
        may_branch = self.machine.extensions.architecture.branches_on_carries
        if operation.steady and may_branch and self.generator.used.get("constant_time"):
            own = operation.steady
        text = own if own and operation.name not in kernels.built_from else kernels.recipe(operation.name)
        return textwrap.dedent(self.render(_from_string(text))).strip()
