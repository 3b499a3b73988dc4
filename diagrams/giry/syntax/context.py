"""What elaboration knows at a place in a file, and how it turns terms into the sort that a place needs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeAlias

from giry.core import combinators as make
from giry.core.boxes import weighing
from giry.core.builder import required
from giry.core.claims import Assertion, Param
from giry.core.diagram import Diagram, Op
from giry.core.errors import GiryError, Source, Span
from giry.core.expr import FALSE, TRUE, Expr, Label, Num, Symbol, label, le, symbols_in
from giry.core.families import Family
from giry.core.membership import contains, exprs_in, member
from giry.core.printing import show
from giry.core.program import Fault
from giry.core.ranges import is_numeric, range_of_type, type_of
from giry.core.types import BIT, Finite, Product, Type, item_types
from giry.core.values import Value, leaves
from giry.structure.lowering import total_mass
from giry.syntax.terms import BuiltIn, Function, Hint, Rows, Scaled, Term, describe
from giry.syntax.tree import Syntax


class Files(Protocol):
    """Reads the files that a source names. A path is relative to that source."""

    def module(self, path: str, source: Source) -> Module: ...
    def network(self, path: str, source: Source) -> Diagram: ...
    def column(self, path: str, source: Source, heading: str | int | None) -> Rows: ...


class Evaluation(NamedTuple):
    name: str
    diagram: Diagram
    span: Span


class Declaration(NamedTuple):
    """`kind` is the keyword."""

    kind: str
    name: str
    span: Span


class Application(NamedTuple):
    """An abstract function applied to values. It becomes a node once its results are needed on wires."""

    op: Op
    arguments: tuple[Value, ...]
    results: tuple[Value, ...]


class Consequence(GiryError):
    """Follows from an error that has been reported already."""


Setting: TypeAlias = "str | Term"
_INHERITED = ("names", "params", "assertions", "evals", "applications", "declarations", "settable")


@dataclass
class Module:
    """What a file declares. `assertions` are in order, and include the assumptions that it imports.

    `settings` give values, as terms or as source text, to params and lets, and to names that are not declared at all.
    """

    source: Source
    settings: Mapping[str, Setting] = field(default_factory=dict)
    names: dict[str, Term] = field(default_factory=dict)
    labels: dict[str, list[Finite]] = field(default_factory=dict)
    params: dict[str, Param] = field(default_factory=dict)
    assertions: dict[str, Assertion] = field(default_factory=dict)
    evals: dict[str, Evaluation] = field(default_factory=dict)
    own: dict[str, Span] = field(default_factory=dict)
    applications: dict[Symbol, Application] = field(default_factory=dict)
    declarations: list[Declaration] = field(default_factory=list)  # imported sources are written out
    settable: set[str] = field(default_factory=set)
    broken: set[str] = field(default_factory=set)
    errors: list[GiryError] = field(default_factory=list)
    usable: bool = True  # false once a definition or an assumption has an error
    replaceable: set[str] = field(default_factory=set)
    mentions: dict[int, tuple[Term, Type | None]] | None = None  # for editors: what the name at each place stands for

    def continued(self, source: Source, settings: Mapping[str, Setting]) -> Module:
        """A module for a further source, which starts with these declarations and may declare their names again."""
        kept = {name: copy(getattr(self, name)) for name in _INHERITED}
        labels = {text: list(types) for text, types in self.labels.items()}
        items = [f"{d.kind} {d.name}" for d in self.declarations if d.kind in ("check", "assume", "eval")]
        return Module(source, {**self.settings, **settings}, labels=labels, replaceable={*self.names, *items}, **kept)

    def declare_labels(self, type: Finite) -> None:
        for value in type.values:
            if isinstance(value, Label):
                types = self.labels.setdefault(value.text, [])
                types[:] = [other for other in types if other != type or other.alias]
                if type not in types:
                    types.append(type)


class Context(ABC):
    def __init__(self, module: Module, source: Source, files: Files) -> None:
        self.module = module
        self.source = source
        self.files = files
        self.scope: ChainMap[str, Term] = ChainMap(module.names)
        self.composable: Syntax | None = None  # the last `f * g` that could have been meant as `f ; g`
        self.typed: dict[Value, Type] = {}  # whole wires and params, whose types say more than their leaves do
        self.typed.update((param.value, param.type) for param in module.params.values())

    @abstractmethod
    def term(self, node: Syntax, hint: Hint = None) -> Term: ...

    @abstractmethod
    def bare(self, term: Family | BuiltIn, node: Syntax, hint: Hint) -> Diagram:
        """The diagram that a family or built-in name stands for without arguments."""

    def span(self, node: Syntax) -> Span:
        return Span(self.source, node.start, node.end)

    def text(self, node: Syntax) -> str:
        """The source of a node, on one line."""
        return " ".join(" ".join(line.partition(" #")[0] for line in self.span(node).text.split("\n")).split())

    def error(self, node: Syntax, message: str) -> GiryError:
        return GiryError(message, self.span(node))

    def fault(self, node: Syntax, message: str) -> Fault:
        return Fault(message, self.span(node))

    @contextmanager
    def within(self, scope: MutableMapping[str, Term]) -> Iterator[None]:
        outer, self.scope = self.scope, self.scope.new_child(scope)
        try:
            yield
        finally:
            self.scope = outer

    def value(self, node: Syntax) -> Value:
        return self.as_value(self.term(node), node)

    def as_value(self, term: Term, node: Syntax) -> Value:
        if isinstance(term, Expr | tuple):
            return term
        if isinstance(term, Rows):
            return term.listed()
        if node.kind == "NAME" and node.text in self.module.labels:
            return label(node.text)
        if isinstance(term, Scaled):
            return term.weight * self.as_number(term.diagram, node)
        if isinstance(term, Diagram) and not term.dom and not term.cod:
            return total_mass(term)
        advice = " To draw from a state, write `x ~ …` in a block, or `w ; f`." if isinstance(term, Diagram) else ""
        raise self.error(node, f"Expected a value here, but this is {describe(term)}.{advice}")

    def number(self, node: Syntax) -> Expr:
        return self.as_number(self.term(node), node)

    def as_number(self, term: Term, node: Syntax) -> Expr:
        value = self.as_value(term, node)
        if isinstance(value, tuple) or not is_numeric(type_of(value)):
            raise self.error(node, f"Expected a number here, but this is of type `{self.type_of(value)}`.")
        return value

    def condition(self, node: Syntax) -> Expr:
        value = self.as_number(self.term(node), node)
        return self.checked(value, BIT, node, "A condition")  # type: ignore[return-value]

    def whole_number(self, node: Syntax, least: int = 0) -> int:
        value = self.number(node)
        if not isinstance(value, Num) or value.value.denominator != 1 or value.value < least:
            raise self.error(node, f"Expected a fixed whole number of at least {least}, but this is `{show(value)}`.")
        return int(value.value)

    def diagram(self, node: Syntax, hint: Hint = None) -> Diagram:
        return self.as_diagram(self.term(node, hint), node, hint)

    def as_diagram(self, term: Term, node: Syntax, hint: Hint = None) -> Diagram:
        match term:
            case Diagram():
                return term
            case Function(diagram):
                return diagram
            case Scaled(weight, diagram):
                factor = make.single(weighing(self.weight(weight, diagram, node)), self.span(node))
                return make.named(make.parallel(factor, diagram), diagram.names)
            case Family() | BuiltIn():
                return self.bare(term, node, hint)
            case Expr() if is_numeric(type_of(term)):
                return make.single(weighing(term, self.text(node) if term.args else ""), self.span(node))
        advice = f" A point state is a ket: `|{self.text(node)}>`." if isinstance(term, Expr | tuple) else ""
        raise self.error(node, f"Expected a diagram here, but this is {describe(term)}.{advice}")

    def weight(self, weight: Expr, weighed: Diagram, node: Syntax) -> Expr:
        """A factor on a diagram. Only one with no outputs, a random variable, may have a negative one."""
        if not weighed.cod:
            return weight
        if le(0, weight) is FALSE:
            raise self.error(node, f"The weight {show(weight)} is negative.")
        return required(le(0, weight), self.fault(node, "This weight is negative."), weight)  # type: ignore[return-value]

    def type_of(self, value: Value) -> Type:
        """The type of a wire that carries this value. Its bounds mention only params."""
        if value in self.typed:
            return self.typed[value]
        if isinstance(value, tuple):
            return Product(tuple(map(self.type_of, value)))
        if isinstance(value, Label) and len(declared := self.module.labels.get(value.text, [])) == 1:
            return declared[0]
        type = type_of(value)
        return type if all(x.is_param for x in symbols_in(*exprs_in(type))) else range_of_type(type).to_type()

    def coerced(self, value: Value, type: Type) -> Value:
        """Networks have states such as `0` and `12`, which are labels that look like numbers."""
        if isinstance(value, tuple) and (items := item_types(type)) is not None and len(items) == len(value):
            return tuple(map(self.coerced, value, items))
        if isinstance(value, Num) and isinstance(type, Finite) and label(show(value)) in type.members:
            return value if value in type.members else label(show(value))
        return value

    def checked(self, value: Value, type: Type, node: Syntax, role: str, lazily: bool = False) -> Value:
        """The value, required to lie in the type. A constant that does not is an error at once, unless `lazily`."""
        value = self.coerced(value, type)
        inside = TRUE if value in self.typed and contains(type, self.typed[value]) else member(value, type)
        if inside is TRUE:
            return value
        message = f"{role} must lie in `{type}`"
        if inside is FALSE and not (lazily and same_sort(self.type_of(value), type)):
            what = f"of type `{self.type_of(value)}`" if symbols_in(*leaves(value)) else f"`{show(value)}`"
            raise self.error(node, f"{message}, but this is {what}.")
        return required(inside, self.fault(node, f"{message}, but `{self.text(node)}` does not."), value)

    def spans(self, nodes: Sequence[Syntax]) -> list[Span]:
        return [self.span(node) for node in nodes]


def same_sort(left: Type, right: Type) -> bool:
    """Whether values of the two types can be compared: both numbers, labels in common, or tuples of such."""
    items, others = item_types(left), item_types(right)
    if items is not None and others is not None:
        return len(items) == len(others) and all(map(same_sort, items, others))
    if is_numeric(left) and is_numeric(right):
        return True
    if isinstance(left, Finite) and isinstance(right, Finite):
        return not left.members.isdisjoint(right.members)
    return contains(left, right) or contains(right, left)
