"""From an expression to a term, in one case."""

from __future__ import annotations

from collections.abc import Callable, Generator

from giry.core.errors import Declined
from giry.core.expr import DERIVED, Expr, Label, Num, definition
from giry.core.limits import tick
from giry.semantics.symbolic.algebra import functions
from giry.semantics.symbolic.algebra.facts import Facts
from giry.semantics.symbolic.algebra.ring import Degenerate, Rat, rat, ring
from giry.semantics.symbolic.algebra.signs import NON_NEG, NON_ZERO, POS, ZERO
from giry.semantics.symbolic.algebra.terms import Term, added, gamma, power

_FIRST_LABEL = 7**61
_RELATIONS = {"eq": ZERO, "lt": POS, "le": NON_NEG}


def labels() -> dict[Label, Rat]:
    """Labels are only ever tested for equality, so each can stand as a number of its own."""
    found: dict[Label, Rat] = ring().notes.setdefault("labels", {})
    return found


def constant(node: Expr) -> Rat:
    if isinstance(node, Num):
        return rat(node.value)
    assert isinstance(node, Label)
    return labels().setdefault(node, rat(_FIRST_LABEL + len(labels())))


class Reader:
    """`outside` gives the value of a symbol, a `lookup` or a `mass`, and may read their operands with this reader."""

    def __init__(self, facts: Facts, outside: Callable[[Expr, Reader], Term]) -> None:
        self.facts, self.outside = facts, outside
        self.known: dict[Expr, Term] = {}

    def term(self, root: Expr) -> Term:
        if root in self.known:
            return self.known[root]
        # Each visit asks for the operands that it needs, so that a branch which is not taken is not read.
        stack = [(root, self._visit(root))]
        answer: Term | None = None
        while stack:
            tick()
            node, visit = stack[-1]
            try:
                wanted = next(visit) if answer is None else visit.send(answer)
            except StopIteration as done:
                answer = self.known[node] = done.value
                stack.pop()
            else:
                if (answer := self.known.get(wanted)) is None:
                    stack.append((wanted, self._visit(wanted)))
        return self.known[root]

    def value(self, expr: Expr) -> Rat:
        return self.term(expr).value(self.facts)

    def is_true(self, condition: Expr) -> bool:
        return self._truth(self.term(condition))

    def _truth(self, term: Term) -> bool:
        return self.facts.holds(term.factor, NON_ZERO)

    def _visit(self, node: Expr) -> Generator[Expr, Term, Term]:
        op, args = node.op, node.args
        if op in ("num", "label"):
            return Term.of(constant(node))
        if op in ("symbol", "lookup", "mass"):
            return self.outside(node, self)
        if op == "pi":
            return Term.of(functions.pi())
        if op in DERIVED:
            return (yield definition(node))
        first = yield args[0]
        match op:
            case "if":
                return (yield args[1 if self._truth(first) else 2])
            case "and" | "or":
                return first if self._truth(first) == (op == "or") else (yield args[1])
            case "case":
                subject = first.value(self.facts)
                rows = (row for key, row in node.data.items() if self.facts.holds(subject - constant(key), ZERO))
                return (yield args[1 + next(rows, len(args) - 2)])
            case "mul" if not first.factor:
                return first
        return self._binary(op, first, (yield args[1])) if len(args) == 2 else self._unary(op, first)

    def _binary(self, op: str, left: Term, right: Term) -> Term:
        facts = self.facts
        match op:
            case "add" | "sub":
                return added([left, right if op == "add" else -right], facts)
            case "mul":
                return left * right
            case "div":
                if not self._truth(right):
                    raise Degenerate
                return left / right
            case "pow":
                return power(left, right.value(facts), facts)
        return Term.of(int(facts.holds(added([right, -left], facts).factor, _RELATIONS[op])))

    def _unary(self, op: str, operand: Term) -> Term:
        facts = self.facts
        match op:
            case "not":
                return Term.of(int(not self._truth(operand)))
            case "abs":
                return Term(facts.magnitude(operand.factor), operand.log)
            case "log":
                if not facts.holds(operand.factor, POS):
                    raise Degenerate("the logarithm of a number that is not above 0")
                return Term.of(operand.logarithm())
            case "exp":
                return Term.exp(operand.value(facts))
            case "gamma":
                return gamma(operand.value(facts), facts)
            case "floor":
                value = operand.value(facts)
                return Term.of(facts.floor(value))
            case "sin" | "cos":
                return Term.of(functions.wave(op, operand.value(facts)))
        raise Declined(f"The algebra does not know `{op}`.")
