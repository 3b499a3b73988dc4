"""From a program to a product of factors, and the places where it might be undefined.

A draw is a variable. Its values are all those that it has for some values of its arguments, whether or not these
can occur together. So a table may have rows on which a statement fails, and they count only if they are reached.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from weakref import WeakKeyDictionary

from flint import fmpq

from giry.core.errors import Declined
from giry.core.expr import FALSE, Constant, Expr, Num, Symbol, eq, fold, num, rebuild, substitute
from giry.core.laws import Law
from giry.core.limits import tick
from giry.core.program import Draw, Fault, Let, Pin, Plate, Program, Require, Rescale, Statement, Sum, Weigh
from giry.core.tables import TableLaw
from giry.core.values import Value, leaves
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.numbers import Number, Numbers, is_doubtful, is_zero, product, simplest
from giry.semantics.finite.pieces import has_wide_arms, pieces
from giry.semantics.finite.plates import distinct_rows
from giry.semantics.finite.ratios import Ratio
from giry.semantics.finite.scope import NotTabular, assignments, count_of
from giry.semantics.finite.sums import LONGEST_EXACT, listing
from giry.semantics.finite.tables import Factor, Key, Rows, Table, table_of
from giry.semantics.finite.traces import UNCLEAR, Division, Failure, Hazard, Trace
from giry.semantics.finite.values import MOST_ROWS, Joint, Variables, Varying, scope_of

_MOST_OUTCOMES = 200_000
_FEW_OUTCOMES = 1_000
_MOST_PLATE_ROWS = 50_000
_LONGEST_POWER = 20_000_000  # bits
_CERTAIN: Rows = {(): fmpq(1)}

# Inner programs are shared between queries, and so are their tables.
_measures: WeakKeyDictionary[Program, dict[Hashable, Rows]] = WeakKeyDictionary()


class Tabulator:
    """Tabulates programs at one choice of `params`, in which the real ones may stay as `indeterminates`.

    What is then not known for all of their values gathers in `numbers.obligations` and `inner_divisions`.
    """

    def __init__(
        self, params: Mapping[Expr, Expr] | None = None, indeterminates: Sequence[Symbol] = (), rounding: bool = False
    ) -> None:
        self.variables, self.numbers, self.rounding = Variables(), Numbers(indeterminates), rounding
        self.params = params or {}
        self.inner_divisions: list[Division] = []
        self._plate_rows = 0
        self._has_failed_values = False

    def trace(self, program: Program, inputs: Mapping[Expr, Varying], factors: Sequence[Factor] = ()) -> Trace:
        """The factors of a program, after those that give its inputs."""
        trace, known, variables = Trace(list(factors)), dict(inputs), self.variables

        def visit(node: Expr, args: Sequence[Varying]) -> Varying:
            if not args and node.op != "mass":
                return variables.constant(self.params.get(node, node))
            joint = variables.joint(args, trace.factors)
            return variables.mapped(joint, (node.op, node.data), lambda row: self._apply(node, row))

        for statement in program.statements:
            tick()
            for part in pieces(statement):
                args = [fold(arg, visit, known) for arg in part.args]
                known.update(zip(part.symbols, self._add(trace, part, args)))
        trace.outputs = [fold(leaf, visit, known) for leaf in leaves(program.outputs)]
        for output in trace.outputs if self._has_failed_values else ():
            self._tabulate(trace, "output", variables.joint([output], trace.factors), lambda _: _CERTAIN, 0, True)
        return trace

    def measure(self, program: Program, args: tuple[Expr, ...]) -> Rows | Failure:
        """The weight of each result of a closed program."""

        def run() -> Rows | Failure:
            trace = self.trace(program, dict(zip(program.input_symbols, map(self.variables.constant, args))))
            self.inner_divisions += trace.divisions
            for hazard in trace.hazards:
                if trace.reaches(self.variables, hazard):
                    return trace.failure_at(hazard)
            rows = listing(self.variables, trace.factors, trace.outputs, self.rounding)
            return {key: simplest(weight) for key, weight in rows.items()}

        if (known := _measures.get(program, {}).get(args)) is not None:
            return known
        result = self.variables.shared((program, args), run)
        if not isinstance(result, Failure) and not self.variables.estimated and _is_settled(program, args, result):
            _measures.setdefault(program, {})[args] = result
        return result

    def _mass(self, program: Program, args: tuple[Expr, ...]) -> Number | Failure:
        rows = self.measure(program, args)
        return rows if isinstance(rows, Failure) else simplest(sum(rows.values(), fmpq(0)))

    def _apply(self, node: Expr, args: tuple[Expr, ...]) -> Expr:
        if self._has_failed_values:
            lazy = node.op in ("if", "case", "and", "or") and isinstance(args[0], Constant)
            if not lazy and (failure := _first_failure(args)):
                return failure
        if node.op != "mass":
            return self.numbers.settled(rebuild(node, args))
        mass = self._mass(node.data, args)
        self._has_failed_values |= isinstance(mass, Failure)
        return mass if isinstance(mass, Failure) else self.numbers.as_value(mass)

    def _add(self, trace: Trace, statement: Statement, args: list[Varying]) -> Sequence[Varying]:
        """Add the factors of a statement, and give the values of its symbols."""
        variables = self.variables
        if isinstance(statement, Let):
            return [variables.compacted(args[0], trace.factors) if len(args[0].scope) > 1 else args[0]]
        if isinstance(statement, Draw) and isinstance(law := statement.law, TableLaw):
            return [self._draw_from_table(trace, law, args)]
        if isinstance(statement, Sum):
            read = scope_of(args[: len(statement.arm_args)])
            if has_wide_arms(statement) or (len(read) > 1 and variables.cells(read) > _FEW_OUTCOMES):
                return self._open_sum(trace, statement, args)
        joint, count = variables.joint(args, trace.factors), len(statement.symbols)
        match statement:
            case Draw(law=law):
                return self._tabulate(trace, law, joint, lambda row: self._law(law, row), count, law.normalised)
            case Sum(arms=arms, chosen=chosen, total=total):
                return self._tabulate(trace, (arms, chosen), joint, lambda row: self._sum(statement, row), count, total)
            case Weigh() | Pin():
                return self._tabulate(trace, "weigh", joint, self._weight)
            case Require(fault=fault):
                return self._tabulate(trace, fault, joint, lambda row: self._required(row[0], fault), 0, True)
            case Plate(body=body, count=rounds):
                return self._tabulate(trace, (body, rounds), joint, lambda row: self._plate(body, rounds, row))
        assert isinstance(statement, Rescale)
        self._tabulate(trace, (statement.body, statement.fault), joint, lambda row: self._rescale(statement, row))
        if self.numbers.indeterminates:
            scope, table, _ = trace.factors[-1]
            masses = {key: 1 / entry for key, entry in table.rows.items() if isinstance(entry, Ratio)}
            trace.divisions += [Division(len(trace.factors) - 1, scope, masses, statement.cause)] * bool(masses)
        return ()

    def _tabulate(
        self,
        trace: Trace,
        tag: Hashable,
        joint: Joint,
        outcomes: Callable[[tuple[Expr, ...]], Rows | Failure],
        count: int = 0,
        normalised: bool = False,
    ) -> Sequence[Varying]:
        """Add the table of the `outcomes` at each row of the arguments. An outcome has a value for each symbol."""
        variables = self.variables
        table, failures = variables.shared((tag, joint.key), lambda: self._table(joint, outcomes, count))
        trace.hazards += [Hazard(len(trace.factors), Factor(joint.scope, bad), failure) for failure, bad in failures]
        if not count:
            trace.factors += [Factor(joint.scope, table)] * (not normalised)
            return ()
        variable = variables.new(table.axes[-1])
        trace.factors.append(Factor((*joint.scope, variable), table, normalised))
        return variables.entries_of(variable, count)

    def _table(
        self, joint: Joint, outcomes: Callable[[tuple[Expr, ...]], Rows | Failure], count: int
    ) -> tuple[Table, list[tuple[Failure, Table]]]:
        rows: Rows = {}
        failed: dict[Failure, list[Key]] = {}
        known: dict[tuple[Expr, ...], Rows | Failure] = {}
        for key, args in zip(self.variables.keys(joint.scope), self.variables.rows(joint)):
            tick()
            if args not in known:
                try:
                    known[args] = (self._has_failed_values and _first_failure(args)) or outcomes(args)
                except NotTabular:
                    known[args] = UNCLEAR
            if isinstance(result := known[args], Failure):
                failed.setdefault(result, []).append(key)
            else:
                rows.update({key + (own if count < 2 else (own,)): weight for own, weight in result.items()})
                if len(rows) > MOST_ROWS:
                    raise NoRoom(len(rows), MOST_ROWS)
        axes = self.variables.axes(joint.scope)
        # A draw with no outcome is never passed, so what follows may read any value from it.
        nothing: Value = UNCLEAR if count < 2 else (UNCLEAR,) * count
        drawn = [tuple(dict.fromkeys([key[-1] for key in rows])) or (nothing,)] if count else []
        return Table([*axes, *drawn], rows), [(cause, Table.indicator(axes, keys)) for cause, keys in failed.items()]

    def _draw_from_table(self, trace: Trace, law: TableLaw, args: Sequence[Varying]) -> Varying:
        variables = self.variables
        table = table_of(law)
        scope: list[int] = []
        for arg, axis in zip(args, table.axes):
            own = variables.variable_of(arg)
            if own is None or own in scope or variables.domains[own] != axis:
                own = variables.variable_for(arg, trace.factors, axis)
            scope.append(own)
        variable = variables.new(table.axes[-1])
        trace.factors.append(Factor((*scope, variable), table, defines=True))
        return variables.value_of(variable)

    def _open_sum(self, trace: Trace, statement: Sum, args: Sequence[Varying]) -> Sequence[Varying]:
        """Add the arms' own factors, under a variable that says which arm runs."""
        variables = self.variables
        choices = tuple(map(num, range(len(statement.arms))))
        if statement.chosen:
            if not set(args[-1].function.image) <= set(choices):
                self._tabulate(trace, "arm", variables.joint(args[-1:], trace.factors), _is_number, 0, True)
            selector = variables.variable_for(args[-1], trace.factors, choices)
        else:
            trace.factors.append(variables.flat(selector := variables.new(choices)))
        results: Sequence[Varying] = []
        for choice, arm in zip(choices, statement.arms):
            first = len(variables.sizes)
            inner = self.trace(arm, dict(zip(arm.input_symbols, args)))
            self.inner_divisions += inner.divisions
            trace.add_arm(variables, inner, first, selector, choice)
            chosen = variables.value_of(selector), variables.constant(choice)
            joints = [variables.joint([*chosen, *pair], trace.factors) for pair in zip(inner.outputs, results)]
            picked = [variables.mapped(joint, "pick", lambda row: row[2 + (row[0] is not row[1])]) for joint in joints]
            results = [variables.compacted(value, trace.factors) for value in picked] or inner.outputs
        return results

    def _weight(self, args: tuple[Expr, ...]) -> Rows:
        weight = self.numbers.weight(self.numbers.settled(eq(*args)) if len(args) == 2 else args[0])
        return {} if is_zero(weight) else {(): weight}

    def _required(self, condition: Expr, fault: Fault) -> Rows | Failure:
        if condition is FALSE:
            return self._failure("require", fault)
        if not isinstance(condition, Constant):
            if not self.numbers.indeterminates:
                return UNCLEAR
            self.numbers.obligations[condition] = None
        return _CERTAIN

    def _failure(self, cause: str, fault: Fault) -> Failure:
        return self.variables.shared((cause, fault), lambda: Failure(cause, fault))

    def _law(self, law: Law, args: tuple[Expr, ...]) -> Rows:
        def listed() -> Rows:
            given: dict[Expr, Expr] = dict(zip(law.inputs, args))
            density = substitute(law.density, given)
            if (outcomes := count_of(law.variates[0], given) if law.variates else 1) > _MOST_OUTCOMES:
                raise _too_many(law)
            rows: Rows = {}
            rough = self.rounding and outcomes > _FEW_OUTCOMES and not isinstance(density, Num)
            for tried, point in enumerate(assignments(law.variates, given)):
                if tried > _MOST_OUTCOMES:
                    raise _too_many(law)
                drawn: dict[Expr, Expr] = {variate: point[variate] for variate in law.variates}
                weight = self.numbers.at(density, drawn, rough)
                if not is_zero(weight):
                    rows[tuple(drawn.values())] = weight
            return rows

        return self.variables.shared((law, args), listed)

    def _sum(self, statement: Sum, args: tuple[Expr, ...]) -> Rows | Failure:
        if statement.chosen:
            return (
                self.measure(statement.arms[int(index.value)], args[:-1])
                if isinstance(index := args[-1], Num)
                else UNCLEAR
            )
        totals: Rows = {}
        for arm in statement.arms:
            if isinstance(rows := self.measure(arm, args), Failure):
                return rows
            for key, weight in rows.items():
                totals[key] = totals[key] + weight if key in totals else weight
        return {key: simplest(weight) for key, weight in totals.items() if not is_zero(weight)}

    def _plate(self, body: Program, count: int, args: tuple[Expr, ...]) -> Rows | Failure:
        rows = self.variables.shared((body, count), lambda: distinct_rows(body, count, _MOST_PLATE_ROWS))
        self._plate_rows += count if rows is None else len(rows)
        if rows is None or self._plate_rows > _MOST_PLATE_ROWS:
            raise Declined("There are too many different observations to weigh them one by one.")
        powers = []
        for row, repeats in rows:
            if isinstance(mass := self._mass(body, (*args, num(row))), Failure):
                return mass
            if is_zero(mass):
                return {}
            powers.append((mass, repeats))
        most = math.inf if self.numbers.indeterminates else _LONGEST_POWER
        return {(): product(powers, LONGEST_EXACT if self.rounding else most)}

    def _rescale(self, statement: Rescale, args: tuple[Expr, ...]) -> Rows | Failure:
        mass = self._mass(statement.body, args)
        if isinstance(mass, Failure) or is_doubtful(mass):
            return mass if isinstance(mass, Failure) else UNCLEAR
        return self._failure(statement.cause, statement.fault) if is_zero(mass) else {(): 1 / mass}


def _is_settled(program: Program, args: Sequence[Expr], rows: Rows) -> bool:
    """Whether any other tabulator would find the same, and could use it."""
    constants = all(isinstance(x, Constant) for values in (args, *rows) for x in values)
    return constants and all(isinstance(weight, fmpq) for weight in rows.values()) and not program.params


def _is_number(args: tuple[Expr, ...]) -> Rows | Failure:
    return _CERTAIN if isinstance(args[0], Num) else UNCLEAR


def _too_many(law: Law) -> Declined:
    return Declined(f"`{law.name}` has too many outcomes to list: the limit is {_MOST_OUTCOMES:,}.")


def _first_failure(values: Sequence[Expr]) -> Failure | None:
    return next((value for value in values if isinstance(value, Failure)), None)
