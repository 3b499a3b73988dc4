"""A counter-model as a file that stands alone."""

from __future__ import annotations

import re
from dataclasses import replace

from giry.check.verdicts import CounterModel, Outcome
from giry.core.claims import Assertion
from giry.core.expr import Expr
from giry.core.printing import show
from giry.core.values import substitute_value
from giry.syntax.context import Declaration, Module

_NAME = r"[^\W\d][\w']*"
_GAP = r"(?:\s|#.*)"
_REASONS = re.compile(rf"""("[^"\n]*"|#.*)|{_GAP}*(?<![\w'])by{_GAP}+{_NAME}(?:{_GAP}*,{_GAP}*{_NAME})*,?""")


def with_source(outcome: Outcome, check: Assertion, module: Module) -> Outcome:
    """The outcome, with the source of its witness completed if that is a counter-model."""
    outcome = replace(outcome, steps=tuple(with_source(step, check, module) for step in outcome.steps))
    if outcome.model is None or outcome.witness is None:
        return outcome
    return replace(outcome, witness=replace(outcome.witness, source=_source(outcome.model, check, module)))


def _source(model: CounterModel, check: Assertion, module: Module) -> str:
    """The check, the earlier assumptions as checks, and the declarations that these need."""
    lines: list[str] = []
    mentioned: set[str] = set()
    end = next(i for i, declaration in enumerate(module.declarations) if declaration.span == check.span)
    for declaration in reversed(module.declarations[: end + 1]):
        kind, name, span = declaration
        if kind == "assume" or span == check.span:
            text = "check" + _REASONS.sub(lambda found: found[1] or "", span.text).removeprefix(kind)
        elif kind not in ("check", "eval") and (name in mentioned or _brings_labels(declaration, mentioned, module)):
            text = _in_model(declaration, model, module)
        else:
            continue
        lines.append(text)
        mentioned.update(re.findall(rf'{_NAME}|"[^"\n]*"', text))
    return "\n".join(reversed(lines))


def _brings_labels(declaration: Declaration, mentioned: set[str], module: Module) -> bool:
    """Whether it may be where a label comes from."""
    labels = mentioned.intersection(module.labels)
    return declaration.kind == "type" and not labels.isdisjoint(re.findall(_NAME, declaration.span.text))


def _in_model(declaration: Declaration, model: CounterModel, module: Module) -> str:
    param = module.params.get(declaration.name)
    if param and all(symbol in model.params for symbol in param.symbols):
        return f"let {param.name} = {show(substitute_value(param.value, model.params))}"
    if declaration.name in module.settings and isinstance(value := module.names[declaration.name], Expr | tuple):
        return f"let {declaration.name} = {show(value)}"
    return model.declarations.get(declaration.name, declaration.span.text)
