"""Bayesian networks in Python."""

from __future__ import annotations

import gzip
import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from giry.core.errors import Declined, GiryError, ZeroMass, nearest
from giry.formats.bif import read_bif
from giry.formats.text import write_atomically
from giry.semantics.contraction.floats import normalised
from giry.semantics.contraction.plan import NoRoom
from giry.semantics.finite.networks import BayesNet, Setting

if TYPE_CHECKING:
    from giry.api.diagrams import Diagram

Assignment = Mapping[str, Any] | None
_MOST_JOINT_STATES = 5_000_000
_MOST_NAMED = 40


class Posterior(dict[Any, Any]):
    """A result, with the natural logarithm of the probability of what was given."""

    log_evidence: float


class Network:
    """A Bayesian network. It keeps the plan and messages of each query, so asking again with other states is quick.

    `given` conditions on states, and `do` replaces variables' tables by fixed states.
    """

    def __init__(self, net: BayesNet, name: str, origin: Callable[[], Diagram]) -> None:
        self.net, self.name, self._origin = net, name, origin
        self._positions = {variable.name: i for i, variable in enumerate(net.variables)}

    @property
    def variables(self) -> list[str]:
        return list(self._positions)

    def states(self, variable: str) -> list[str]:
        return list(self.net.variables[self._position(variable)].states)

    def parents(self, variable: str) -> list[str]:
        return [self.net.variables[i].name for i in self.net.variables[self._position(variable)].parents]

    @cached_property
    def diagram(self) -> Diagram:
        """The state with a named output for each variable, as `import` gives it."""
        return self._origin()

    def query(self, variables: str | Iterable[str], given: Assignment = None, do: Assignment = None) -> Posterior:
        """The probability of each state of a variable, or of each tuple of states of a list of them."""
        seen, done = self._settings(given, do)
        targets = [self._position(name) for name in ([variables] if isinstance(variables, str) else variables)]
        states = [self.net.variables[target].states for target in targets]
        free = tuple([target for target in dict.fromkeys(targets) if target not in seen and target not in done])
        if (count := math.prod(map(len, states))) > _MOST_JOINT_STATES:
            raise GiryError(str(NoRoom(count, _MOST_JOINT_STATES)))
        try:
            weights, log_evidence = normalised(self.net.joint(free, seen, done))
        except Declined as reason:
            raise GiryError(str(reason)) from None
        if len(free) < len(targets):
            weights = self._spread(weights, free, targets, seen | done)
        keys = states[0] if isinstance(variables, str) else itertools.product(*states)
        return self._posterior(zip(keys, weights), log_evidence, seen, done)

    def marginals(
        self, given: Assignment = None, do: Assignment = None, variables: Iterable[str] | None = None
    ) -> Posterior:
        """The posterior of each of these variables, or of all, by name."""
        seen, done = self._settings(given, do)
        targets = range(len(self._positions)) if variables is None else [self._position(name) for name in variables]
        known = seen | done
        free = tuple([target for target in dict.fromkeys(targets) if target not in known])
        try:
            total, *tables = self.net.marginals(free, seen, done)
        except Declined as reason:
            raise GiryError(str(reason)) from None
        result = self._posterior((), normalised(total)[1], seen, done)
        found = dict(zip(free, tables))
        for target in targets:
            name, states, _ = self.net.variables[target]
            weights = normalised(found[target])[0] if target in found else self._spread([1.0], (), [target], known)
            result[name] = own = Posterior(zip(states, weights))
            own.log_evidence = result.log_evidence
        return result

    def log_evidence(self, given: Assignment, do: Assignment = None) -> float:
        return self.query((), given, do).log_evidence

    def conditional(
        self, variable: str, on: str | Sequence[str], given: Assignment = None, do: Assignment = None
    ) -> dict[Any, dict[str, float]]:
        """The posterior of a variable for each state, or tuple of states, of others. Impossible ones are left out."""
        rows: dict[Any, dict[str, float]] = {}
        for key, weight in self.query([*([on] if isinstance(on, str) else on), variable], given, do).items():
            rows.setdefault(key[0] if isinstance(on, str) else key[:-1], {})[key[-1]] = weight
        totals = {key: sum(row.values()) for key, row in rows.items()}
        return {key: {state: w / totals[key] for state, w in row.items()} for key, row in rows.items() if totals[key]}

    def independent(self, *groups: str | Sequence[str], given: str | Sequence[str] = ()) -> bool:
        """Whether variables, or lists of them, are exactly independent given others."""
        from giry.check.checker import Checker
        from giry.check.verdicts import Verdict
        from giry.core.claims import Independent
        from giry.core.limits import DEFAULT_SECONDS, time_budget
        from giry.formats.networks import diagram_of

        known, *parts = (tuple(map(self._position, [x] if isinstance(x, str) else x)) for x in (given, *groups))
        if len(parts) < 2:
            raise GiryError("`independent` needs at least two variables or lists of them.")
        with time_budget(DEFAULT_SECONDS):
            outcome = Checker([]).decide_claim(
                Independent(w=diagram_of(self.net), groups=tuple(parts), given=known), []
            )
        if outcome.verdict not in (Verdict.PROVED, Verdict.REFUTED):
            raise GiryError(f"This independence could not be decided. {outcome.detail}")
        return outcome.verdict == Verdict.PROVED

    def to_bif(self) -> str:
        from giry.formats.exports import bif_text

        return bif_text(self.net, self.name)

    def to_source(self) -> str:
        from giry.formats.exports import giry_text

        return giry_text(self.net, self.name)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.bif`, `.bif.gz` or `.giry` file."""
        name = Path(path).name.lower()
        if not name.endswith((".bif", ".bif.gz", ".giry")):
            raise GiryError(f"A network is written as `.bif`, `.bif.gz` or `.giry`, and `{path}` is none of these.")
        data = (self.to_source() if name.endswith(".giry") else self.to_bif()).encode()
        write_atomically(Path(path), gzip.compress(data, mtime=0) if name.endswith(".gz") else data)

    def __repr__(self) -> str:
        return f"<Network {self.name}: {len(self._positions)} variables>"

    def _position(self, name: str) -> int:
        if (position := self._positions.get(name)) is None:
            raise GiryError(f"There is no variable named `{name}`.{nearest(str(name), self._positions)}")
        return position

    def _setting(self, assignment: Assignment) -> dict[int, int]:
        setting = {}
        for name, state in assignment.items() if assignment else ():
            states = self.net.variables[position := self._position(name)].states
            if (text := str(state)) not in states:
                advice = nearest(text, states) or f" Its states are {', '.join(states[:_MOST_NAMED])}."
                raise GiryError(f"`{name}` has no state `{text}`.{advice}")
            setting[position] = states.index(text)
        return setting

    def _settings(self, given: Assignment, do: Assignment) -> tuple[dict[int, int], dict[int, int]]:
        seen, done = self._setting(given), self._setting(do)
        for variable, state in done.items():
            if (other := seen.pop(variable, state)) != state:
                both = self._named({variable: other}), self._named({variable: state})
                raise ZeroMass("The evidence {} has probability 0 after setting {}.".format(*both))
        return seen, done

    def _spread(self, weights: list[float], free: Sequence[int], targets: Sequence[int], known: Setting) -> list[float]:
        """The weights over all of the targets, some of which are known or repeated."""
        sizes, spread = self.net.sizes, {}
        for states, weight in zip(itertools.product(*(range(sizes[v]) for v in free)), weights):
            chosen = {**known, **dict(zip(free, states))} if free else known
            spread[tuple([chosen[target] for target in targets])] = weight
        return [spread.get(key, 0.0) for key in itertools.product(*(range(sizes[target]) for target in targets))]

    def _posterior(
        self, items: Iterable[tuple[Any, Any]], log_evidence: float, seen: Setting, done: Setting
    ) -> Posterior:
        if log_evidence == -math.inf:
            after = f" after setting {self._named(done)}" if done else ""
            raise ZeroMass(f"The evidence {self._named(self._conflict(seen, done))} has probability 0{after}.")
        posterior = Posterior(items)
        posterior.log_evidence = min(log_evidence, 0.0) if seen else 0.0
        return posterior

    def _conflict(self, seen: Setting, done: Setting) -> Setting:
        """A small part of some impossible evidence that is still impossible."""
        items, step, tries = list(seen.items()), len(seen), 0
        while step > 1 and tries < _MOST_NAMED:
            step = (step + 1) // 2
            for start in reversed(range(0, len(items), step)):
                rest, tries = items[:start] + items[start + step :], tries + 1
                with suppress(Declined):
                    if normalised(self.net.joint((), dict(rest), done))[1] == -math.inf:
                        items = rest
        return dict(items)

    def _named(self, setting: Setting) -> str:
        variables = self.net.variables
        texts = [f"`{variables[i].name}={variables[i].states[state]}`" for i, state in setting.items()]
        return " and ".join(texts[:_MOST_NAMED]) + (" and more" if len(texts) > _MOST_NAMED else "")


def load_network(path: str | os.PathLike[str], expression: str | None = None) -> Network:
    """Read a BIF file, plain or gzipped; or a finite state in a `.giry` file, by default the last that it declares."""
    file = Path(path)
    if file.suffix != ".giry":
        if expression is not None:
            raise GiryError(f"`{file}` holds one network, so there is no `{expression}` to choose in it.")
        return Network(read_bif(file), file.name.partition(".")[0], partial(_imported, file.resolve()))
    from giry.api.model import load
    from giry.core.diagram import Diagram
    from giry.semantics.finite.extraction import network_of

    model = load(file)
    states = [name for name, x in model.module.names.items() if isinstance(x, Diagram) and x.cod and not x.dom]
    if expression is None and not states:
        raise GiryError(f"`{file}` declares no state to read as a network.")
    expression = states[-1] if expression is None else expression
    state = model.diagram(expression)
    return Network(network_of(state), expression if expression.isidentifier() else file.stem, lambda: state)


def _imported(file: Path) -> Diagram:
    from giry.api.model import parse

    return parse(f'import "{file}" as network').diagram("network")
