"""Evaluating a finite program: a scalar, a state or a channel."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from weakref import WeakKeyDictionary

from flint import arb, fmpq

from giry.core.errors import Declined, ZeroMass
from giry.core.expr import Constant, Label
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.program import Program
from giry.core.types import Type
from giry.core.values import Value, leaves, substitute_value
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.inputs import Inputs, error_for
from giry.semantics.finite.kets import show_case, show_point, show_state, spelt, text_of, wire_name
from giry.semantics.finite.numbers import Number, is_doubtful, is_zero, working
from giry.semantics.finite.scope import NotTabular
from giry.semantics.finite.sums import Contraction, listing, possible, pushed
from giry.semantics.finite.tables import Rows
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.values import Varying, scope_of
from giry.semantics.query import Answer, Marginal, Moment, Query

_ACCURACY = 1e-8
_MOST_KETS = 1024
_MOST_ENTRIES = 100_000

# Evaluating a program again runs its contraction again, but does not tabulate or plan.
_compiled: WeakKeyDictionary[Program, dict[Hashable, _State | _Channel]] = WeakKeyDictionary()


def answer(query: Query) -> Answer:
    known, key = _compiled.setdefault(query.program, {}), (query.cod, query.names, query.is_channel, query.tolerance)
    with working():
        if key not in known:
            known[key] = _Channel(query) if query.dom else _State(query)
        return known[key].answer()


class _Compiled:
    """A program as factors. It raises what the program raises at every input, or for a requirement at any."""

    def __init__(self, query: Query) -> None:
        program, self.skipped = query.unscaled() if not query.dom and query.cod else (query.program, [])
        self.program = Program(program.inputs, (), program.outputs)  # The whole would keep itself in the cache.
        self.cod, self.names, self.tolerance = query.cod, query.names, query.tolerance
        self.tabulator = Tabulator(rounding=True)
        self.variables = self.tabulator.variables
        self.inputs = inputs = Inputs(self.tabulator, self.program.inputs)
        self.trace = self.tabulator.trace(program, inputs.values, inputs.factors)
        self.masks = []
        for fails in inputs.failures(self.trace):
            if fails.failure.is_fault:
                place = show_point([], self.program.inputs, inputs.point(fails.scope, fails.keys[0]))
                raise error_for(fails.failure, spelt(place))
            self.masks.append(inputs.outside(fails))
            if not possible(self.variables, [*inputs.factors, *self.masks], ()):
                raise error_for(fails.failure)

    def error(self, numbers: Sequence[Number]) -> float:
        """The largest relative error."""
        balls = [number for number in numbers if isinstance(number, arb) and not number.is_zero()]
        if any(map(is_doubtful, balls)):
            raise Declined("A result cancels to nearly 0, and its sign is lost in rounding.")
        error = max((max(float(ball.rad() / abs(ball.mid())), math.ulp(1)) for ball in balls), default=0.0)
        if error > max(self.tolerance, _ACCURACY):
            raise Declined("Too many digits of a result cancel.")
        return error


class _State(_Compiled):
    def __init__(self, query: Query) -> None:
        super().__init__(query)
        self.is_channel = query.is_channel
        variables, factors, outputs = self.variables, self.trace.factors, self.trace.outputs
        read = scope_of(outputs)
        outcomes = min(variables.cells(read), math.prod(len(x.function.image) for x in dict.fromkeys(outputs)))
        # Each part is some leaves of one wire, as values of one variable.
        self.parts: list[list[list[Varying]]] = []
        remaining = iter(outputs)
        for shape, type in zip(self.program.outputs, self.cod):
            own = [next(remaining) for _ in leaves(shape)]
            groups = [own] if len(own) == 1 or list_values(type) is not None else [[leaf] for leaf in own]
            self.parts.append([self._on_one_variable(group) for group in groups])
        self.scope = scope_of([leaf for wire in self.parts for part in wire for leaf in part])
        self.is_joint = len(self.scope) <= 1 or (
            outcomes <= _MOST_KETS and variables.cells(self.scope) <= _MOST_ENTRIES
        )
        self.contraction = Contraction(variables, factors, self.scope, rounding=True, apart=not self.is_joint)

    def _on_one_variable(self, values: list[Varying]) -> list[Varying]:
        if len(scope_of(values)) <= 1:
            return values
        variables, factors = self.variables, self.trace.factors
        whole = variables.mapped(variables.joint(values, factors), "tuple", lambda row: row if row[1:] else row[0])
        return variables.entries_of(variables.variable_for(whole, factors), len(values))

    def answer(self) -> Answer:
        first, *apart = self.contraction.run()
        total = sum(first.values(), fmpq(0))
        scale = total if self.is_channel else fmpq(1)
        mass = fmpq(1) if self.is_channel else total
        error = self.error([total, *first.values()])
        log_mass = float(arb(mass).log()) if mass > 0 else None
        if not self.cod:
            if is_zero(total) and self.is_channel:
                raise ZeroMass("This has probability 0.")
            text = show_state({(): mass}, (), ())
            return Answer("finite", text, error * abs(float(arb(mass))), _float(mass), log_mass)
        if is_zero(total):
            fault = self.skipped[-1].fault if self.skipped else None
            raise ZeroMass(*fault or ["The total mass of this state, which is the probability of its evidence, is 0."])
        tables = dict(zip(self.scope, apart))

        def weights(part: Sequence[Varying]) -> Rows:
            scope = scope_of(part)
            rows, over = (tables[scope[0]], scope) if scope and apart else (first, () if apart else self.scope)
            return {key: weight / total for key, weight in pushed(self.variables, rows, over, part).items()}

        wires = [[weights(part) for part in wire] for wire in self.parts]
        marginals = tuple(map(self._marginal, self.names, self.program.outputs, self.cod, wires))
        outputs = [leaf for wire in self.parts for part in wire for leaf in part]
        if self.is_joint and len(rows := pushed(self.variables, first, self.scope, outputs)) <= _MOST_KETS:
            text = show_state({key: weight / scale for key, weight in rows.items()}, self.program.outputs, self.cod)
        else:
            text = self._summary(wires, marginals)
        return Answer("finite", text, error, None, log_mass, marginals)

    def _summary(self, wires: Sequence[Sequence[Rows]], marginals: Sequence[Marginal]) -> str:
        lines = ["a state with too many outcomes to list, and these marginals:"]
        for i, (shape, type, parts, marginal) in enumerate(zip(self.program.outputs, self.cod, wires, marginals)):
            listed = len(parts) == 1 and len(parts[0]) <= _MOST_KETS
            text = show_state(parts[0], [shape], [type]) if listed else f"mean {marginal.mean}, sd {marginal.sd}"
            lines.append(f"  {marginal.name or i}: {text}")
        return "\n".join(lines)

    def _marginal(self, name: str | None, shape: Value, type: Type, parts: Sequence[Rows]) -> Marginal:
        values = list_values(type) if isinstance(shape, tuple) else list_values(type, _MOST_ENTRIES)
        probabilities = None
        if values is not None:
            if not all(isinstance(leaf, Constant) for key in parts[0] for leaf in key):
                raise NotTabular
            probabilities = {text_of(value): _float(parts[0].get(tuple(leaves(value)), fmpq(0))) for value in values}
        moments = [self._moments(rows, i) for rows in parts for i in range(len(next(iter(rows))))]
        means, sds = (_nested(shape, (pair[i] for pair in moments)) for i in (0, 1))
        return Marginal(name, means, sds, probabilities)

    def _moments(self, rows: Rows, place: int) -> tuple[float | None, float | None]:
        if any(isinstance(key[place], Label) for key in rows):
            return None, None
        points = [(self.tabulator.numbers.of(leaves(key)[place]), weight) for key, weight in rows.items()]
        if not all(arb(x).rad() <= math.ulp(1) * abs(arb(x).mid()) for x, _ in points):
            raise NotTabular
        mean = sum(x * weight for x, weight in points)
        variance = sum((x - mean) * (x - mean) * weight for x, weight in points)
        return _float(mean), None if variance < 0 else float(abs(arb(variance).mid()).sqrt())


class _Channel(_Compiled):
    def answer(self) -> Answer:
        variables, inputs, program = self.variables, self.inputs, self.program
        values = [*inputs.values.values(), *self.trace.outputs]
        if (cells := variables.cells(scope_of(values))) > _MOST_ENTRIES:
            factors = self.trace.factors
            values = [variables.compacted(value, factors) if len(value.scope) > 1 else value for value in values]
            if (cells := variables.cells(scope_of(values))) > 100 * _MOST_ENTRIES or (
                variables.cells(inputs.scope) > _MOST_ENTRIES
            ):
                raise NoRoom(cells, _MOST_ENTRIES)
        rows = listing(variables, [*self.trace.factors, *self.masks], values, rounding=True)
        count = len(inputs.values)
        states: dict[tuple[Value, ...], Rows] = {}
        for key, weight in rows.items():
            states.setdefault(key[:count], {})[key[count:]] = weight
        defined = set(possible(variables, [*inputs.factors, *self.masks], inputs.scope))
        table = {}
        for key in variables.keys(inputs.scope):
            point = inputs.point(inputs.scope, key)
            state = states.get(tuple(point.values()), {})
            wires = tuple(substitute_value(wire, point) for wire in program.inputs)
            table[wires] = show_state(state, program.outputs, self.cod) if key in defined else None
        names = [wire_name(wire) or show(wire) for wire in program.inputs]
        return Answer("finite", show_case(names, table), self.error(list(rows.values())))


def _float(number: Number) -> float:
    return float(arb(number).mid())


def _nested(shape: Value, numbers: Iterator[float | None]) -> Moment:
    return tuple(_nested(item, numbers) for item in shape) if isinstance(shape, tuple) else next(numbers)
