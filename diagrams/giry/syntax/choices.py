"""`if` and `case`, between values or between diagrams."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from giry.core import combinators as make
from giry.core.builder import required
from giry.core.errors import GiryError, nearest
from giry.core.expr import FALSE, Constant, Expr, Label, Num, Symbol, if_else, label, num
from giry.core.membership import list_values
from giry.core.printing import show
from giry.core.ranges import type_of
from giry.core.types import Finite
from giry.core.values import Value, leaves
from giry.structure.mixtures import switch
from giry.syntax.arithmetic import choice, merged
from giry.syntax.context import Context
from giry.syntax.terms import Hint, Term, is_value
from giry.syntax.tree import Syntax

_Pattern = list[Expr | None]  # one constant for each leaf of the subject, or None for any
_Pick = Callable[[Sequence[Value]], Value]


def conditional(context: Context, node: Syntax, hint: Hint) -> Term:
    test, *branches = node.children
    condition = context.condition(test)
    if isinstance(condition, Num):
        return context.term(branches[condition is FALSE], hint)
    return _choose(context, node, branches, lambda options: merged(options, lambda x: if_else(condition, *x)), hint)


def _choose(context: Context, node: Syntax, branches: Sequence[Syntax], pick: _Pick, hint: Hint) -> Term:
    terms = [context.term(branch, hint) for branch in branches]
    if any(map(is_value, terms)):
        return pick([context.as_value(term, branch) for term, branch in zip(terms, branches)])
    arms = [context.as_diagram(term, branch, hint) for term, branch in zip(terms, branches)]
    (index,) = leaves(pick([num(i) for i in range(len(arms))]))
    return make.single(switch(context.text(node), index, arms, hint), context.span(node))


def table(context: Context, node: Syntax, hint: Hint) -> Term:
    head, *rows = node.children
    subject = context.value(head)
    patterns = [_pattern(context, row.children[0], subject) for row in rows]
    seen: set[tuple[Expr | None, ...]] = set()
    for pattern, row in zip(patterns, rows):
        if tuple(pattern) in seen:
            raise context.error(row.children[0], f"`{context.text(row.children[0])}` has a row already.")
        seen.add(tuple(pattern))
    branches = [row.children[1] for row in rows]
    parts = leaves(subject)

    def missing(options: Sequence[Value], path: Sequence[Sequence[Expr] | None]) -> Value:
        """No row matches where each leaf so far is among those of the path. That is fine if the type rules it out."""
        admitted = list_values(context.type_of(subject))
        examples = [v for v in admitted or () if all(x in (among or [x]) for x, among in zip(leaves(v), path))]
        if admitted is not None and not examples:
            return options[0]
        known = [show(among[0]) if among else "_" for among in path] + ["_"] * (len(parts) - len(path))
        shown = show(examples[0]) if examples else known[0] if len(known) == 1 else f"({', '.join(known)})"
        fault = context.fault(node, f"This `case` has no row for `{shown}`.")
        if all(isinstance(part, Symbol | Constant) for part in parts):
            raise GiryError(*fault)
        return required(FALSE, fault, options[0])

    def decide(options: Sequence[Value], live: Sequence[int], path: list[Sequence[Expr] | None]) -> Value:
        """Look at one leaf after another. The first row that still matches wins."""
        depth = len(path)
        if not live:
            return missing(options, path)
        if not any(patterns[live[0]][depth:]):
            return options[live[0]]
        rest = [i for i in live if patterns[i][depth] is None]
        keyed: dict[Expr, list[int]] = {}
        for i in live:
            if (key := patterns[i][depth]) is not None:
                keyed.setdefault(key, []).append(i)
        possible = list_values(type_of(parts[depth]), most=len(keyed) + 4096)
        others = None if possible is None else [x for x in leaves(tuple(possible)) if x not in keyed]
        keys = keyed if possible is None else [x for x in leaves(tuple(possible)) if x in keyed]
        results = {key: decide(options, sorted(keyed[key] + rest), [*path, [key]]) for key in keys}
        return choice(parts[depth], results, None if others == [] else decide(options, rest, [*path, others]))

    def pick(options: Sequence[Value]) -> Value:
        return decide(options, range(len(rows)), [])

    if all(isinstance(part, Constant) for part in parts):
        (index,) = leaves(pick([num(i) for i in range(len(rows))]))
        assert isinstance(index, Num)
        return context.term(branches[int(index.value)], hint)
    return _choose(context, node, branches, pick, hint)


def _pattern(context: Context, node: Syntax, subject: Value) -> _Pattern:
    node = node.ungrouped()
    if node.is_name("_"):
        return [None] * len(leaves(subject))
    if node.kind in ("tuple", "list") or isinstance(subject, tuple):
        if node.kind not in ("tuple", "list") or not isinstance(subject, tuple) or len(subject) != len(node.children):
            raise context.error(node, f"This pattern does not have the shape of a `{context.type_of(subject)}`.")
        return [key for part, item in zip(node.children, subject) for key in _pattern(context, part, item)]
    type = context.type_of(subject)
    key = label(node.text) if node.kind == "NAME" else context.coerced(context.value(node), type)
    if not isinstance(key, Constant):
        raise context.error(node, "A pattern is a label, a fixed number, `_` or a tuple of these.")
    options = type.values if isinstance(type, Finite) else ()
    if isinstance(key, Label) and key not in options and not (options and key.text in context.module.labels):
        raise context.error(node, f"`{show(key)}` is not a value of `{type}`.{nearest(key.text, map(show, options))}")
    return [key]
