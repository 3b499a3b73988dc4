"""The meaning of each form of expression."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from giry.core import combinators as make
from giry.core import limits
from giry.core.columns import Column, exact_number
from giry.core.diagram import Diagram
from giry.core.errors import GiryError, nearest
from giry.core.expr import MINUS_ONE, ONE, PI, Expr, Label, all_of, any_of, label, le, lt, negate, num
from giry.core.families import FAMILIES, Family
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.types import BUILT_IN, show_wires
from giry.core.values import Value, equal, leaves
from giry.structure.mixtures import mixture
from giry.syntax import choices
from giry.syntax.application import apply_diagram, apply_family, ket
from giry.syntax.arithmetic import FUNCTIONS, element, matrix_product, operate
from giry.syntax.builtins import BUILTINS, STRUCTURE, dagger, sequence_of, typed
from giry.syntax.complaints import AMBIGUOUS_ARROWS
from giry.syntax.context import Consequence, Context, same_sort
from giry.syntax.terms import BuiltIn, Function, Hint, Leading, Rows, Scaled, Term, Unavailable, describe, is_value
from giry.syntax.tree import Syntax

BUILT_IN_NAMES: dict[str, Term] = {
    **{name: BuiltIn(name) for name in (*STRUCTURE, *BUILTINS, *FUNCTIONS, "uniform")},
    **FAMILIES,
    "pi": PI,
}
CLAIM_NAMES = ("deterministic", "inversion", "conjugate", "sufficient", "independent")
_HABITS = {
    "del": "discard",
    "delete": "discard",
    "Id": "id",
    "Gaussian": "Normal",
    "normalise": "normalize",
    "ln": "log",
}


class Elaborator(Context):
    """The method `_KIND` gives the meaning of a node of that kind."""

    def term(self, node: Syntax, hint: Hint = None) -> Term:
        rule: Callable[[Syntax, Hint], Term] | None = getattr(self, "_" + node.kind.lower(), None)
        if rule is None:
            raise self.error(
                node, "This is a type, not a value or a diagram." if node.kind == "set" else "This cannot stand here."
            )
        try:
            return rule(node, hint)
        except GiryError as error:
            raise error.at(self.span(node)) from None

    def bare(self, term: Family | BuiltIn, node: Syntax, hint: Hint) -> Diagram:
        if isinstance(term, Family):
            return apply_family(self, term, node, None, hint)
        if term.name not in STRUCTURE:
            raise self.error(node, f"Expected a diagram here, but this is {describe(term)}.")
        return STRUCTURE[term.name]()

    # ---- Atoms

    def _name(self, node: Syntax, _: Hint) -> Term:
        term = self._look_up(node)
        if self.module.mentions is not None:
            self.module.mentions[node.start] = term, self.type_of(term) if isinstance(term, Expr | tuple) else None
        return term

    def _look_up(self, node: Syntax) -> Term:
        name = node.text
        if (found := self.scope.get(name)) is not None:
            if isinstance(found, Unavailable):
                raise found.problem
            return found
        if name in self.module.broken:
            raise Consequence(name)
        if name in self.module.settings and not isinstance(given := self.module.settings[name], str):
            self.module.settable.add(name)
            return given
        if name in self.module.labels and name not in STRUCTURE:
            return label(name)
        if name in BUILT_IN_NAMES:
            return BUILT_IN_NAMES[name]
        if name == "_":
            raise self.error(node, "`_` stands for an input wire only as a whole argument, as in `Normal(_, 2)`.")
        if name in BUILT_IN or name in CLAIM_NAMES:
            raise self.error(
                node, f"`{name}` is a {'type' if name in BUILT_IN else 'claim'}, not a value or a diagram."
            )
        known = [*self.scope, *self.module.labels, *BUILT_IN_NAMES]
        advice = f" Did you mean `{_HABITS[name]}`?" if name in _HABITS else nearest(name, known)
        raise self.error(node, f"`{name}` is not declared above.{advice}")

    def _number(self, node: Syntax, _: Hint) -> Term:
        return num(exact_number(node.text))

    def _numbers(self, node: Syntax, _: Hint) -> Term:
        return Rows.of_column(Column.of_numerals(node.text[1:-1].replace(",", " ").split()))

    def _string(self, node: Syntax, _: Hint) -> Term:
        return label(node.text)

    def _group(self, node: Syntax, hint: Hint) -> Term:
        return self.term(node.children[0], hint)

    def _tuple(self, node: Syntax, _: Hint) -> Term:
        items, entries = [], 0
        for child in node.children:
            items.append(self.value(child))
            entries += max(1, len(leaves(items[-1])))
            limits.at_most(limits.ENTRIES, entries, "entries or more in one value")
        return tuple(items)

    _list = _tuple

    def _range(self, node: Syntax, _: Hint) -> Term:
        lo, hi = (self.whole_number(bound, least=-(10**18)) for bound in node.children)
        return Rows(max(0, hi - lo + 1), lambda row: row + lo)

    def _ket(self, node: Syntax, _: Hint) -> Term:
        return ket(self, node)

    def _typed(self, node: Syntax, _: Hint) -> Term:
        return typed(self, node)

    def _if(self, node: Syntax, hint: Hint) -> Term:
        return choices.conditional(self, node, hint)

    def _case(self, node: Syntax, hint: Hint) -> Term:
        return choices.table(self, node, hint)

    def _index(self, node: Syntax, _: Hint) -> Term:
        return element(sequence_of(self, node.children[0]), self.number(node.children[1]), self.span(node))

    def _call(self, node: Syntax, hint: Hint) -> Term:
        head, *given = node.children
        callee = self.term(head)
        if isinstance(callee, Label):
            callee = BUILT_IN_NAMES.get(head.text, callee)
        if isinstance(callee, Family):
            return apply_family(self, callee, node, given, hint)
        if isinstance(callee, BuiltIn) and callee.name in BUILTINS:
            usage, build = BUILTINS[callee.name]
            wanted = usage.count(",") + 1 - usage.endswith("…")
            if len(given) < wanted or (len(given) > wanted and not usage.endswith("…")):
                raise self.error(node, f"Write this as `{callee.name}({usage})`.")
            return build(self, node, given, hint)
        if isinstance(callee, BuiltIn) and callee.name in FUNCTIONS:
            count, function = FUNCTIONS[callee.name]
            if len(given) != (count or len(given)):
                raise self.error(node, f"`{callee.name}` takes {count} argument{'s' * (count != 1)}, not {len(given)}.")
            return function(self.span(node), *map(self.value, given))
        if callee == BuiltIn("uniform"):
            raise self.error(node, "Write `uniform[T]` for a finite type, or `Uniform(lo, hi)` for an interval.")
        if is_value(callee):
            raise self.error(head, f"This is {describe(callee)}, which takes no arguments. A product needs its `*`.")
        return apply_diagram(
            self, callee if isinstance(callee, Function) else self.as_diagram(callee, head), node, given
        )

    # ---- Arithmetic, on values and on diagrams

    def _power(self, node: Syntax, _: Hint) -> Term:
        return operate("pow", self.span(node), self.value(node.children[0]), self.number(node.children[1]))

    def _negative(self, node: Syntax, hint: Hint) -> Term:
        (inner,) = node.children
        term = self.term(inner, hint)
        if is_value(term):
            return operate("mul", self.span(node), MINUS_ONE, self.as_value(term, inner))
        weight, diagram = self._weighed(term, inner, hint)
        return Scaled(-weight, diagram)

    def _weighed(self, term: Term, node: Syntax, hint: Hint) -> tuple[Expr, Diagram]:
        return (term.weight, term.diagram) if isinstance(term, Scaled) else (ONE, self.as_diagram(term, node, hint))

    def _product(self, node: Syntax, hint: Hint) -> Term:
        weight: Value = ONE
        factors: list[Diagram] = []
        places: list[Syntax] = []
        operator, used = "TIMES", 0
        for child in node.children:
            if child.kind in ("TIMES", "OVER", "AT"):
                operator = child.kind
                continue
            rest = None if hint is None else Leading(hint[used : used + _HINT_WIDTH])
            term = self.term(child, rest)
            if operator == "AT" and (factors or not is_value(term)):
                raise self.error(child, "`@` multiplies matrices. Put diagrams side by side with `*` or `⊗`.")
            if is_value(term) or operator == "OVER":
                weight = self._times(operator, weight, self.as_value(term, child), node, child)
            else:
                scale, diagram = self._weighed(term, child, rest)
                weight = self._times("TIMES", weight, scale, node, child)
                factors.append(diagram)
                places.append(child)
                used += len(diagram.dom)
            operator = "TIMES"
        if not factors:
            return weight
        if len(factors) == 2 and any(f.cod and f.cod == g.dom for f, g in (factors, factors[::-1])):
            self.composable = node
        diagram = factors[0] if len(factors) == 1 else make.parallel(*factors, spans=self.spans(places))
        return diagram if weight is ONE else Scaled(self.as_number(weight, node), diagram)

    def _times(self, operator: str, left: Value, right: Value, node: Syntax, last: Syntax) -> Value:
        if operator == "AT":
            return matrix_product(left, right)
        if isinstance(left, tuple) and isinstance(right, tuple):
            raise self.error(last, "Two tuples do not multiply or divide. Use `dot(a, b)`, `outer(a, b)` or `m @ v`.")
        span = self.span(node)._replace(end=last.end)
        return left if right is ONE else operate("mul" if operator == "TIMES" else "div", span, left, right)

    def _sum(self, node: Syntax, hint: Hint) -> Term:
        operands, signs = node.children[::2], ["PLUS", *(sign.kind for sign in node.children[1::2])]
        terms = [self.term(operand, hint) for operand in operands]
        if all(map(is_value, terms)):
            total = self.as_value(terms[0], operands[0])
            for sign, term, operand in zip(signs[1:], terms[1:], operands[1:]):
                total = operate(
                    "add" if sign == "PLUS" else "sub", self.span(node), total, self.as_value(term, operand)
                )
            return total
        weighed = {i: self._weighed(term, operands[i], hint) for i, term in enumerate(terms) if not is_value(term)}
        # A number among predicates is a constant predicate, as in `1 - r`.
        constant = make.discard(len(next(iter(weighed.values()))[1].dom))
        weights, arms = [], []
        for i, (sign, operand) in enumerate(zip(signs, operands)):
            weight, arm = weighed.get(i) or (self.as_number(terms[i], operand), constant)
            weights.append(self.weight(weight if sign == "PLUS" else -weight, arm, operand))
            arms.append(arm)
        return make.single(mixture(self.text(node), weights, arms, hint), self.span(node))

    # ---- Composition

    def _chain(self, nodes: Sequence[Syntax], hint: Hint) -> Diagram:
        steps: list[Diagram] = []
        for node in nodes:
            steps.append(step := self.diagram(node, hint))
            known = hint is not None and len(hint) >= len(step.dom)
            hint = (
                [hint[flow] if isinstance(flow, int) else flow for flow in step.flows] if hint and known else step.cod
            )
        return make.sequence(*steps, spans=self.spans(nodes))

    def _sequence(self, node: Syntax, hint: Hint) -> Term:
        steps, operators = node.children[::2], node.children[1::2]
        for operator in operators:
            if operator.kind != operators[0].kind:
                raise self.error(
                    operator, "`;` runs left to right, and `∘` and `≫` right to left. Mixing them needs brackets."
                )
        return self._chain(steps if operators[0].kind == "THEN" else steps[::-1], hint)

    def _predicate(self, node: Syntax, hint: Hint) -> Diagram:
        term = self.term(node, hint)
        diagram = self.as_diagram(term, node, hint)
        if diagram.cod:
            advice = " To turn a function into one, declare it with `pred`." if isinstance(term, Function) else ""
            raise self.error(
                node, f"Expected a predicate, which has no outputs, but this is `{diagram.shape}`.{advice}"
            )
        return make.parallel(make.discard(len(hint)), diagram) if hint and isinstance(term, Expr) else diagram

    def _pullback(self, node: Syntax, hint: Hint) -> Term:
        channel = self._chain(node.children[:-1], hint)
        last = node.children[-1]
        return make.sequence(channel, self._predicate(last, channel.cod), spans=[None, self.span(last)])

    def _validity(self, node: Syntax, hint: Hint) -> Term:
        return self._pullback(node, hint)

    def _conjunction(self, node: Syntax, hint: Hint) -> Term:
        predicates: list[Diagram] = []
        for child in node.children:
            predicates.append(self._predicate(child, predicates[0].dom if predicates and hint is None else hint))
        return make.fork(*predicates, spans=self.spans(node.children))

    def _update(self, node: Syntax, _: Hint) -> Term:
        first, *rest = node.children
        state = self.diagram(first)
        if state.dom:
            raise self.error(first, f"Only a state can be updated, and this is `{state.shape}`. Write `(w ; c) | r`.")
        predicates = [self._predicate(child, state.cod) for child in rest]
        for predicate, child in zip(predicates, rest):
            make.sequence(make.identity(state.cod), predicate, spans=[None, self.span(child)])
        return make.update(state, *predicates, span=self.span(node))

    def _fork(self, node: Syntax, hint: Hint) -> Term:
        branches: dict[int, Diagram] = {}
        for i, child in enumerate(node.children):
            if not child.is_name("id") or "id" in self.scope:
                branches[i] = self.diagram(child, hint)
                hint = branches[i].dom if hint is None else hint
        arriving = 1 if hint is None or isinstance(hint, Leading) else len(hint)
        everything = make.identity(len(next(iter(branches.values())).dom) if branches else arriving)
        return make.fork(
            *(branches.get(i, everything) for i in range(len(node.children))), spans=self.spans(node.children)
        )

    def _dagger(self, node: Syntax, hint: Hint) -> Term:
        result = dagger(self, node, node.children[:2], hint)
        for prior in node.children[2:]:
            result = make.dagger(self.as_diagram(result, node), self.diagram(prior), self.span(node))
        return result

    # ---- Conditions

    def _comparison(self, node: Syntax, _: Hint) -> Term:
        first, relation, second = node.children
        if relation.text == ">>":
            raise self.error(relation, AMBIGUOUS_ARROWS)
        if relation.text in ("==", "!=", "≠"):
            same = self._equality(node, self.value(first), self.value(second))
            return same if relation.text == "==" else negate(same)
        left, right = self.number(first), self.number(second)
        if relation.text[0] in ">≥":
            left, right = right, left
        return (lt if relation.text in ("<", ">") else le)(left, right)

    def _equality(self, node: Syntax, left: Value, right: Value) -> Expr:
        left, right = self.coerced(left, self.type_of(right)), self.coerced(right, self.type_of(left))
        types = [self.type_of(left), self.type_of(right)]
        if not same_sort(*types) and not all(isinstance(leaf, Label) for leaf in leaves((left, right))):
            close = nearest(show(right), map(show, list_values(types[0], 200) or ()))
            raise self.error(node, f"A `{show_wires(types[:1])}` is never equal to a `{show_wires(types[1:])}`.{close}")
        return equal(left, right)

    def _negation(self, node: Syntax, _: Hint) -> Term:
        return negate(self.condition(node.children[0]))

    def _and(self, node: Syntax, _: Hint) -> Term:
        return all_of(map(self.condition, node.children))

    def _or(self, node: Syntax, _: Hint) -> Term:
        return any_of(map(self.condition, node.children))


_HINT_WIDTH = 64  # a factor is shown only so many of the arriving wires, so that wide products take linear time
