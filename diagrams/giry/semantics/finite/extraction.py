"""The Bayesian network of a finite state: a variable for each output, and for each other result of a random box."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
from flint import arb

from giry.core.boxes import Defined
from giry.core.diagram import Diagram, Expansion, Node
from giry.core.errors import Declined, GiryError, NotApplicable
from giry.core.expr import Expr
from giry.core.membership import list_values
from giry.core.program import Kind
from giry.core.types import Type
from giry.core.values import Value, bind, leaves, with_leaves
from giry.semantics.contraction.floats import Array
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.evaluation import compile_query
from giry.semantics.finite import evaluate
from giry.semantics.finite.kets import text_of
from giry.semantics.finite.networks import BayesNet, Variable
from giry.semantics.finite.numbers import working
from giry.semantics.finite.scope import require_finite
from giry.semantics.finite.sums import listing
from giry.semantics.finite.tabulation import Tabulator
from giry.semantics.finite.values import MOST_ROWS, Function, Varying, scope_of
from giry.structure.lowering import program_of


def network_of(diagram: Diagram) -> BayesNet:
    if diagram.dom or not diagram.cod:
        raise GiryError(f"Only a state with outputs is a Bayesian network, but this is `{diagram.shape}`.")
    if diagram.kind == Kind.WEIGHTED:
        raise GiryError("A Bayesian network holds no evidence. Leave out what is observed, or write `normalize(…)`.")
    try:
        query = compile_query(diagram)
        require_finite(query.program)
        if query.program.partial or query.program.params:
            evaluate(query)  # Raises if the state is undefined, so later any undefined row is known to be unreached.
        with working():
            return _Extractor(diagram).network()
    except NotApplicable:
        raise GiryError("This is no Bayesian network: it has params, or wires with infinitely many values.") from None
    except Declined as reason:
        raise GiryError(f"This cannot be made into a Bayesian network. {reason}") from None


class _Extractor:
    """Wires carry the number of the result that they hold. A function's result gets a variable only if it must."""

    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.tabulator = diagram, Tabulator(rounding=True)
        self.variables = self.tabulator.variables
        self.nodes: list[Node] = []
        self.results: list[Varying] = []
        self.tables: dict[int, tuple[tuple[int, ...], Array]] = {}
        self.titles: dict[int, str] = {}

    def network(self) -> BayesNet:
        count = itertools.count()

        def visit(node: Node) -> Sequence[int] | Expansion:
            if isinstance(node.op, Defined) and len(node.op.cod) > 1 and node.op.body.kind <= Kind.CHANNEL:
                return Expansion(node.op.body, node.inputs)
            self.nodes.append(node._replace(outputs=tuple(next(count) for _ in node.op.flows)))
            return self.nodes[-1].outputs

        outputs = self.diagram.run((), visit)
        types = dict(zip(outputs, self.diagram.cod))
        for node in self.nodes:
            self._add(node, [types.get(wire, own) for wire, own in zip(node.outputs, node.op.cod)], types)
        named: dict[int, str] = {}
        for i, (wire, name) in enumerate(zip(outputs, self.diagram.names)):
            if (variable := self.results[wire].scope[0]) in named:
                original, variable = variable, self.variables.new(self.variables.domains[variable])
                self.tables[variable] = (original,), np.eye(self.variables.sizes[variable])
            named[variable] = name or f"output{i}"
        return self._assembled(named)

    def _add(self, node: Node, types: Sequence[Type], shown: dict[int, Type]) -> None:
        variables, program = self.variables, program_of(node.op)
        given = [self.results[wire] for wire in node.inputs]
        parents = scope_of(given)
        inputs: dict[Expr, Varying] = {}
        for pattern, (scope, function) in zip(program.inputs, given):
            bound = [bind(pattern, result) for result in function.results]
            inputs.update({symbol: Varying(scope, Function([row[symbol] for row in bound])) for symbol in bound[0]})
        trace = self.tabulator.trace(program, inputs, list(map(variables.flat, parents)))
        remaining = iter(trace.outputs)
        wires = [self._whole(shape, [next(remaining) for _ in leaves(shape)]) for shape in program.outputs]
        if len(trace.factors) == len(parents) and not trace.hazards and shown.keys().isdisjoint(node.outputs):
            self.results += wires
            return
        keys = [Varying((parent,), Function(variables.domains[parent])) for parent in parents]
        rows = listing(variables, trace.factors, [*keys, *wires], rounding=True)
        made = []
        for place, type in enumerate(types, len(parents)):
            reached = [key[place] for key in rows]
            made.append(variable := variables.new(tuple(dict.fromkeys([*(list_values(type) or ()), *reached]))))
            self.titles[variable] = node.name or node.op.label
            self.results.append(Varying((variable,), Function(variables.domains[variable])))
        scope = (*parents, *made)
        if (cells := variables.cells(scope)) > MOST_ROWS:
            raise NoRoom(cells, MOST_ROWS)
        places = [{value: i for i, value in enumerate(axis)} for axis in variables.axes(scope)]
        joint = np.zeros([len(axis) for axis in places])
        for key, weight in rows.items():
            joint[tuple(map(dict.__getitem__, places, key))] = float(arb(weight).mid())
        for count in reversed(range(len(parents), len(scope))):
            totals = joint.sum(axis=-1)
            self.tables[scope[count]] = scope[:count], np.where(totals[..., None] > 0, joint, 1.0)
            joint = totals

    def _whole(self, shape: Value, parts: Sequence[Varying]) -> Varying:
        scope = scope_of(parts)
        if (cells := self.variables.cells(scope)) > MOST_ROWS:
            raise NoRoom(cells, MOST_ROWS)
        columns = [self.variables.column(part, scope) for part in parts]
        return Varying(scope, Function([with_leaves(shape, row) for row in zip(*columns)]))

    def _assembled(self, named: dict[int, str]) -> BayesNet:
        taken = set(named.values())
        titles: dict[int, str] = {}
        for variable, title in (named | {v: title for v, title in self.titles.items() if v not in named}).items():
            stem = title if variable in named or title.isidentifier() else "hidden"
            options = itertools.chain([stem], (f"{stem}_{i}" for i in itertools.count(2)))
            own = variable in named and title not in titles.values()
            titles[variable] = title if own else next(name for name in options if name not in taken)
            taken.add(titles[variable])
        position = {variable: i for i, variable in enumerate(titles)}
        variables, entries = [], []
        for variable, title in titles.items():
            parents, table = self.tables[variable]
            states = tuple(map(text_of, self.variables.domains[variable]))
            variables.append(Variable(title, states, tuple(position[parent] for parent in parents)))
            totals = table.sum(axis=-1, keepdims=True)
            table = np.where(abs(totals - 1) < 1e-14, table, table / totals)
            entries.append(table.transpose(*reversed(range(len(parents))), -1).ravel())
        return BayesNet(variables, [position[variable] for variable in sorted(titles)], np.concatenate(entries))
