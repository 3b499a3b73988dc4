"""From a source file to a module: its declarations in order, with every independent error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from giry.core import limits
from giry.core.boxes import Defined, point
from giry.core.builder import split_requirements
from giry.core.claims import Assertion, Equal, Not, Param
from giry.core.combinators import single
from giry.core.diagram import Diagram
from giry.core.errors import GiryError, Mismatch, Source, TooLarge
from giry.core.expr import FALSE, symbols_in
from giry.core.membership import coordinates
from giry.core.ranges import is_numeric
from giry.core.types import Finite, Space
from giry.core.values import leaves
from giry.syntax import claimforms, definitions, typeforms
from giry.syntax.canvas import closed
from giry.syntax.complaints import TOO_DEEP
from giry.syntax.context import Consequence, Declaration, Evaluation, Files, Module
from giry.syntax.expressions import Elaborator
from giry.syntax.parser import parse_expression, parse_file
from giry.syntax.terms import Rows, Term, Wires, is_value
from giry.syntax.tree import Syntax

Validator = Callable[[Defined, Sequence[Assertion]], None]
"""Raises if a box breaks what its declaration promises."""


def elaborate(module: Module, files: Files, validate: Validator | None) -> Module:
    """Add the declarations of the module's source to it. Raises on syntax errors, and collects other errors."""
    _allow_nesting()
    declarations = _Declarations(module, module.source, files)
    declarations.validate = validate
    with limits.bulk_allocation():
        for node in parse_file(module.source):
            declarations.declare(node)
    return module


def elaborate_expression(
    module: Module, source: Source, files: Files, local: Mapping[str, Term] | None = None
) -> Diagram:
    """The diagram that an expression stands for, after the last declaration of a module."""
    _allow_nesting()
    context = Elaborator(module, source, files)
    with limits.bulk_allocation(), context.within(dict(local or {})):
        return _shown(context, parse_expression(source))


def _allow_nesting() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * limits.NESTING))


def _shown(context: Elaborator, node: Syntax) -> Diagram:
    """What to evaluate or draw. A label or a tuple is shown as its point state."""
    term = context.term(node)
    if is_value(term) and not is_numeric(type := context.type_of(value := context.as_value(term, node))):
        term = single(point(value, type), context.span(node))
    return closed(context, context.as_diagram(term, node))


class _Declarations(Elaborator):
    validate: Validator | None

    def declare(self, node: Syntax) -> None:
        module = self.module
        is_item = node.kind in ("check", "eval")
        name = node.children[1 if node.kind in ("signed", "with_arguments", "import") else 0]
        try:
            if node.kind in ("check", "assume", "eval"):
                (self._evaluation if node.kind == "eval" else self._assertion)(node)
            elif node.kind == "import":
                self._import_file(node)
            else:
                self._define(name, self._definition(node))
            if name is not None:
                keyword = node.children[0].children[0].text if node.children[0].kind == "sort" else node.kind
                module.declarations.append(Declaration(keyword, name.text, self.span(node)))
        except (GiryError, RecursionError) as problem:
            # Declarations can nest tuples and types more deeply than brackets may.
            error = problem if isinstance(problem, GiryError) else TooLarge(TOO_DEEP)
            if isinstance(error, Mismatch) and self.composable and self.composable.start >= node.start:
                error.message += " `*` puts diagrams side by side, and `;` runs one after the other."
            if not isinstance(error, Consequence):
                module.errors += error.at(self.span(name or node)).each()
            if name is not None and (is_item or name.text not in module.names):
                module.broken.add(f"{node.kind} {name.text}" if is_item else name.text)
            module.usable = module.usable and is_item

    def _define(self, name: Syntax, term: Term) -> None:
        if name.text in self.module.names and name.text not in self.module.replaceable:
            place = self.module.own.get(name.text)
            raise self.error(
                name, f"`{name.text}` is already declared, {f'on line {place.line}' if place else 'by an import'}."
            )
        if name.text == "_" or (name.text in self.module.labels and is_value(term)):
            raise self.error(
                name, f"`{name.text}` is {'a hole' if name.text == '_' else 'a label'}, so it cannot name this."
            )
        self.module.names[name.text] = term
        self.module.own[name.text] = self.span(name)
        self.module.replaceable.discard(name.text)

    def _definition(self, node: Syntax) -> Term:
        name = node.children[0].text
        if node.kind in ("let", "param"):
            self.module.settable.add(name)
        match node.kind, node.children:
            case "type", [_, written, where]:
                return Wires((Space(name),) if written is None else typeforms.declared(self, name, written, where))
            case "let", [_, written]:
                return self._setting(name) if name in self.module.settings else self._constant(written)
            case "param", [_, written]:
                return self._param(name, written)
            case "diagram", _:
                return definitions.diagram(self, node)
        term = definitions.box(self, node)
        if self.validate and isinstance(term, Diagram) and isinstance(box := term.parts[0].op, Defined):
            self.validate(box, list(self.module.assertions.values()))
        return term

    def _constant(self, node: Syntax) -> Term:
        term = self.term(node)
        if isinstance(term, Rows):
            return term
        if isinstance(term, Diagram) and (term.dom or term.cod):
            raise self.error(node, f"`let` names a value, but this is `{term.shape}`. Declare it with `diagram`.")
        value = self.as_value(term, node)
        for leaf in leaves(value):
            if fault := split_requirements(leaf)[1].get(FALSE):
                raise GiryError(*fault)
        return value

    def _setting(self, name: str) -> Term:
        setting = self.module.settings[name]
        if not isinstance(setting, str):
            return setting
        source = Source(f"<{name}>", setting)
        return _Declarations(self.module, source, self.files)._constant(parse_expression(source))

    def _param(self, name: str, written: Syntax) -> Term:
        type = typeforms.one_wire(self, written)
        if name in self.module.settings:
            return self.checked(
                self.as_value(self._setting(name), written), type, written, f"The value set for `{name}`"
            )
        value = coordinates(type, name, is_param=True)
        older = {symbol for param in self.module.params.values() for symbol in param.symbols}
        symbols = tuple(symbol for symbol in symbols_in(*leaves(value)) if symbol not in older)
        self.module.params[name] = Param(name, type, value, symbols)
        self.typed[value] = type
        return value

    def _item_name(self, node: Syntax) -> str:
        name = node.children[0]
        earlier = self.module.evals if node.kind == "eval" else self.module.assertions
        if f"{node.kind} {name.text}" in self.module.replaceable:
            self.module.replaceable.remove(f"{node.kind} {name.text}")
            del earlier[name.text]
        if name.text in earlier:
            raise self.error(
                name, f"There is already {'an eval' if node.kind == 'eval' else 'a claim'} named `{name.text}`."
            )
        return str(name.text)

    def _evaluation(self, node: Syntax) -> None:
        name = self._item_name(node)
        self.module.evals[name] = Evaluation(name, _shown(self, node.children[1]), self.span(node))

    def _assertion(self, node: Syntax) -> None:
        name, written = self._item_name(node), node.children[1]
        claim = claimforms.claim(self, written)
        if node.kind == "assume":
            if isinstance(claim, Not) or not claim.equations or (isinstance(claim, Equal) and claim.within is not None):
                raise self.error(
                    written, "Only exact equations can be assumed: no `not`, `within`, `sufficient` or rule left out."
                )
            if not any(diagram.abstract for diagram in claim.diagrams()):
                raise self.error(
                    written, "An assumption must mention an abstract box. This can be decided: write `check`."
                )
        self.module.assertions[name] = Assertion(name, claim, node.kind == "assume", self.span(node))

    def _import_file(self, node: Syntax) -> None:
        path, alias = node.children
        try:
            if path.text.endswith(".giry") and alias is None:
                self._merge(self.files.module(path.text, self.source), path)
            elif path.text.endswith(".giry") or alias is None:
                raise self.error(
                    node, 'Write `import "lib.giry"` for definitions, and `import "net.bif" as net` for a network.'
                )
            else:
                network = self.files.network(path.text, self.source)
                self._define(alias, replace(network, label=alias.text))
                for type in dict.fromkeys(type for type in network.cod if isinstance(type, Finite)):
                    self.module.declare_labels(type)
        except GiryError as error:
            raise error.at(self.span(path)) from None

    def _merge(self, other: Module, path: Syntax) -> None:
        module = self.module
        assumptions = {name: assertion for name, assertion in other.assertions.items() if assertion.assumed}
        for mine, theirs in ((module.names, other.names), (module.assertions, assumptions)):
            for name, item in theirs.items():
                if mine.setdefault(name, item) is not item:  # type: ignore[arg-type]
                    raise self.error(path, f"This import declares `{name}`, which is already declared.")
        module.params.update(other.params)
        known = set(module.declarations)
        module.declarations += [d for d in other.declarations if d.kind not in ("check", "eval") and d not in known]
        module.settable |= other.settable
        module.applications.update(other.applications)
        self.typed.update((param.value, param.type) for param in other.params.values())
        for type in dict.fromkeys(type for types in other.labels.values() for type in types):
            module.declare_labels(type)
