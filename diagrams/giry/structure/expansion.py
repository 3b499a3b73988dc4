"""A program as a linear combination of normal forms, for claims about mixtures, complements and validities.

The variables of these forms are scalars, so packing wires into tuples plays no part either.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

from giry.core.builder import mass
from giry.core.diagram import Op
from giry.core.errors import NotApplicable
from giry.core.expr import ONE, ZERO, Expr, Num, Symbol, eq, fold, lt, num, rebuild, subterms, symbols_in
from giry.core.limits import tick
from giry.core.membership import list_values
from giry.core.program import (
    INVERSIONS,
    Call,
    Draw,
    Kind,
    Let,
    Program,
    Require,
    Rescale,
    Statement,
    Sum,
    Weigh,
    is_channel,
)
from giry.core.ranges import evident, type_of
from giry.core.types import ANY, Type
from giry.core.values import leaves
from giry.structure.lowering import unknown
from giry.structure.normal import Factor, Form, Generator, applied, normalised
from giry.structure.vocabulary import Vocabulary

Combination = dict[Form, Fraction]

TERMS = 256
_OUTCOMES = 8  # A draw with no more values is written as a sum.
_SMALL_POWERS: list[Expr] = [num(power) for power in range(2, 6)]


class _Reach(IntEnum):
    """Which inputs come to a place in a program."""

    ALL = 0
    UNLESS_WEIGHTLESS = 1
    SOME = 2


class _Atom(NamedTuple):
    box: Generator
    args: Sequence[Expr]
    symbols: Sequence[Symbol]


class _Term(NamedTuple):
    coefficient: Fraction
    atoms: tuple[_Atom, ...] = ()
    values: Sequence[Expr] = ()


_UNIT = _Term(Fraction(1))


def collected(terms: Iterable[tuple[Form, Fraction]]) -> Combination:
    totals: Combination = {}
    for form, coefficient in terms:
        totals[form] = totals.get(form, 0) + coefficient
        _check_count(len(totals))
    return {form: coefficient for form, coefficient in totals.items() if coefficient}


def _check_count(count: int) -> None:
    tick()
    if count > TERMS:
        raise NotApplicable


class Expansion:
    """Expands programs with these inputs. It raises `NotApplicable` for too many terms, and for conditionals.

    `divisors` gives the meaning of each generator that stands for a reciprocal. Requirements are left to others.
    """

    def __init__(self, inputs: Sequence[Symbol], vocabulary: Vocabulary) -> None:
        self.inputs, self.vocabulary = inputs, vocabulary
        self.divisors: dict[Generator, Combination] = {}
        self._never_zero: set[Generator] = set()  # at any input that counts

    def difference(self, left: Program, right: Program) -> Combination:
        mine, theirs = (self._run(program, self.inputs, _Reach.ALL) for program in (left, right))
        return self._combination([*mine, *_scaled(theirs, -1)])

    def cleared(self, combination: Combination) -> Combination:
        """The combination times those divisors that are never 0. A divisor holds only reciprocals met before it."""
        for reciprocal in filter(self._never_zero.__contains__, reversed(self.divisors)):
            divisor = self.divisors[reciprocal]
            powers = {form: sum(factor.box is reciprocal for factor in form.factors) for form in combination}
            terms: list[tuple[Form, Fraction]] = []
            for form, coefficient in combination.items():
                part = {form._replace(factors=tuple(f for f in form.factors if f.box is not reciprocal)): coefficient}
                for _ in range(max(powers.values()) - powers[form]):
                    part = collected((_beside(a, b), x * y) for a, x in part.items() for b, y in divisor.items())
                terms += [(normalised(*form), coefficient) for form, coefficient in part.items()]
            combination = collected(terms)
        return combination

    def _run(self, program: Program, args: Sequence[Expr], reach: _Reach) -> list[_Term]:
        paths = [(_UNIT, dict[Expr, Expr](zip(program.input_symbols, args)))]
        for statement in program.statements:
            following = []
            for term, known in paths:
                options = self._statement(statement, [fold(arg, rebuild, known) for arg in statement.args], reach)
                for option in options:
                    own = known if len(options) == 1 else dict(known)
                    own.update(zip(statement.symbols, option.values))
                    following.append((_times(term, option), own))
                _check_count(len(following))
            paths = following
            if not _keeps_some_weight(statement):
                reach = max(reach, _Reach.UNLESS_WEIGHTLESS)
        outputs = leaves(program.outputs)
        return [term._replace(values=[fold(x, rebuild, known) for x in outputs]) for term, known in paths]

    def _statement(self, statement: Statement, args: Sequence[Expr], reach: _Reach) -> list[_Term]:
        match statement:
            case Let() | Require():
                return [_UNIT._replace(values=args)]
            case Weigh():
                return self._weight(args[0], reach)
            case Rescale(body=body, cause=cause):
                if cause in (*INVERSIONS, "proportional"):
                    raise NotApplicable
                # Inputs at which an update has mass 0 don't count, even if a weight of 0 comes first.
                return self._weight(1 / mass(body, args), reach if reach == _Reach.SOME else _Reach.ALL)
            case Sum(arms=arms, chosen=chosen):
                weights = [self._weight(eq(args[-1], i) if chosen else ONE, reach) for i in range(len(arms))]
                inside = _Reach.SOME if chosen else reach
                return [x for w, arm in zip(weights, arms) if w for x in _product(w, self._run(arm, args, inside))]
            case Draw(law=law, symbols=[_]) if points := list_values(law.fresh_variates(args, "x")[0].type, _OUTCOMES):
                weighed = ((x, self._weight(law.density_at(args, [x]), reach)) for x in leaves(tuple(points)))
                return [term._replace(values=[x]) for x, terms in weighed for term in terms]
        box = self._box((type(statement).__name__, statement.tag()), _described(statement))
        symbols = [Symbol(symbol.name, symbol.type) for symbol in statement.symbols]
        return [_Term(Fraction(1), (_Atom(box, args, symbols),), symbols)]

    def _weight(self, weight: Expr, reach: _Reach) -> list[_Term]:
        certain = set(subterms(weight, skip=lambda node: node.op in ("if", "case", "and", "or")))

        def visit(node: Expr, parts: Sequence[list[_Term]]) -> list[_Term]:
            here = reach if node in certain else _Reach.SOME
            match node.op:
                case "num":
                    assert isinstance(node, Num)
                    return [_Term(node.value)] if node.value else []
                case "add" | "sub":
                    _check_count(len(parts[0]) + len(parts[1]))
                    return parts[0] + _scaled(parts[1], 1 if node.op == "add" else -1)
                case "mul":
                    return _product(parts[0], parts[1])
                case "pow" if node.args[1] in _SMALL_POWERS:
                    return self._weight(node.args[0] * node.args[0] ** (node.args[1] - 1), here)
                case "div":
                    return _product(parts[0], [self._reciprocal(node.args[1], parts[1], here)])
                case "mass":
                    return [term._replace(values=()) for term in self._run(node.data, node.args, here)]
            return [self._opaque(node)]

        return fold(weight, visit)

    def _opaque(self, weight: Expr) -> _Term:
        box = self._box("weigh", Op(dom=(ANY,), flows=(), kind=Kind.WEIGHTED))
        return _Term(Fraction(1), (_Atom(box, [weight], ()),))

    def _reciprocal(self, weight: Expr, terms: list[_Term], reach: _Reach) -> _Term:
        if isinstance(weight, Num) and weight.value:
            return _Term(1 / weight.value)
        if not all(symbol.is_param or symbol in self.inputs for symbol in symbols_in(weight)):
            return self._opaque(1 / weight)
        if not (divisor := self._combination(terms)):
            raise NotApplicable
        box = self._box(frozenset(divisor.items()), Op(dom=(), flows=(), kind=Kind.WEIGHTED))
        self.divisors.setdefault(box, divisor)
        if reach == _Reach.ALL or evident(lt(ZERO, weight)):
            self._never_zero.add(box)
        return _Term(Fraction(1), (_Atom(box, (), ()),))

    def _box(self, key: Hashable, op: Op) -> Generator:
        return self.vocabulary.generator(("scalar", key, len(op.dom), len(op.flows)), op)

    def _combination(self, terms: Iterable[_Term]) -> Combination:
        return collected((self._form(term), term.coefficient) for term in terms)

    def _form(self, term: _Term) -> Form:
        factors: list[Factor] = []
        variables: dict[Expr, int] = {symbol: i for i, symbol in enumerate(self.inputs)}
        fresh = len(variables)

        def place(box: Generator, inputs: Sequence[int]) -> tuple[int, ...]:
            nonlocal fresh
            factors.append(Factor(box, tuple(inputs), tuple(range(fresh, fresh := fresh + len(box.op.flows)))))
            return factors[-1].outputs

        def compute(node: Expr, inputs: Sequence[int]) -> int:
            is_leaf = not inputs and node.op != "mass"
            key = node if is_leaf else (node.op, node.data.key if node.op == "mass" else node.data)
            op = Op(dom=(ANY,) * len(inputs), flows=(type_of(node) if is_leaf else ANY,))
            return place(self._box(key, op), inputs)[0]

        for box, args, symbols in term.atoms:
            # A mass may occur twice in a product, and then draws again: forget what was computed from the first draw.
            inputs = [fold(arg, compute, variables) for arg in args]
            if symbols and symbols[0] in variables:
                variables = {node: v for node, v in variables.items() if not node.args}
            variables.update(zip(symbols, place(box, inputs)))
        outputs = [fold(value, compute, variables) for value in term.values]
        return normalised(len(self.inputs), factors, outputs)


def _keeps_some_weight(statement: Statement) -> bool:
    if isinstance(statement, Weigh):
        return evident(lt(ZERO, statement.args[0]))
    return isinstance(statement, Require) or is_channel(statement)


def _described(statement: Statement) -> Op:
    """The wires and kind of a statement that stays whole."""
    if isinstance(statement, Call):
        box = statement.signature
        return Op(dom=_scalar_types(box.dom), flows=_scalar_types(box.cod), kind=box.kind)
    kind = Kind.CHANNEL if isinstance(statement, Draw) and statement.law.normalised else Kind.WEIGHTED
    return Op(dom=(ANY,) * len(statement.args), flows=(ANY,) * len(statement.symbols), kind=kind)


def _scalar_types(types: Sequence[Type]) -> tuple[Type, ...]:
    return tuple(map(type_of, leaves(tuple(map(unknown, types)))))


def _scaled(terms: Iterable[_Term], by: int) -> list[_Term]:
    return [term._replace(coefficient=by * term.coefficient) for term in terms]


def _times(first: _Term, second: _Term) -> _Term:
    return _Term(first.coefficient * second.coefficient, first.atoms + second.atoms, second.values)


def _product(left: Sequence[_Term], right: Sequence[_Term]) -> list[_Term]:
    _check_count(len(left) * len(right))
    return [_times(first, second) for first in left for second in right]


def _beside(form: Form, weight: Form) -> Form:
    return normalised(form.arity, [*form.factors, *applied(weight, range(form.arity), form.width)[0]], form.outputs)
