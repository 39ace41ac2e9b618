"""Clang optimises a source with intrinsics otherwise than one without: it unrolls no loop with inline assembly in
part, and it inlines a function that an instruction has made small. On a core with few registers, that matters.

So a unit can be optimised again with hints. The loops around a match are marked with inline assembly, which then goes.
"""

import re
from collections.abc import Callable, Collection

from isalab._match.edits import Hints
from isalab._match.ir import Function, Module, callees, named

_MARK = '  call void asm sideeffect "; isalab", ""() nounwind willreturn memory(inaccessiblemem: readwrite)'
_MARKED = re.compile(r'^.* asm sideeffect "; isalab".*\n', re.M)
# The copies of a loop's body number their values, and the last hands those back to the first.
_COPY = re.compile(r"\.\d+$")
# A function of so many lines is about as large as clang inlines.
_SMALL = 40


def may_be_unrolled(module: Module, name: str, places: Collection[str | None]) -> bool:
    """Whether a loop with one of these lines of the source seems to be unrolled in part."""
    function = Function(module.functions[name])
    for head, *rest in function.loops():
        given = (function.defined.get(own) for line in head.lines if line.is_phi for own in line.reads)
        copies = (own for own in given if own and not own.is_phi and _COPY.search(own.name or ""))
        lines = [line for block in (head, *rest) for line in block.lines]
        if not {*lines}.isdisjoint(copies) and any(module.place(line.metadata) in places for line in lines):
            return True
    return False


def becomes_small(module: Module, name: str, matched: str) -> bool:
    """Whether a static function, which may be inlined, has lost most of its text."""
    head = matched.partition("\n")[0]
    group = re.search(r"\) [^#]*#(\d+)", head)
    is_barred = group and re.search(rf"^attributes #{group[1]} = .*\bnoinline\b", module.text, re.M)
    before, after = (text.count("\n") for text in (module.functions[name], matched))
    return head.startswith("define internal") and not is_barred and after <= min(_SMALL, before // 2)


def _marked(function: str, matters: Callable[[str], bool]) -> str:
    """At the end of each loop with a line that `matters`. Anywhere else, a mark could make a branch of a choice."""
    lines, starts, last = list[str](), dict[str, int](), -1
    for line in function.split("\n"):
        if label := re.match(r"([-\w.$]+):", line):
            starts[label[1]] = len(lines)
        elif "!llvm.loop" in line and any(
            starts.get(own, last) < last for own in re.findall(r"label %([-\w.$]+)", line)
        ):
            lines.append(_MARK)
        elif matters(line):
            last = len(lines)
        lines.append(line)
    return "\n".join(lines)


def _with_attribute(function: str, attribute: str) -> str:
    return re.sub(r" #\d+", rf"\g<0> {attribute}", function, count=1)


def hinted(module: Module, hints: Hints) -> str:
    """Of a module that is not optimised, where a loop's blocks still stand together."""
    numbers = "|".join({place.rpartition(":")[2] for place in hints.lines})
    likely = re.findall(rf"^(!\d+) = !DILocation\(line: (?:{numbers}),", module.text, re.M)
    located = {own for own in likely if module.place(f"!dbg {own}") in hints.lines}

    def is_located(text: str) -> bool:
        return not located.isdisjoint(re.findall(r"!dbg (!\d+)", text))

    having = {name for name, text in module.functions.items() if name in hints.inlined or is_located(text)}
    having |= {name for name in module.functions if not having.isdisjoint(callees([module], name))}
    functions = {
        name: _marked(module.functions[name], lambda line: is_located(line) or not having.isdisjoint(named(line)))
        for name in having
    }
    for name in having.intersection(hints.inlined):
        functions[name] = _with_attribute(functions[name], "alwaysinline")
    return module.rewritten(functions)


def with_calls_kept(module: Module, untouched: Module, names: Collection[str]) -> Module:
    """Those of the functions that the `untouched` unit still calls after optimisation are not inlined."""
    called = named("\n".join(re.findall(r"\bcall [^@\n]*@\S+?\(", untouched.text)))
    kept = (name for name in names if name in called and name in module.functions)
    return Module(module.rewritten({name: _with_attribute(module.functions[name], "noinline") for name in kept}))


def unmarked(text: str) -> str:
    return _MARKED.sub("", text)
