"""Update rules and conjugate priors, as source that can be appended to the file that they are about."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from giry.check.algebra_rules import candidate_rule, input_names, observation_of
from giry.core.claims import Conjugate
from giry.core.errors import Declined, GiryError
from giry.core.expr import TRUE, Expr
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, time_budget
from giry.core.membership import coordinates
from giry.core.printing import show
from giry.core.types import ANY, Type, show_wires
from giry.semantics.symbolic.algebra.ring import new_ring
from giry.semantics.symbolic.exponential import exponential_family
from giry.semantics.symbolic.forms import distinct_names
from giry.structure.lowering import lower

if TYPE_CHECKING:
    from giry.api.model import Model
    from giry.api.reports import Report
    from giry.core.diagram import Diagram


@dataclass(frozen=True)
class Derived:
    """`reports` are those of the checks in the source. With no source, `reason` says what does not fit."""

    source: str | None
    reports: Sequence[Report] = ()
    reason: str = ""


def derive(model: Model, likelihood: str, prior: str | None = None, timeout: float = DEFAULT_SECONDS) -> Derived:
    """The update rule for a prior, or with no prior the likelihood's exponential-family form and conjugate prior."""
    try:
        with time_budget(timeout):
            source = _family_source(model, likelihood) if prior is None else _rule_source(model, prior, likelihood)
    except Declined as reason:
        return Derived(None, reason=str(reason))
    except OutOfTime:
        return Derived(None, reason="The time ran out; `--timeout` gives more.")
    # What is proved is the text itself, as a reader will use it.
    try:
        extended = model.extended(source)
    except GiryError as error:
        return Derived(source, reason=f"This is not checked: {error.message}")
    return Derived(
        source, extended.check(*(name for name in extended.checks if name not in model.checks), timeout=timeout)
    )


def _concrete(model: Model, text: str) -> Diagram:
    diagram = model.diagram(text)
    if diagram.abstract:
        raise GiryError(f"This needs densities, but `{diagram.abstract.name}` is abstract.")
    if ANY in diagram.dom or not diagram.cod:
        raise GiryError(
            f"`{text}` should be a channel with typed inputs and with outputs, but it is `{diagram.shape}`."
        )
    return diagram


def _fresh(model: Model, *wanted: str) -> list[str]:
    return distinct_names(wanted, {*model.module.names, *model.module.assertions})


def _rule_source(model: Model, prior: str, likelihood: str) -> str:
    claim = Conjugate(c=_concrete(model, prior), d=_concrete(model, likelihood), h=None)
    if not claim.c.dom:
        raise GiryError(f"`{prior}` has no inputs, so there is nothing to update. Write its parameters as `_`.")
    (name,) = _fresh(model, "update")
    return f"{candidate_rule(claim.c, claim.d).source(name)}\ncheck {name}: conjugate({prior}, {likelihood}, {name})\n"


def _arguments(names: Sequence[str], types: Sequence[Type]) -> str:
    return ", ".join(f"{name}: {type}" for name, type in zip(names, types))


def _together(texts: Sequence[str]) -> str:
    return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _family_source(model: Model, likelihood: str) -> str:
    channel = _concrete(model, likelihood)
    seen_names, seen_types = observation_of(channel.cod)
    names = distinct_names([*input_names(channel, "x"), *seen_names], {param.name for param in lower(channel).params})
    xs, ys = names[: len(channel.dom)], names[len(channel.dom) :]
    with new_ring():
        inputs, seen = (tuple(map(coordinates, *pair)) for pair in ((channel.dom, xs), (seen_types, ys)))
        family = exponential_family(lower(channel, inputs), seen)
    eta, statistic, partition, base, hyper, prior, update, predictive = _fresh(
        model, "η", "T", "A", "base", "Hyper", "prior", "update", "predictive"
    )

    def function(name: str, arguments: str, values: Sequence[Expr]) -> str:
        cod = "Real" if len(values) == 1 else f"Vector({len(values)})"
        return f"fun {name}({arguments}) -> {cod} = {_together(list(map(show, values)))}"

    x, y = _arguments(xs, channel.dom), _arguments(ys, seen_types)
    lines = [
        f"# The density of {likelihood} is {base} * exp({eta} · {statistic} - {partition}).",
        function(eta, x, family.natural),
        function(statistic, y, family.statistic),
        function(partition, x, [family.log_partition]),
        function(base, y, [family.base]),
        "",
        f"# The conjugate prior is exp(λ · {eta} - ν * {partition})"
        + (
            f" as a density in {eta}, which brings a Jacobian."
            if family.has_jacobian
            else " as a density in the inputs."
        ),
    ]
    pattern = _together([symbol.name for symbol in family.hyper])
    steps = _together([show(old + step) for old, step in zip(family.hyper, [*family.statistic, TRUE])])
    if family.proper is None:
        lines += [f"# That is {show(family.kernel)}, and the update is {steps}."]
        return "\n".join([*lines, "# No range is found in which it is proper.", ""])
    entries = _arguments([symbol.name for symbol in family.hyper], [symbol.type for symbol in family.hyper])
    closed = family.predictive and f"density {_together(ys)}: {show(family.predictive)}"
    lines += [f"# It is {family.usual_name}."] if family.usual_name else []
    proper = f"0 < {family.hyper[-1]}" if family.proper is TRUE else show(family.proper)
    head = f"({pattern}: {hyper}) ->"
    lines += [
        f"type {hyper} = ({entries}) where {proper}",
        f"box {prior}{head} {show_wires(channel.dom)} = proportional {_together(xs)}: {show(family.kernel)}",
        f"fun {update}({pattern}: {hyper}, {y}) -> {hyper} = {steps}",
        f"check {update}: conjugate({prior}, {likelihood}, {update})",
        "",
        "# The prior predictive. At updated parameters it is the posterior predictive.",
        f"box {predictive}{head} {show_wires(seen_types)} = {closed or f'{prior}({pattern}) ; ({likelihood})'}",
    ]
    lines += [f"check {predictive}: {prior} ; ({likelihood}) = {predictive}"] if closed else []
    return "\n".join([*lines, ""])
