"""A law: a density over fresh variables, given some inputs. It mentions no other symbol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from giry.core.expr import ONE, Expr, Symbol, all_of, substitute, symbols_in
from giry.core.membership import coordinates, exprs_in, member, substitute_type
from giry.core.types import Interval, Type
from giry.core.values import Value, leaves


@dataclass(frozen=True, eq=False)
class Law:
    """`density` is taken against counting measure on discrete variates and Lebesgue measure on real ones.

    The variates' types are the support. Their bounds may mention the inputs and earlier variates. `normalised`
    says that the total is known to be 1 wherever the law is used.
    """

    name: str
    inputs: tuple[Symbol, ...]
    variates: tuple[Symbol, ...]
    density: Expr
    normalised: bool = True

    def binding(self, args: Sequence[Expr], values: Sequence[Expr]) -> dict[Expr, Expr]:
        return dict(zip((*self.inputs, *self.variates), (*args, *values), strict=True))

    def density_at(self, args: Sequence[Expr], values: Sequence[Expr]) -> Expr:
        """The density at a point of the support."""
        return substitute(self.density, self.binding(args, values))

    def supports(self, args: Sequence[Expr], values: Sequence[Expr]) -> Expr:
        """The condition that a point lies in the support."""
        binding = self.binding(args, values)
        return all_of(member(x, substitute_type(variate.type, binding)) for variate, x in zip(self.variates, values))

    @cached_property
    def _almost_sure_types(self) -> list[Type]:
        return [
            replace(type, open_lo=type.lo is not None, open_hi=type.hi is not None, alias=None)
            if isinstance(type, Interval) and not type.integer
            else type
            for type in (variate.type for variate in self.variates)
        ]

    def fresh_variates(self, args: Sequence[Expr], names: Sequence[str]) -> tuple[Symbol, ...]:
        """Symbols for one draw. Their real intervals are open, since a draw almost surely misses the ends."""
        binding: dict[Expr, Expr] = dict(zip(self.inputs, args))
        fresh = []
        for variate, type, name in zip(self.variates, self._almost_sure_types, names):
            binding[variate] = symbol = Symbol(name, substitute_type(type, binding))
            if variate.known_type not in (None, variate.type):
                symbol.known_type = variate.known_type
            fresh.append(symbol)
        return tuple(fresh)


@cache
def flat_law(type: Type, count: Expr | None = None) -> tuple[Law, tuple[Symbol, ...], Value]:
    """Counting or Lebesgue measure on a type with no `where`, or given its number of values the uniform law.

    A `density` box draws from this and then weighs. Also gives the law's arguments, which are the params in the
    type, and the point in terms of the variates.
    """
    params = tuple(symbols_in(*exprs_in(type)))
    inputs = {param: Symbol(param.name, param.type) for param in params}
    point = coordinates(substitute_type(type, inputs), "y")
    variates = tuple(x for x in dict.fromkeys(leaves(point)) if isinstance(x, Symbol) and x not in inputs.values())
    density = ONE if count is None else 1 / substitute(count, inputs)
    name = "flat" if count is None else "uniform"
    return Law(name, tuple(inputs.values()), variates, density, normalised=count is not None), params, point
