"""A likelihood as base(y) · exp(η(x) · T(y) − A(x)), and the conjugate prior that comes with that form."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from giry.core.errors import Declined
from giry.core.expr import ZERO, Expr, Symbol, all_of, any_of, if_else
from giry.core.program import Program
from giry.core.types import POS, REAL
from giry.core.values import Value, determinant, leaves
from giry.semantics.symbolic.algebra import signs
from giry.semantics.symbolic.algebra.facts import Facts, Split
from giry.semantics.symbolic.algebra.functions import constant_part, derivative, is_differentiable, log
from giry.semantics.symbolic.algebra.reading import Reader
from giry.semantics.symbolic.algebra.ring import Atom, Rat, monomial, rat, total, variable
from giry.semantics.symbolic.algebra.signs import Constraint
from giry.semantics.symbolic.algebra.terms import Term
from giry.semantics.symbolic.algebra.writing import Writer, shown
from giry.semantics.symbolic.forms import distinct_names
from giry.semantics.symbolic.measure.elimination import eliminate_hidden
from giry.semantics.symbolic.measure.pieces import Piece, flat
from giry.semantics.symbolic.measure.running import Run, finite_total
from giry.semantics.symbolic.recognition import Recogniser
from giry.semantics.symbolic.rules import observing


@dataclass(frozen=True)
class ExponentialFamily:
    """The prior has the density `kernel`, up to a factor, in the model's inputs.

    `hyper` are λ and then ν. `proper` is None if no range is found, and so is anything else with no closed form.
    """

    natural: Sequence[Expr]
    statistic: Sequence[Expr]
    log_partition: Expr
    base: Expr
    hyper: Sequence[Symbol]
    kernel: Expr
    has_jacobian: bool
    proper: Expr | None
    usual_name: str | None
    predictive: Expr | None


class _Analysis:
    """The density has one formula for each of the `pieces`, which divide the observations between them."""

    def __init__(self, model: Program, observation: Sequence[Value]) -> None:
        self.run = run = Run(opaque=True)
        self.model = model
        self.everywhere = next(filter(run.is_generic, run.declare(model.params)))
        self.inputs = run.declare(model.input_symbols, [self.everywhere], dense=True)
        self.xs = [run.given[symbol].factor.atoms[0] for symbol in model.input_symbols]
        self.typed = run.declare(leaves(tuple(observation)), self.inputs, dense=True)
        self.ys = [term.factor.atoms[0] for term in run.given.values()][len(model.params) + len(self.xs) :]
        self.names: dict[Atom, Expr] = {term.factor.atoms[0]: symbol for symbol, term in run.given.items()}
        observed = observing(model, observation)
        self.pieces = eliminate_hidden(flat(run.pieces(observed, facts) for facts in self.typed))
        self.pieces.sort(key=lambda piece: [value.rational or 0 for value in piece.facts.solved.values()])
        if not self.xs or not all(x.dense for x in self.xs) or len(self.inputs) != 1 or not self.pieces:
            raise Declined("An exponential family needs real parameters: give the likelihood at least one real input.")
        if run.failures or run.empty:
            raise Declined(f"The likelihood may be undefined: {[*run.failures, *run.empty][0].fault.message}")

    def limits(self, piece: Piece) -> list[Constraint]:
        own = [each for each in piece.facts.constraints if not all(facts.surely(*each) for facts in self.typed)]
        for value, _ in own:
            if any(map(value.has, self.xs)):
                raise Declined(
                    f"No exponential-family form is found: the support or formula changes at `{shown(value)} = 0`."
                )
        return own

    def features(self, logarithm: Rat) -> dict[Rat, Rat]:
        """For each function of the observation, the function of the inputs that multiplies it."""
        rest = logarithm - constant_part(logarithm, *self.xs)
        factors = rest.denominator.factors()[1]
        below = rat(1)
        for part in (*(each.rat for each in rest.atoms), *(factor for factor, _ in factors)):
            if any(map(part.has, self.ys)) and any(map(part.has, self.xs)):
                raise Declined(f"This is not an exponential family: the term `{shown(part)}` does not factor.")
        for factor, power in factors:
            below *= factor**power if any(map(factor.has, self.ys)) else 1
        inner = [each for each in rest.atoms if any(map(each.has, self.ys))]
        groups = sorted(rest.collect(inner).items(), key=lambda group: (sum(group[0]), group[0]), reverse=True)
        return {monomial(zip(inner, powers)) / below: part * below / rest.denominator for powers, part in groups}

    def canonical_form(self) -> tuple[list[Rat], list[list[Rat]], Rat]:
        """η, then T on each piece, then A. Features whose factors are proportional share one entry."""
        tables = [self.features(piece.weight.logarithm()) for piece in self.pieces]
        partition = -tables[-1].get(rat(1), rat(0))
        natural: list[Rat] = []
        statistic: list[list[Rat]] = []
        for i, table in enumerate(tables):
            for feature, factor in {**table, rat(1): table.get(rat(1), rat(0)) + partition}.items():
                if factor:
                    entry = next(
                        (j for j, eta in enumerate(natural) if not any(map((factor / eta).has, self.xs))), None
                    )
                    if entry is None:
                        entry, natural, statistic = (
                            len(natural),
                            [*natural, factor],
                            [*statistic, [rat(0)] * len(tables)],
                        )
                    statistic[entry][i] += feature * factor / natural[entry]
        for eta, values in zip(natural, statistic):
            # A constant may move from A into T, as the u² of (y - u)² does.
            inner = [each for each in eta.atoms if any(map(each.has, self.xs))]
            for shift in self._shifts(partition, eta, inner):
                if len((partition + eta * shift).num) < len(partition.num):
                    partition, values[:] = partition + eta * shift, [value + shift for value in values]
        return natural, statistic, partition

    def _shifts(self, partition: Rat, eta: Rat, inner: Sequence[Atom]) -> list[Rat]:
        ratio = partition / eta
        polynomial_part = ratio.replaced(
            {
                each: rat(0)
                for each in ratio.atoms
                if each.kind == "log" and each not in inner and any(map(each.has, self.xs))
            }
        )
        return [] if any(map(polynomial_part.has, self.xs)) else [-polynomial_part]

    def piecewise(self, values: Sequence[Term], known: Sequence[Constraint] = (), elsewhere: bool = False) -> Expr:
        """A value for each piece. With `elsewhere`, it is 0 at an observation that lies in none."""
        writers = [Writer(piece.facts.where(known)[0], self.names) for piece in self.pieces]
        written = [writer.number(value) for writer, value in zip(writers, values)]
        limits = list(map(self.limits, self.pieces))
        covered = (found for start in self.typed for _, found in start.cases(lambda f: any(map(f.satisfy, limits))))
        result = default = ZERO if elsewhere and not all(covered) else max(reversed(written), key=written.count)
        for writer, own, value in reversed(list(zip(writers, limits, written))):
            result = result if value is default else if_else(all_of(map(writer.condition, own)), value, result)
        return result

    def jacobian(self, natural: Sequence[Rat]) -> Rat:
        """det ∂η/∂x, or 0 if that is not square."""
        if len(natural) != len(self.xs) or not all(is_differentiable(eta, x) for eta in natural for x in self.xs):
            return rat(0)
        slopes = {Symbol("slope", REAL): derivative(eta, x) for eta in natural for x in self.xs}
        rows = tuple(zip(*[iter(slopes)] * len(natural)))
        return Reader(Facts(), lambda symbol, _: Term.of(slopes[symbol])).value(determinant(rows))  # type: ignore[index]


def exponential_family(model: Program, observation: Sequence[Value]) -> ExponentialFamily:
    analysis = _Analysis(model, observation)
    run, names, pieces = analysis.run, analysis.names, analysis.pieces
    for piece in pieces:
        analysis.limits(piece)
    natural, statistic, partition = analysis.canonical_form()
    if not natural:
        raise Declined("The likelihood does not depend on its inputs.")
    bases = [
        Term.exp(piece.weight.logarithm() + partition - total(eta * t[i] for eta, t in zip(natural, statistic)))
        for i, piece in enumerate(pieces)
    ]
    wanted = ["λ"] if len(natural) == 1 else [f"λ{j + 1}" for j in range(len(natural))]
    *lambdas, nu = distinct_names([*wanted, "ν"], {str(symbol).partition("[")[0] for symbol in names.values()})
    hyper = [*(Symbol(name, REAL) for name in lambdas), Symbol(nu, POS)]
    (start,) = run.declare(hyper, analysis.inputs)
    atoms = [run.given[symbol].factor.atoms[0] for symbol in hyper]
    names.update(zip(atoms, hyper))
    jacobian = analysis.jacobian(natural)
    kernel = total(eta * each.rat for eta, each in zip([*natural, -partition], atoms)) + log(jacobian or rat(1))

    # The inputs become variables of integration, which must be newer than λ and ν.
    drawn = {x: variable(x.data, dense=True) for x in analysis.xs}
    values = {i: run.reader(Piece(start, Term.of(1))).term(leaf) for i, leaf in enumerate(leaves(model.inputs))}
    (prior,) = Piece(start, Term.exp(kernel), tuple(drawn.values()), values).substituted(
        {x: u.rat for x, u in drawn.items()}
    )
    hyper_facts = analysis.everywhere.where([Constraint(atoms[-1].rat, signs.POS)])[0]
    masses = _proper_masses(prior, hyper_facts)
    proper = usual_name = predictive = None
    if masses:
        proper, common = _range(masses, prior, hyper_facts, names)
        with suppress(Declined, Split):
            (inside,) = prior.where(common.constraints)
            recogniser = Recogniser(
                replace(model, outputs=model.inputs),
                [str(x) for x in leaves(model.inputs)],
                {a: n for a, n in names.items() if a not in drawn},
            )
            usual_name = recogniser.parts([inside], common)[0].as_product()
        with suppress(Declined, Split):
            mass = min(masses, key=lambda entry: len(entry[0].solved))[1]
            moved = []
            for i, (piece, base) in enumerate(zip(pieces, bases)):
                (facts,) = piece.facts.where(common.constraints)
                step = {each: each.rat + t for each, t in zip(atoms, [*(t[i] for t in statistic), rat(1)])}
                moved.append(base * mass.substituted(step, facts) / mass)
            predictive = analysis.piecewise(moved, common.constraints, elsewhere=True)
    writer = Writer(start, names)
    return ExponentialFamily(
        [writer.value(eta) for eta in natural],
        [analysis.piecewise(list(map(Term.of, t))) for t in statistic],
        writer.value(partition),
        analysis.piecewise(bases, elsewhere=True),
        hyper,
        writer.term(Term.exp(kernel)),
        bool(jacobian),
        proper,
        usual_name,
        predictive,
    )


def _mass_if_finite(totals: Sequence[Piece], facts: Facts) -> Term | None:
    with suppress(Declined):
        return finite_total(totals, facts)
    return None


def _proper_masses(prior: Piece, facts: Facts) -> list[tuple[Facts, Term]]:
    with suppress(Declined):
        totals = eliminate_hidden([replace(prior, values={})], opaque=True)
        return [(case, mass) for case, mass in facts.cases(partial(_mass_if_finite, totals)) if mass]
    return []


def _range(
    masses: Sequence[tuple[Facts, Term]], prior: Piece, start: Facts, names: dict[Atom, Expr]
) -> tuple[Expr, Facts]:
    """The condition for a finite mass, and the facts that all of its cases share."""
    own = [[each for each in case.constraints if not start.surely(*each)] for case, _ in masses]
    shared = [each for each in own[0] if all(case.surely(*each) for case, _ in masses)]
    for each in list(shared):
        if all(case.surely(*each) for case in start.where(other for other in shared if other is not each)):
            shared.remove(each)
    common = start.where(shared)[0]
    covered = common.cases(lambda facts: any(facts.satisfy(constraints) for constraints in own))
    writer = Writer(common, names)
    options = [shared] if all(found for _, found in covered) else own
    return any_of(all_of(map(writer.condition, constraints)) for constraints in options), common
