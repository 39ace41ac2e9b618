"""Renders the templates in `workloads/` to C, and compiles the kernels that they call.

Each template becomes a unit of its own, so that builds share objects.
"""

import functools
import re
import textwrap
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import Any, NamedTuple, NoReturn

import jinja2

from isalab._base.architectures import Architecture
from isalab._base.errors import TooLargeError, UnsuitableError
from isalab._base.library import WORKLOADS
from isalab._build.machine import Machine
from isalab._compiler import c_text, inline
from isalab._compiler.compiler import Built
from isalab._compiler.operations import ACCUMULATOR_WORDS, Operation, operations
from isalab._compiler.printing import Line
from isalab._form.functions import Kernel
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
    return environment


_from_string = functools.cache(lambda text: _environment().from_string(text))


def render(template: str, **context: Any) -> str:
    return _environment().get_template(template).render(context)


def target(architecture: Architecture) -> object:
    """The variables and macros of its instruction set's own template."""
    return _environment().get_template(architecture.template).module


def _header(machine: Machine, names: Collection[str] | None) -> Any:
    architecture = machine.extensions.architecture
    instructions = [i for i in machine.extensions.instructions if names is None or i.name in names]
    context = {"target": target(architecture), "instructions": instructions, "encodings": machine.extensions.encodings}
    template = _environment().get_template("runtime/isalab.h.j2")
    return template.make_module(context | {"W": architecture.word, "core": architecture})


def intrinsics(machine: Machine, names: Collection[str] | None = None) -> str:
    """`<isalab.h>`, or the part of it for some instructions."""
    return str(_header(machine, names))


def note(machine: Machine) -> dict[str, str]:
    """The unit that records the encodings in a program, if there are any."""
    if not machine.extensions.instructions:
        return {}
    return {"note.S": render("runtime/note.S.j2", note=machine.extensions.note().encode())}


@functools.lru_cache(maxsize=256)
def _inline_assembly(name: str, machine: Machine, word: int) -> str:
    return inline.body(operations()[name], machine.compiler(word, False, 1))


def _with_own_lines(text: str, name: str) -> str:
    """After a binding, which stands under its definition's name, lines go back to their own numbers."""
    lines = enumerate(text.split("\n"), 2)
    return "\n".join(f'#line {after} "{name}"' if line.strip() == "#line BACK" else line for after, line in lines)


class Sources(NamedTuple):
    units: dict[str, str]
    """The C or the assembly of each, by its file's name."""
    templates: dict[str, str]
    """Where each unit, or each kernel, stands under `workloads/`."""
    functions: list[Built]
    lines: list[Line]
    """Those of the assembly, each with its kernel and then those that are inlined there."""
    replaceable: set[str]
    """The field and integer functions."""


class Generator:
    """`style`, `unroll` and `constant_time` act here. The user gives the `replaced` functions."""

    def __init__(self, machine: Machine, word: int, plan: Plan, replaced: frozenset[str] = frozenset()) -> None:
        self.machine, self.word, self.used, self.replaced = machine, word, plan.used, replaced
        self.context = {**plan.context, "p": plan.used, "W": word}
        self.context |= {"use": self.use, "declare": self.declare, "words": self._words, "literal": self._literal}
        architecture = machine.extensions.architecture
        self.context |= {"core": architecture, "memories": architecture.memories}
        self.context |= {"target": target(architecture)} if architecture.has_c else {}
        self.units: dict[str, str] = {}
        self._templates: dict[str, str] = {}
        self._interfaces: dict[object, str] = {}
        self._declared: dict[Kernel, None] = {}
        self._replaceable: set[str] = set()

    def _words(self, bits: int) -> int:
        return -(-bits // self.word)

    def _literal(self, value: int, count: int) -> str:
        return "{" + ", ".join(f"{value >> self.word * at & (1 << self.word) - 1:#x}u" for at in range(count)) + "}"

    def use(self, template: str, **arguments: Any) -> str:
        """Adds a unit to the program, and gives the declarations of what it defines."""
        key = (template, *sorted(arguments.items()))
        if key not in self._interfaces:
            body = self._render(_environment().get_template(f"{template}.c.j2"), **arguments)
            stem = "_".join(PurePosixPath(template).parts[1:])
            name = next(n for i in range(1, 999) if (n := f"{stem}{f'_{i}' * (i > 1)}.c") not in self.units)
            found = _DEFINITION.findall(body)
            if template.startswith(("fields/", "integers/")):
                for function, own in ((function, _CALL.findall(function)[0]) for function, _ in found if function):
                    self._replaceable.add(own)
                    body = (
                        body.replace(f"{function} {{", f"__attribute__((weak)) {function} {{")
                        if own in self.replaced
                        else body
                    )
            self.units[name], self._templates[name] = _with_own_lines(self._complete(body), name), template
            self._interfaces[key] = "\n".join(
                f"{function};" if function else f"extern {data};" for function, data in found
            )
        return self._interfaces[key]

    def declare(self, *kernels: Kernel) -> str:
        """Adds kernels to the program, and gives their declarations."""
        self._declared |= dict.fromkeys(kernels)
        return "\n".join(f"{c_text.declaration(kernel)};" for kernel in kernels)

    def finish(self, in_haste: bool) -> Sources:
        """Compiles the kernels."""
        if not self._declared:
            return Sources(self.units, self._templates, [], [], self._replaceable)
        architecture = self.machine.extensions.architecture
        compiler = self.machine.compiler(
            self.word // architecture.lanes, self.used["style"] != "assembly", int(self.used["unroll"]), self.replaced
        )
        program = compiler.program(self._declared, searches=not in_haste)
        for kernel in program.foreign:
            if kernel.name not in self.replaced:
                self.use(f"{kernel.level}/{kernel.name}")
        for kernel, entry in program.entries.items():
            plain = c_text.declaration(kernel)
            for name, text in self.units.items() if entry != kernel.name else ():
                self.units[name] = text.replace(f"{plain};", f'{plain} __asm__("{entry}");')
        for name, text in program.units.items():
            used = set(_INTRINSIC.findall(text))
            head = _header(self.machine, used).assembler() if used and architecture.has_c and not compiler.in_c else ""
            self.units[name] = _with_own_lines(self._complete(text), name) if compiler.in_c else head + text
            program.lines[:0] = [Line("")] * head.count("\n")
        kernels = [*program.reached, *program.foreign, *self._declared]
        templates = self._templates | {kernel.name: f"{kernel.level}/kernels" for kernel in kernels}
        replaceable = self._replaceable | {kernel.name for kernel in kernels if kernel.level in ("fields", "integers")}
        units = {name: self.units[name] for name in program.units} | self.units
        return Sources(units, templates, program.functions, program.lines, replaceable)

    def kernels_header(self) -> str:
        """`<kernels.h>`, with every operation."""
        text = self._words_header() + self._operations(list(operations()))
        guarded = f"#ifndef ISALAB_KERNELS_H\n#define ISALAB_KERNELS_H\n#include <isalab.h>\n{text}#endif\n"
        return _with_own_lines(guarded, "kernels.h")

    def _render(self, template: jinja2.Template, **arguments: Any) -> str:
        return template.render({**self.context, **arguments})

    def _words_header(self) -> str:
        return self._render(_environment().get_template("kernels/words.h.j2"))

    def _complete(self, body: str) -> str:
        """With just the kernel operations and the intrinsics that it uses."""
        kernels = self._operations(dict.fromkeys(_CALL.findall(body)))
        names = set(_INTRINSIC.findall(kernels + body))
        return "\n".join(
            [intrinsics(self.machine, names) if names else "", self._words_header(), kernels, body]
        ).lstrip()

    def _operations(self, called: Iterable[str]) -> str:
        defined: dict[str, str] = {}

        def define(names: Iterable[str]) -> None:
            for name in names:
                if name in operations() and name not in defined:
                    body = self._body(operations()[name])
                    define(other for other in _CALL.findall(body) if other != name)
                    state = ACCUMULATOR_WORDS if operations()[name].accumulator else ()
                    defined[name] = render(
                        "kernels/operation.h.j2", operation=operations()[name], state=state, body=body
                    )

        define(called)
        return "\n".join(defined.values())

    def _body(self, operation: Operation) -> str:
        kernels, style = self.machine.kernels, self.used["style"]
        if binding := kernels.bindings.get(operation.name):
            document = binding.instruction.definition.document
            line = document.line_of(f"kernels.{operation.name}") or 1
            return render("kernels/binding.h.j2", binding=binding, line=line)
        architecture = self.machine.extensions.architecture
        is_inline = style in ("kernel", "assembly") and operation.name in inline.OPERATIONS
        is_inline &= architecture.has_multiplier
        is_inline |= operation.name in architecture.serves and self.word == architecture.word
        if is_inline and operation.name not in kernels.built_from:
            return _inline_assembly(operation.name, self.machine.in_software, self.word)
        own = (operation.double if style == "double" else None) or operation.plain
        may_branch = architecture.branches_on_carries
        if operation.steady and may_branch and self.used.get("constant_time"):
            own = operation.steady
        text = own if own and operation.name not in kernels.built_from else kernels.recipe(operation.name)
        return textwrap.dedent(self._render(_from_string(text))).strip()
