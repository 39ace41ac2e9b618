"""The part of C that templates write inside `{% filter unrolled %}`.

    word lo, hi;                          variables that are not needed after the filter
    for (int j = FROM; j < TO; j++) {     bounds may use + - * /, min and max
    t[i + j] = (x << 3) ^ a[j];           also ^= &= |= += -=; indices are linear in the loop variables
    mul(lo, hi, a[j], x);                 a kernel operation
    point_at(row, table, u, 21);          row = table + u * 21

Arrays with different names may overlap only if no element is read after it was written under the other name.
Statements of this kind are also Python, so `ast` parses them.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

ACCUMULATOR = ("acc0", "acc1", "acc2")
_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
}
_LOOP = re.compile(r"for \(int (\w+) = (.+); \1 < (.+); \1\+\+\) \{")


class Index(NamedTuple):
    constant: int
    variables: tuple[tuple[str, int], ...] = ()

    def plus(self, other: "Index", factor: int = 1) -> "Index":
        if not other.variables:
            return Index(self.constant + factor * other.constant, self.variables)
        variables = dict(self.variables)
        for name, count in other.variables:
            variables[name] = variables.get(name, 0) + factor * count
        return Index(self.constant + factor * other.constant, tuple(item for item in variables.items() if item[1]))

    def where(self, values: Mapping[str, "Index"]) -> "Index":
        result = Index(self.constant)
        for name, count in self.variables:
            result = result.plus(values.get(name) or Index(0, ((name, 1),)), count)
        return result

    def __str__(self) -> str:
        terms = [
            name if count == 1 else f"-{name}" if count == -1 else f"{count} * {name}" for name, count in self.variables
        ]
        return " + ".join(terms + [str(self.constant)] * bool(self.constant or not terms)).replace("+ -", "- ")


@dataclass(frozen=True)
class Element:
    array: str
    index: Index


@dataclass(frozen=True)
class Binary:
    operator: str
    left: "Expression"
    right: "Expression"


Expression: TypeAlias = int | str | Element | Binary


@dataclass(frozen=True)
class Statement:
    operation: str
    """A kernel operation, or `=` with the target and the value for arguments."""
    arguments: tuple[Expression, ...]

    def where(self, values: Mapping[str, Index]) -> "Statement":
        return Statement(self.operation, tuple(_substitute(argument, values) for argument in self.arguments))

    def __str__(self) -> str:
        arguments = [in_c(argument) for argument in self.arguments]
        return f"{' = '.join(arguments)};" if self.operation == "=" else f"{self.operation}({', '.join(arguments)});"


@dataclass(frozen=True)
class Loop:
    variable: str
    start: str
    stop: str
    body: tuple["Statement | Loop", ...]


@dataclass(frozen=True)
class Code:
    variables: tuple[str, ...]
    body: tuple[Statement | Loop, ...]


def _substitute(expression: Expression, values: Mapping[str, Index]) -> Expression:
    match expression:
        case Element(array, index):
            return Element(array, index.where(values))
        case Binary(operator, left, right):
            return Binary(operator, _substitute(left, values), _substitute(right, values))
    return expression


def in_c(expression: Expression, nested: bool = False) -> str:
    match expression:
        case Element(array, index):
            return f"{array}[{index}]"
        case Binary(operator, left, right):
            chained = isinstance(left, Binary) and left.operator == operator
            text = f"{in_c(left, nested=not chained)} {operator} {in_c(right, nested=True)}"
            return f"({text})" if nested else text
        case int() if expression > 64:
            return f"{expression:#x}u"
    return str(expression)


def _index(node: ast.expr) -> Index:
    match node:
        case ast.Constant(int(value)):
            return Index(value)
        case ast.Name(name):
            return Index(0, ((name, 1),))
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, right):
            return _index(left).plus(_index(right), 1 if isinstance(operator, ast.Add) else -1)
        case ast.BinOp(ast.Constant(int(factor)), ast.Mult(), right):
            return Index(0).plus(_index(right), factor)
    raise ValueError(f"`{ast.unparse(node)}` is not a linear index")


def _expression(node: ast.expr) -> Expression:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name):
            return name
        case ast.Subscript(ast.Name(array), index):
            return Element(array, _index(index))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Binary(_OPERATORS[type(operator)], _expression(left), _expression(right))
    raise ValueError(f"`{ast.unparse(node)}` is not an expression of words")


def _statement(text: str) -> Statement:
    match ast.parse(text).body[0]:
        case ast.Assign([target], value):
            return Statement("=", (_expression(target), _expression(value)))
        case ast.AugAssign(target, operator, value):
            return Statement("=", (_expression(target), _expression(ast.BinOp(target, operator, value))))
        case ast.Expr(ast.Call(ast.Name(operation), arguments)):
            return Statement(operation, tuple(map(_expression, arguments)))
    raise ValueError(f"`{text}` is not an assignment or a kernel operation")


def parse(text: str) -> Code:
    variables: list[str] = []

    def body(lines: Iterator[str]) -> Iterator[Statement | Loop]:
        for line in lines:
            if line == "}":
                return
            if loop := _LOOP.fullmatch(line):
                yield Loop(loop[1], loop[2], loop[3], tuple(body(lines)))
                continue
            for part in filter(None, map(str.strip, line.split(";"))):
                if part == "ACCUMULATOR":
                    variables.extend(ACCUMULATOR)
                elif part.startswith("word "):
                    variables.extend(re.findall(r"\w+", part)[1:])
                else:
                    yield _statement(part)

    statements = tuple(body(map(str.strip, re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL).split("\n"))))
    return Code(tuple(dict.fromkeys(variables)), statements)


def bound(text: str, values: Mapping[str, Index]) -> int | None:
    """A loop's bound, if it is known at this point."""

    def value(node: ast.expr) -> int:
        match node:
            case ast.Call(ast.Name("min" | "max" as function), arguments):
                return (min if function == "min" else max)(map(value, arguments))
            case ast.BinOp(left, ast.Div(), right):
                return value(left) // value(right)
            case ast.BinOp(left, operator, right):
                x, y = value(left), value(right)
                return {ast.Add: x + y, ast.Sub: x - y, ast.Mult: x * y}[type(operator)]
        return values[node.id].constant if isinstance(node, ast.Name) else int(ast.literal_eval(node))

    try:
        return value(ast.parse(text, mode="eval").body)
    except KeyError:
        return None
