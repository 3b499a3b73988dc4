"""From the algebra back to expressions that read well."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import reduce

from flint import fmpq

from giry.core import expr as make
from giry.core.errors import Declined
from giry.core.expr import ONE, PI, ZERO, Expr, Num, Symbol, apply, num
from giry.core.printing import show
from giry.core.types import INT, REAL
from giry.semantics.symbolic.algebra import signs
from giry.semantics.symbolic.algebra.balls import as_float, ball, fraction
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import LOGARITHMS, exp, linear_parts, lowered
from giry.semantics.symbolic.algebra.reading import labels
from giry.semantics.symbolic.algebra.ring import Atom, Rat, monomial, rat, ring
from giry.semantics.symbolic.algebra.signs import Constraint
from giry.semantics.symbolic.algebra.terms import Term

_LONGEST_SHOWN = 160
_LARGEST_EXACT = 2000


def _size(expr: Expr) -> int:
    return len(show(expr))


def decimal(number: float) -> Expr:
    return num(Fraction(f"{number:.15g}"))


def _product(factors: Iterable[Expr]) -> Expr:
    return reduce(Expr.__mul__, [ONE, *factors])


class Writer:
    """`names` gives expressions for variables, and gains a symbol for any other. The facts give signs.

    `exact` becomes false when a constant with no formula has been written as a decimal.
    """

    def __init__(self, facts: Facts | None = None, names: Mapping[Atom, Expr] | None = None) -> None:
        self.facts = facts or Facts()
        self.names = dict(names or {})
        self.exact = True
        self._written: dict[Rat, Expr] = {}

    def value(self, value: Rat) -> Expr:
        """The shortest of a few ways to write it."""
        if (constant := value.rational) is not None:
            return next((each for each, code in labels().items() if code == value), num(fraction(constant)))
        if value not in self._written:
            self._written[value] = min(self._forms(value), key=_size)
        return self._written[value]

    def _forms(self, value: Rat) -> list[Expr]:
        factors = value.factors()[1]
        forms = [self._expanded(value)] if value.den.is_one() else []
        if len(factors) > 1 or factors[0] != (value, 1):
            forms.append(self._factored(value))
        if 1 < len(value.num) < 200 and (value.num.total_degree() > 1 or not value.den.is_one()):
            forms += self._by_one_atom(value)
        return [*forms, *self._completed_square(value)] if len(value.num) < 12 else forms

    def _expanded(self, value: Rat) -> Expr:
        return self._sum((c, self._monomial(powers)) for c, powers in self._ordered(value))

    def _factored(self, value: Rat) -> Expr:
        constant, factors = value.factors()
        powers = {factor: Fraction(n) for factor, n in factors}
        for root in (each for each in value.atoms if each.kind == "root"):
            if root.rat in powers and root.args[0] in powers:
                powers[root.args[0]] += powers.pop(root.rat) / root.data
        ordered = sorted(powers, key=lambda factor: (len(factor.num), self._order(factor.atoms)))
        return self._quotient(constant, [(self.value(factor), powers[factor]) for factor in ordered])

    def _completed_square(self, value: Rat) -> list[Expr]:
        for each in reversed(value.atoms) if value.den.is_one() and len(value.factors()[1]) == 1 else ():
            parts = value.coefficients(each) or []
            if len(parts) == 3 and parts[1] and value.factors()[1][0][1] == 1:
                square = parts[2] * (each.rat + parts[1] / (parts[2] * 2)) ** 2
                if parts[2].rational is not None or self.facts.surely_positive(parts[2]):
                    return [self._sum([self._signed(square), self._signed(value - square)])]
        return []

    def _by_one_atom(self, value: Rat) -> list[Expr]:
        """As in `b + (y - u)^2 / 2`: a term in one atom, and the rest with its own factors."""
        forms = []
        atoms = value.atoms
        for each in [*atoms[-1:], *atoms[: min(len(atoms) - 1, 6 if len(value.num) < 9 else 0)]]:
            parts = value.coefficients(each)
            if parts and len(parts) == 2 and parts[0] and (each is atoms[-1] or len(parts[1].num) == 1):
                lone, rest = self._signed(parts[1] * each.rat), self._signed(parts[0])
                forms.append(
                    self._sum([lone, rest] if self._order([each]) < self._order(parts[0].atoms) else [rest, lone])
                )
        return forms

    def _signed(self, value: Rat) -> tuple[fmpq, Expr]:
        negative = all(c < 0 for c in value.num.coeffs()) or (len(value.factors()[1]) > 1 and value.factors()[0] < 0)
        return (fmpq(-1), self.value(-value)) if negative else (fmpq(1), self.value(value))

    def _ordered(self, value: Rat) -> list[tuple[fmpq, dict[Atom, int]]]:
        return sorted(value.monomials(), key=lambda term: self._order(list(term[1])))

    def _order(self, atoms: Sequence[Atom]) -> tuple[int, int]:
        """Inputs in their order, then params, then constants."""
        variables = [x for each in atoms for x in each.rat.variables]
        return min(((int(getattr(self.names.get(x), "is_param", 0)), x.index) for x in variables), default=(2, 0))

    def _monomial(self, powers: Mapping[Atom, int]) -> Expr:
        return self._quotient(fmpq(1), [(self.atom(each), Fraction(power)) for each, power in powers.items()])

    def _sum(self, terms: Iterable[tuple[fmpq, Expr]]) -> Expr:
        result: Expr = ZERO
        for c, term in sorted(terms, key=lambda term: term[0] < 0):
            if result is ZERO:
                result = self._quotient(c, [(term, Fraction(1))])
                continue
            # A sum that is added loses its brackets.
            pending = [(c > 0, self._quotient(abs(c), [(term, Fraction(1))]))]
            while pending:
                adds, part = pending.pop()
                if part.op in ("add", "sub"):
                    pending += [(adds == (part.op == "add"), part.args[1]), (adds, part.args[0])]
                else:
                    result = result + part if adds else result - part
        return result

    def _quotient(self, constant: fmpq, powers: list[tuple[Expr, Fraction]]) -> Expr:
        def raised(base: Expr, power: Fraction) -> Expr:
            return make.sqrt(base) if power == Fraction(1, 2) else base**power

        if constant < 0 and (flip := next((p for p in powers if p[0].op == "sub" and p[1] % 2 == 1), None)):
            constant, powers = -constant, [(p[0].args[1] - p[0].args[0], p[1]) if p is flip else p for p in powers]
        roots = [p for p in powers if p[0].op == "sqrt" and isinstance(p[0].args[0], Num) and p[1] == 1]
        if len(roots) > 1:
            joined = make.sqrt(_product(base.args[0] for base, _ in roots)), Fraction(1)
            powers = [joined, *(p for p in powers if p not in roots)]
        above = [raised(base, power) for base, power in powers if power > 0 and base is not ONE]
        below = [raised(base, -power) for base, power in powers if power < 0]
        top, bottom = int(constant.p), int(constant.q)
        if not above and not below:
            return num(fraction(constant))
        if top == -1 and above:
            top, above[0] = 1, -above[0]
        return _product([num(top), *above]) / _product([num(bottom), *below])

    def magnitude(self, value: Rat) -> Expr:
        try:
            return self.value(self.facts.magnitude(value))
        except Split:
            return make.absolute(self.value(value))

    def atom(self, each: Atom) -> Expr:
        if each not in self.names:
            self.names[each] = self._spelled(each)
        return self.names[each]

    def _spelled(self, each: Atom) -> Expr:
        match each.kind:
            case "variable":
                return Symbol(each.data, INT if each.integer else REAL)
            case "pi":
                return PI
            case "constant":
                self.exact = False
                return decimal(as_float(each.data.ball))
            case "integral":
                raise Declined(f"The integral over `{each.data.data}` has no closed form.")
            case "erf":
                raise Declined("The error function has no closed form.")
            case "log":
                return make.log(self.magnitude(each.args[0]))
            case "root":
                return self._quotient(fmpq(1), [(self.value(each.args[0]), Fraction(1, each.data))])
            case "exp":
                return self.term(Term.exp(each.args[0]))
        return apply(each.kind, self.value(each.args[0]))

    def term(self, term: Term) -> Expr:
        """As a product of powers, gamma functions and one exponential."""
        parts, rest = linear_parts(term.log, [each for each in term.log.atoms if each.kind in LOGARITHMS])
        factor, powers = term.factor, []
        radicand = rat(1)
        for each, exponent in parts.items():
            constant, (argument,) = exponent.rational, each.args
            if each.kind == "log" and constant is not None and constant.q <= 2 and not argument.variables:
                if constant.q == 2:
                    half = fmpq(1 if constant > 0 else -1, 2)
                    radicand, constant = radicand * exp(each.rat * (half * 2), self.facts), constant - half
                if argument.whole and (exact := exp(each.rat * constant, self.facts)).rational is not None:
                    factor *= exact
                    continue
                exponent = rat(constant)
            is_even = constant is not None and (constant / 2).q == 1
            base = self._gamma(each) if each.kind != "log" else (self.value if is_even else self.magnitude)(argument)
            if constant is not None and isinstance(base, Num) and constant.q == 1 and each.kind == "lgamma":
                factor *= rat(base.value) ** int(constant.p)
            elif constant is not None:
                powers.append((base, fraction(constant)))
            elif all(c < 0 for c in exponent.num.coeffs()):
                powers.append((base ** self.value(-exponent), Fraction(-1)))
            else:
                powers.append((base ** self.value(exponent), Fraction(1)))
        if radicand != 1:
            flipped = radicand.rational is None and not radicand.den.is_one()
            powers.append(
                (make.sqrt(self.value(1 / radicand if flipped else radicand)), Fraction(-1 if flipped else 1))
            )
        if rest:
            powers.append((make.exp(self.value(rest)), Fraction(1)))
        if not factor or not powers:
            return self.value(factor)
        scale, factors = factor.factors()
        return self._quotient(scale, [*((self.value(f), Fraction(n)) for f, n in factors), *powers])

    def _gamma(self, each: Atom) -> Expr:
        if each.kind == "integral":
            return self.atom(each)
        (argument,) = each.args
        if argument.is_integral and self.facts.signs(argument) == signs.POS and argument.variables:
            return make.factorial(self.value(argument - 1))
        return make.gamma(self.value(argument))

    def number(self, term: Term) -> Expr:
        """A term, as a rational function where that is shorter."""
        forms = [self.term(term)]
        with suppress(Split, Declined):
            if term.log:
                forms.append(self.term(Term(term.factor, lowered(term.log, self.facts))))
                forms.insert(0, self.value(term.value(self.facts)))
        return min(forms, key=_size)

    def weight(self, term: Term) -> Expr:
        """A constant whose exact form would be too long to read is written with decimals."""
        if term.mask & ring().variables:
            return self.number(term)
        sizes = [each.args[0] if each.kind == "lgamma" else term.log.partial(each) for each in term.log.atoms]
        if all(abs(size.rational or fmpq(0)) < _LARGEST_EXACT for size in sizes):
            exact, self.exact = self.exact, True
            if _size(written := self.number(term)) <= _LONGEST_SHOWN and self.exact:
                self.exact = exact
                return written
        self.exact = False
        if abs(size := as_float(lambda: ball(term.logarithm(), {}))) < 40:
            return decimal(as_float(lambda: term.ball({})))
        return make.exp(decimal(size)) * self.facts.sign(term.factor)

    def condition(self, constraint: Constraint) -> Expr:
        value, allowed = constraint
        if allowed in signs.STRICT and any((value + code).lone for code in labels().values()):
            allowed = signs.NON_ZERO
        terms = [monomial(powers.items()) * c for c, powers in value.monomials() if c < 0]
        right = -sum(terms, rat(0)) / value.denominator
        left, right_side = self.value(value + right), self.value(right)
        if allowed in (signs.ZERO, signs.NON_ZERO):
            return make.eq(left, right_side) if allowed == signs.ZERO else make.negate(make.eq(left, right_side))
        relation = make.le if allowed & signs.ZERO else make.lt
        return relation(right_side, left) if allowed & signs.POS else relation(left, right_side)


def shown(value: Rat | Term, facts: Facts | None = None) -> str:
    """For a message."""
    if any(
        len(part.num) > _LONGEST_SHOWN // 4
        for part in ((value.factor, value.log) if isinstance(value, Term) else [value])
    ):
        return "…"
    try:
        writer = Writer(facts)
        text = show(writer.term(value) if isinstance(value, Term) else writer.value(value))
    except (Declined, Split):
        return "…"
    return text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…"
