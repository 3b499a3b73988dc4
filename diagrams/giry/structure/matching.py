"""Finding one side of a rule in a form, modulo the laws of copying and discarding.

Part of the pattern may be missing, since channels that nobody reads are gone. A function may stay behind for its
other readers, or stand for two of the pattern's. Where the pattern copies a wire, its readers are dealt to the legs.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, product
from typing import NamedTuple

from giry.core.limits import tick
from giry.core.membership import contains
from giry.core.program import Kind
from giry.core.types import Type
from giry.structure.normal import Factor, Form, Generator, Variables
from giry.structure.proofs import Context, Rule, Step, is_typed

_TRIALS = 2000  # partial matches of one pattern in one form
_CHOICES = 64  # contexts for one match


class Host:
    """A form, indexed for matching. `states` are channels without inputs, which may be drawn and left unread."""

    def __init__(self, form: Form, dom: Sequence[Type], states: Sequence[Generator]) -> None:
        self.form, self.dom, self.states = form, dom, states
        self.maker: dict[int, int] = {}
        self.readers: dict[int, list[int]] = defaultdict(list)
        self.places: dict[Generator, list[int]] = defaultdict(list)
        for i, (box, inputs, outputs) in enumerate(form.factors):
            self.places[box].append(i)
            for v in inputs:
                self.readers[v].append(i)
            for v in outputs:
                self.maker[v] = i
        for v in form.outputs:
            self.readers[v].append(-1)


class Match(NamedTuple):
    """Where some of a pattern's variables and factors lie in the host. The factors are closed under ancestors."""

    variables: dict[int, int]
    factors: dict[int, int]


class Pattern:
    """A rule, read in one direction."""

    def __init__(self, rule: Rule, forward: bool) -> None:
        self.rule, self.forward = rule, forward
        self.old, self.new = old, new = (rule.left, rule.right) if forward else (rule.right, rule.left)
        self.maker = {v: i for i, factor in enumerate(old.factors) for v in factor.outputs}
        visible = set(old.outputs)
        self.roots = [
            i
            for i, factor in reversed(list(enumerate(old.factors)))
            if factor.box.kind == Kind.WEIGHTED or not visible.isdisjoint(factor.outputs)
        ]
        reads = Counter(v for factor in old.factors for v in factor.inputs)
        drawn = (v for factor in old.factors if factor.box.kind != Kind.FUNCTION for v in factor.outputs)
        self.inner = {v: reads[v] for v in drawn if v not in visible}
        self.rerouted = [j for j, v in enumerate(old.outputs) if v < old.arity and new.outputs[j] != v]
        self._marginals: dict[Variables, Form | None] = {}

    def matches(self, host: Host, room: int) -> Iterator[tuple[int, Iterator[Step]]]:
        """For each match, about how many factors the result has, if there is room for them, and its steps."""
        for match in self._embeddings(host):
            if match.factors or self.rerouted:
                inside = set(match.factors.values())
                read = (
                    j
                    for j, v in enumerate(self.old.outputs)
                    if j in self.rerouted
                    or (v in match.variables and not inside.issuperset(host.readers[match.variables[v]]))
                )
                if (replacement := self._replacement(tuple(read))) is not None:
                    size = len(host.form.factors) + len(replacement.factors) - len(inside)
                    if size <= room:
                        yield size, self._steps(host, match, replacement)

    def _replacement(self, read: Variables) -> Form | None:
        """What the new side comes to if only these outputs are read, unless that is no change."""
        if read not in self._marginals:
            new = self.new.keeping(read)
            self._marginals[read] = None if new == self.old.keeping(read) else new
        return self._marginals[read]

    def _embeddings(self, host: Host) -> Iterator[Match]:
        pending = [(0, Match({}, {}))]
        for _ in range(_TRIALS + len(host.form.factors)):
            if not pending:
                return
            tick()
            done, match = pending.pop()
            while done < len(self.roots) and self.roots[done] in match.factors:
                done += 1
            if done == len(self.roots):
                yield match
                continue
            root = self.roots[done]
            box, inputs, _ = self.old.factors[root]
            if box.kind != Kind.WEIGHTED:
                pending.append((done + 1, match))
            anchor = next((match.variables[v] for v in inputs if v in match.variables), None)
            places = host.places.get(box, ()) if anchor is None else dict.fromkeys(host.readers[anchor])
            for place in reversed(places):
                if place >= 0 and (larger := self._extended(host, match, root, place)):
                    pending.append((done + 1, larger))

    def _extended(self, host: Host, match: Match, root: int, place: int) -> Match | None:
        """The match with one more factor. That settles where its ancestors lie."""
        if host.form.factors[place].box is not self.old.factors[root].box:
            return None
        variables, factors = dict(match.variables), dict(match.factors)
        taken, pending = set(factors.values()), [(root, place)]
        while pending:
            mine, place = pending.pop()
            if factors.get(mine) == place:
                continue
            part, found = self.old.factors[mine], host.form.factors[place]
            if mine in factors or part.box is not found.box or (place in taken and part.box.kind != Kind.FUNCTION):
                return None
            factors[mine] = place
            taken.add(place)
            for v, image in zip(part.outputs + part.inputs, found.outputs + found.inputs):
                if variables.setdefault(v, image) != image:
                    return None
                if v in self.inner and len(host.readers[image]) > self.inner[v]:
                    return None
            for v, image in zip(part.inputs, found.inputs):
                if v in self.maker:
                    if image not in host.maker:
                        return None
                    pending.append((self.maker[v], host.maker[image]))
        return Match(variables, factors)

    def _steps(self, host: Host, match: Match, replacement: Form) -> Iterator[Step]:
        form = host.form
        removed = {i for i in match.factors.values() if form.factors[i].box.kind != Kind.FUNCTION}
        inputs: list[Sequence[int]] = [[match.variables.get(v, -1)] for v in range(self.old.arity)]
        if loose := [v for v in range(self.old.arity) if v not in match.variables]:
            form, free = _offered(host, removed)
            needed = {*replacement.outputs, *(v for factor in replacement.factors for v in factor.inputs)}
            needed.update(self.old.outputs[j] for j in self.rerouted)
            for v in loose:
                inputs[v] = [u for u, type in free if contains(self.rule.dom[v], type)][: None if v in needed else 1]
        for chosen in islice(product(*inputs), _CHOICES):
            images = {**match.variables, **dict(enumerate(chosen))}
            for context in self._contexts(form, chosen, images, set(match.factors.values()), removed):
                if not is_typed(step := Step(self.rule, self.forward, context), host.dom):
                    break
                yield step

    def _contexts(
        self, form: Form, inputs: Variables, images: dict[int, int], matched: set[int], removed: set[int]
    ) -> Iterator[Context]:
        tick()
        wanted, upstream = set(inputs), set()
        for i in reversed(range(len(form.factors))):
            if not wanted.isdisjoint(form.factors[i].outputs):
                upstream.add(i)
                wanted.update(form.factors[i].inputs)
        if not upstream.isdisjoint(removed):
            return
        width = form.width
        results = tuple(range(width, width + len(self.old.outputs)))
        # What may stand for each variable after the hole, by what that will become.
        options: dict[int, dict[int, int]] = defaultdict(dict)
        for old, new, result in zip(self.old.outputs, self.new.outputs, results):
            if old in images:
                options[images[old]].setdefault(inputs[new] if new < len(inputs) else -1 - new, result)
        for v in options.keys() & inputs:
            options[v][v] = v
        lost = {v for i in removed for v in form.factors[i].outputs} - options.keys()
        after = []
        for i, factor in enumerate(form.factors):
            if i not in upstream and i not in removed:
                if lost.isdisjoint(factor.inputs):
                    after.append(factor)
                elif i in matched:
                    lost.update(v for v in factor.outputs if v not in options)
                else:
                    return
        if not lost.isdisjoint(form.outputs):
            return
        before = [form.factors[i] for i in sorted(upstream)]
        reads = [v for v in chain(*[factor.inputs for factor in after], form.outputs) if v in options]
        for dealt in _deals([list(options[v].values()) for v in reads]):
            take = iter(dealt).__next__
            rewired = [Factor(box, tuple([take() if v in options else v for v in vs]), out) for box, vs, out in after]
            outputs = tuple([take() if v in options else v for v in form.outputs])
            yield Context(form.arity, before, inputs, results, rewired, outputs, width + len(results))


def _deals(choices: Sequence[Sequence[int]]) -> Iterator[Sequence[int]]:
    """Ways to choose one of each. If there are too many, those in which at most one choice differs come first."""
    open_ = [i for i, options in enumerate(choices) if len(options) > 1]
    if 2 ** min(len(open_), 20) > _CHOICES:
        for usual, odd in ((0, -1), (-1, 0)):
            for exception in [-1, *open_[:_CHOICES]]:
                yield [options[odd if i == exception else usual] for i, options in enumerate(choices)]
    yield from islice(product(*choices), _CHOICES)


def _offered(host: Host, removed: set[int]) -> tuple[Form, list[tuple[int, Type]]]:
    """The form with an unread draw of each state, and its variables that do not depend on the removed factors."""
    factors, fresh = list(host.form.factors), host.form.width
    for state in host.states:
        factors.append(Factor(state, (), tuple(range(fresh, fresh := fresh + len(state.op.cod)))))
    form = host.form._replace(factors=tuple(factors))
    later: set[int] = set()
    for i, factor in enumerate(factors):
        if i in removed or not later.isdisjoint(factor.inputs):
            later.update(factor.outputs)
    return form, [(v, type) for v, type in enumerate(form.types(host.dom)) if v not in later]
