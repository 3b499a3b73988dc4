"""From the syntax of a claim to the claim."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from giry.core import claims
from giry.core.diagram import Diagram
from giry.core.errors import GiryError, Unclear, nearest
from giry.core.expr import Num
from giry.core.types import ANY
from giry.syntax.builtins import output_position
from giry.syntax.canvas import closed
from giry.syntax.context import Consequence, Context
from giry.syntax.terms import Hint, Leading
from giry.syntax.tree import Syntax

_USAGE = {
    "deterministic": "deterministic(f)",
    "inversion": "inversion(g, c, w)",
    "conjugate": "conjugate(c, d, h)` or `conjugate(c, d)",
    "sufficient": "sufficient(t, d)",
    "independent": "independent(w, a, b)` or `independent(w, [a, b], c, given=[z])",
}


def claim(context: Context, node: Syntax) -> claims.Claim:
    if node.kind == "not_claim":
        return claims.Not(claim=claim(context, node.children[0]))
    try:
        result = _equal(context, node) if node.kind == "equal" else _named(context, node)
        result.diagrams()  # Building the equations checks their wires.
    except GiryError as error:
        raise error.at(context.span(node)) from None
    return result


def _diagram(context: Context, node: Syntax, hint: Hint = None) -> Diagram:
    return closed(context, context.diagram(node, hint))


def _reasons(context: Context, node: Syntax | None) -> claims.Reasons:
    if node is None:
        return None
    earlier = context.module.assertions
    for name in node.children:
        if name.text not in earlier:
            if not context.module.usable or f"check {name.text}" in context.module.broken:
                raise Consequence(name.text)
            raise context.error(name, f"`{name.text}` is no earlier assumption or check.{nearest(name.text, earlier)}")
        if isinstance(earlier[name.text].claim, claims.Not):
            raise context.error(name, f"`{name.text}` is a negated claim, which cannot be used in a step.")
    return tuple(name.text for name in node.children)


def _equal(context: Context, node: Syntax) -> claims.Equal:
    first, *steps, modifier = node.children
    kind, (operand, closing) = (modifier.kind, modifier.children) if modifier else (None, (node, None))
    state = _diagram(context, operand) if kind == "almost_surely" else None
    sides = _sides(context, [first, *(step.children[0] for step in steps)], state.cod if state else None)
    reasons = [step.children[1] for step in steps]
    reasons[-1] = reasons[-1] or closing
    tolerance = context.number(operand) if kind == "within" else None
    if tolerance is not None and (not isinstance(tolerance, Num) or tolerance.value < 0):
        raise context.error(operand, "`within` takes a fixed rational number that is not negative.")
    if tolerance is not None and len(steps) > 1:
        raise context.error(operand, "`within` compares two sides, not a chain.")
    return claims.Equal(
        sides=tuple(sides),
        reasons=tuple(_reasons(context, by) for by in reasons),
        almost_surely=state,
        within=tolerance.value if isinstance(tolerance, Num) else None,
    )


def _sides(context: Context, nodes: Sequence[Syntax], hint: Hint) -> list[Diagram]:
    """A side whose input types are unclear by itself, such as `Categorical`, takes them from another."""
    sides: dict[Syntax, Diagram] = {}
    for node in nodes:
        with suppress(Unclear):
            sides[node] = _diagram(context, node, hint)
            hint = sides[node].dom if hint is None or ANY in hint else hint
    return [sides.get(node) or _diagram(context, node, hint) for node in nodes]


def _named(context: Context, node: Syntax) -> claims.Claim:
    call, by = node.children[0].ungrouped(), _reasons(context, node.children[1])
    head, *given = call.children if call.kind == "call" else [call]
    match head.text, given:
        case "deterministic", [f]:
            return claims.Deterministic(f=_diagram(context, f), by=by)
        case "inversion", [g, c, w]:
            prior = _diagram(context, w)
            model = _diagram(context, c, prior.cod)
            return claims.Inversion(g=_diagram(context, g, model.cod), c=model, w=prior, by=by)
        case "conjugate", [c, d, *h] if len(h) < 2:
            rule = _diagram(context, h[0]) if h else None
            prior = _diagram(context, c, Leading(rule.dom) if rule else None)
            return claims.Conjugate(c=prior, d=_diagram(context, d, prior.cod), h=rule, by=by)
        case "sufficient", [t, d]:
            model = _diagram(context, d)
            return claims.Sufficient(t=_diagram(context, t, model.cod), d=model, by=by)
        case "independent", [w, *groups] if len([group for group in groups if group.kind != "keyword"]) > 1:
            return _independent(context, _diagram(context, w), groups, by)
    if head.text in _USAGE:
        raise context.error(call, f"Write this claim as `{_USAGE[head.text]}`.")
    advice = nearest(head.text, _USAGE) or f" Write `A = B`, or one of {', '.join(_USAGE)}."
    raise context.error(call, f"This is not a claim.{advice}")


def _independent(context: Context, state: Diagram, arguments: Sequence[Syntax], by: claims.Reasons) -> claims.Claim:
    def positions(node: Syntax) -> tuple[int, ...]:
        names = node.children if node.kind in ("list", "tuple") else [node]
        return tuple(output_position(context, state, name) for name in names)

    groups, given = [], ()
    for argument in arguments:
        if argument.kind != "keyword":
            groups.append(positions(argument))
        elif argument.children[0].text == "given":
            given += positions(argument.children[1])  # type: ignore[assignment]
        else:
            raise context.error(argument, "The only word that `independent` takes is `given=`.")
    return claims.Independent(w=state, groups=tuple(groups), given=given, by=by)
