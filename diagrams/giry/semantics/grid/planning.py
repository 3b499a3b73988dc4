"""Choosing how to integrate: which wires come apart, which go outside which, and by what rule."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from giry.core.errors import Declined
from giry.core.expr import ONE, ZERO, Expr, Num, Symbol, apply, subterms, total
from giry.core.limits import tick
from giry.core.membership import count_values
from giry.core.ranges import range_of
from giry.semantics.grid.bodies import Body, Listing, Rule
from giry.semantics.grid.fallback import Fallback
from giry.semantics.grid.filters import Filter
from giry.semantics.grid.integrands import Integrand, Wire
from giry.semantics.grid.landmarks import Kind
from giry.semantics.grid.lattice import Lattice
from giry.semantics.grid.line import Line
from giry.semantics.grid.network import Network
from giry.semantics.grid.roots import derivative, solve
from giry.semantics.grid.slices import SlicedLattice
from giry.semantics.grid.terms import free, log_terms

# Rough numbers of evaluations, by which plans are compared.
_LINE, _LATTICE_AXIS, _SWEEPS = 150, 25, 5
_AFFORDABLE = 3e10
_LARGEST_BLOCK = 6
_CHAIN_NODES = 1000  # for one wire, beyond which a filter is the faster


class _Item(NamedTuple):
    """A term, or with a `row` a part of that statistic. Bounds are items too, as they link wires."""

    expr: Expr
    wires: frozenset[Symbol]
    row: int | None = None


class _Part(NamedTuple):
    wires: list[Wire]
    items: list[_Item]


class _Option(NamedTuple):
    """A rule and its cost. If it starts with nested integrals over reals, `lines` has them, outermost first."""

    rule: Rule
    cost: float
    lines: tuple[Line, ...] = ()
    inner_cost: float = 1


class _TooLarge(Exception):
    pass


def named(wires: Iterable[Wire]) -> str:
    counts = Counter(wire.symbol.name for wire in wires)
    names = [f"`{name}`" + (f" ({count:,} of them)" if count > 1 else "") for name, count in counts.items()]
    return ", ".join(names[:8]) + (", …" if len(names) > 8 else "")


def plan(integrand: Integrand, statistics: Sequence[Expr], first: Symbol | None = None) -> Body:
    """The integral as a tree of rules. If `first` is given, the first rule starts with that wire."""
    wires, terms = _tightened(integrand.wires, [term for weight in integrand.weights for term in log_terms(weight)])
    symbols = frozenset(wire.symbol for wire in wires)
    items = [_Item(term, free(term) & symbols) for term in terms]
    items += [_Item(ZERO, wire.limiters & symbols | {wire.symbol}) for wire in wires if wire.limiters]
    for row, value in enumerate(statistics):
        linked = any(free(value) & symbols <= item.wires for item in items)
        items += [_Item(part, free(part) & symbols, row) for part in ([value] if linked else _summands(value))]
    planner, rules = _Planner(len(statistics), first), []
    for part in _connected(wires, items):
        try:
            rules.append(planner.rule(part, 1).rule)
        except _TooLarge:
            raise Declined(
                f"Too many wires depend on each other to be integrated together: {named(part.wires)}."
            ) from None
    return planner.body([item for item in items if not item.wires], rules)


def _summands(value: Expr) -> list[Expr]:
    """Independent parts of a sum have means and variances that add, so they need not be integrated together."""
    parts, pending = list[Expr](), list[tuple[Expr, Expr]]([(ONE, value)])
    while pending:
        tick()
        factor, node = pending.pop()
        match node.op, node.args:
            case "add" | "sub", (left, right) if len(parts) + len(pending) < 100_000:
                pending += [(factor, left), (factor if node.op == "add" else -factor, right)]
            case "mul", (left, right) if not free(left) or not free(right):
                pending.append((factor * right, left) if free(left) else (factor * left, right))
            case "div", (left, right) if not free(right):
                pending.append((factor / right, left))
            case _:
                parts.append(factor * node)
    return parts


def _tightened(wires: Sequence[Wire], terms: Sequence[Expr]) -> tuple[list[Wire], list[Expr]]:
    """Make bounds of the conditions that are linear in their newest wire, so that what is left is smooth."""
    wires, position, rest = list(wires), {wire.symbol: i for i, wire in enumerate(wires)}, []
    for term in terms:
        test = term.args[0] if term.op == "logabs" else term
        newest = max((position[x] for x in free(term) if x in position), default=None)
        if term.op == "logabs" and test.op in ("lt", "le") and newest is not None and wires[newest].is_real:
            (x, lo, hi), gap = wires[newest], test.args[1] - test.args[0]
            slope = derivative(gap, x)
            if isinstance(slope, Num) and slope is not ZERO and (roots := solve(gap, ZERO, x)) and len(roots) == 1:
                edge = roots[0].value
                if slope.value > 0:
                    wires[newest] = Wire(x, edge if lo in (None, edge) else apply("max", lo or edge, edge), hi)
                else:
                    wires[newest] = Wire(x, lo, edge if hi in (None, edge) else apply("min", hi or edge, edge))
                continue
        rest.append(term)
    return wires, rest


def _connected(wires: Sequence[Wire], items: Sequence[_Item]) -> list[_Part]:
    """The groups of these wires that items link, oldest first, with the items that read them."""
    leader = {wire.symbol: wire.symbol for wire in wires}

    def find(symbol: Symbol) -> Symbol:
        while leader[symbol] is not symbol:
            leader[symbol] = leader[leader[symbol]]
            symbol = leader[symbol]
        return symbol

    tick()
    reads = [[symbol for symbol in item.wires if symbol in leader] for item in items]
    for symbols in reads:
        for other in symbols[1:]:
            leader[find(other)] = find(symbols[0])
    parts: dict[Symbol, _Part] = {}
    for wire in wires:
        parts.setdefault(find(wire.symbol), _Part([], [])).wires.append(wire)
    for item, symbols in zip(items, reads):
        if symbols:
            parts[find(symbols[0])].items.append(item)
    return list(parts.values())


def _inside(exprs: Iterable[Expr]) -> Iterable[Expr]:
    """Every subterm, those of inner integrals too."""
    for node in subterms(*exprs):
        yield node
        if node.op == "logmass":
            yield from _inside(node.data.exprs())


class _Planner:
    def __init__(self, statistics: int, first: Symbol | None) -> None:
        self.statistics, self.first = statistics, first

    def _values(self, items: Sequence[_Item]) -> list[Expr]:
        rows = range(self.statistics if any(item.row is not None for item in items) else 0)
        return [total(item.expr for item in items if item.row == row) for row in rows]

    def body(self, items: Sequence[_Item], rules: Sequence[Rule]) -> Body:
        return Body(
            [item.expr for item in items if item.row is None and item.expr is not ZERO], self._values(items), rules
        )

    def rule(self, part: _Part, outer: float) -> _Option:
        """The best rule for a connected part that is integrated at so many outer points."""
        finite, options = all(wire.is_listed for wire in part.wires), []
        if len(part.wires) > 3 or (finite and len(part.wires) > 1):
            network = Network(part.wires, self.body(part.items, ()).terms, self._values(part.items))
            # Under other wires, a network with real wires starts afresh at each node.
            effort = 1 if finite else _SWEEPS * min(outer, 20) * (10 if network.has_kinks else 1)
            options.append(_Option(self._along_chain(network), min(network.cost, 1e30) * effort))
        if not (finite and options and options[0].cost < 1e6):
            with suppress(_TooLarge):
                options.append(self._nested(part, outer, min([_AFFORDABLE, *(1e3 * outer * o.cost for o in options)])))
        best = min(options, key=lambda option: option.cost, default=None)
        if best is None or best.cost * outer > _AFFORDABLE:
            raise _TooLarge
        return best if finite or best is options[-1] else _Option(Fallback(best.rule, options[-1].rule), best.cost)

    def _along_chain(self, network: Network) -> Rule:
        if (chain := Filter.of(network, self.first)) is None:
            return network
        network.most_nodes = _CHAIN_NODES
        return chain if network.has_kinks else Fallback(network, chain)

    def _outermost(self, part: _Part) -> Wire:
        """The wire that leaves the smallest parts, or touches most others. Then discrete wires, scales, old wires."""
        symbols = {wire.symbol for wire in part.wires}
        neighbours: dict[Symbol, set[Symbol]] = {symbol: set() for symbol in symbols}
        for linked in {item.wires & symbols for item in part.items}:
            for symbol in linked:
                neighbours[symbol] |= linked
        wavy = _wavy(item.expr for item in part.items if item.row is None)

        scales = Counter[Symbol]()
        for item in part.items:
            for node in subterms(item.expr):
                if node.op == "div" and len(divisors := free(node.args[1])) == 1:
                    scales |= dict.fromkeys(divisors, len(item.wires) - 1)

        def merit(wire: Wire) -> tuple[int, ...]:
            x, rest = wire.symbol, [other for other in part.wires if other is not wire] if len(symbols) <= 12 else []
            largest = max((len(piece.wires) for piece in _connected(rest, part.items)), default=0) if rest else 0
            return x is self.first, -largest, len(neighbours[x]), not wire.is_real, x in wavy, scales[x]

        return max((wire for wire in part.wires if wire.limiters.isdisjoint(symbols)), key=merit)

    def _nested(self, part: _Part, outer: float, budget: float) -> _Option:
        wire = part.wires[0] if len(part.wires) == 1 else self._outermost(part)
        size = count_values(wire.symbol.type) or 1 if wire.is_listed else _LINE
        least = outer * max(2, min(size, _LATTICE_AXIS))
        if least > budget:
            raise _TooLarge
        rest = [other for other in part.wires if other is not wire]
        inner = [self.rule(piece, least) for piece in _connected(rest, part.items)]
        deeper = {other.symbol for other in rest}
        body = self.body(
            [item for item in part.items if item.wires.isdisjoint(deeper)], [option.rule for option in inner]
        )
        inner_cost = 1 + sum(option.cost for option in inner)
        if wire.is_listed:
            return _Option(Listing(wire, body), size * inner_cost)
        line = Line(wire, body, wire.is_real or _interpolates(wire, part))
        if not wire.is_real or wire.symbol in _wavy(i.expr for i in part.items if i.row is None):
            return _Option(line, size * inner_cost)
        if len(inner) != 1 or not 0 < len(inner[0].lines) < _LARGEST_BLOCK or _may_hide_needles(part):
            return _Option(line, size * inner_cost, (line,), inner_cost)
        lines, core, sliced = (line, *inner[0].lines), inner[0].inner_cost, wire.symbol is self.first
        rule: Rule = line if len(lines) < 5 else _lattice(lines, sliced)
        limiting = any(wire.symbol in other.limiters for other in rest)
        if (
            len(lines) in (3, 4)
            and wire.lo is not None
            and wire.hi is None
            and not (sliced or limiting or lines[-1].body.rules)
        ):
            # With a scale integrated out first, a funnel becomes heavy tails, which a lattice can follow.
            whole = _lattice(lines, sliced)
            rule = Fallback(Lattice(whole.block[1:], Body((), (), [Line(wire, whole.body)])), rule)
        elif len(lines) in (3, 4) and _is_leaf(lines[-1]):
            rule = Fallback(_lattice(lines[:-1], sliced), rule)
        rule = Fallback(_lattice(lines, sliced), rule) if len(lines) < 5 else rule
        return _Option(rule, math.pow(_LATTICE_AXIS, len(lines)) * 8 * core, lines, core)


def _lattice(lines: Sequence[Line], sliced: bool) -> Lattice:
    bodies = [line.body for line in lines]
    values = [total(column) for column in zip(*(body.values for body in bodies if body.values))]
    return (SlicedLattice if sliced else Lattice)(
        [line.wire for line in lines], Body([t for body in bodies for t in body.terms], values, bodies[-1].rules)
    )


def _is_leaf(line: Line) -> bool:
    """Whether the innermost wire may be all that spoils a lattice: it has kinks, or is no coefficient for data."""
    reads_data = any(node.op == "rows" for node in subterms(*line.body.terms))
    return not reads_data or any(place.kind == Kind.KINK for place in line.survey.places)


def _wavy(terms: Iterable[Expr]) -> set[Symbol]:
    """The wires along which there may be more peaks than a few climbs would find."""
    return {symbol for node in _inside(terms) if node.op in ("sin", "cos") for symbol in free(node)}


def _may_hide_needles(part: _Part) -> bool:
    """Whether something narrow may be added to something broad, where no climb would find it.

    In a weight that is ruled out only for two wires, where panels are affordable.
    """

    def is_narrow(node: Expr) -> bool:
        squares = node.op == "exp" and any(inner.op in ("pow", "abs") for inner in subterms(node))
        return bool(free(node)) and (squares or node.op in ("lt", "le"))

    values = subterms(*(item.expr for item in part.items if item.row is not None))
    nodes = subterms(*(item.expr for item in part.items), skip=lambda node: node.op == "rows")
    sums = (node for node in nodes if node.op in ("logsum", "add", "if") and free(node))
    mixed = (node.op == "logsum" or any(map(is_narrow, subterms(node))) for node in sums)
    return any(map(is_narrow, values)) or (len(part.wires) == 2 and any(mixed))


def _interpolates(wire: Wire, part: _Part) -> bool:
    """Whether the integrand is smooth between the integers."""
    if any(other is not wire and not other.is_real and not other.is_listed for other in part.wires):
        return False
    return not any(
        wire.symbol in free(node)
        and (
            node.op in ("floor", "sin", "cos", "case", "lookup", "eq", "logmass")
            or (node.op == "pow" and wire.symbol in free(node.args[1]) and range_of(node.args[0]).lo < 0)
        )
        for node in subterms(*(item.expr for item in part.items))
    )
