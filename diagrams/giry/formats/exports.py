"""A Bayesian network as text: BIF that other tools read, or Giry source."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

from giry.core.limits import tick
from giry.core.printing import RESERVED
from giry.semantics.finite.laws import exact_entries
from giry.semantics.finite.networks import BayesNet
from giry.semantics.finite.numbers import shown

_BIF_WORDS = {"network", "variable", "probability", "property", "type", "discrete", "table", "default"}
_SPELT = {"<=": "le", ">=": "ge", "<": "lt", ">": "gt", "=": "eq", "+": "plus", "/": "_over_"}
_TAKEN_IN_SOURCE = RESERVED | {"_", "id", "copy", "discard", "swap", "uniform"}


def _distinct(texts: Iterable[str], spell: Callable[[str], str], taken: Collection[str]) -> list[str]:
    """Spell each text so that no two agree. Those that need no change keep their spelling."""
    texts = list(texts)
    kept = {text for text in texts if spell(text) == text and text not in taken}
    used, spellings = {*kept, *taken}, []
    for text in texts:
        options = itertools.chain([spell(text)], (f"{spell(text)}_{i}" for i in itertools.count(1)))
        spellings.append(text if text in kept else next(option for option in options if option not in used))
        used.add(spellings[-1])
    return spellings


def _word(text: str) -> str:
    """Only ASCII letters, digits and underscores, with a letter first."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", text):
        return text
    text = re.sub(r"^-", "minus", re.sub(r"[<>]=?|[=+/]", lambda sign: _SPELT[sign[0]], text))
    text = re.sub(r"[α-ωΑ-Ω]", lambda greek: unicodedata.name(greek[0], "").rpartition(" ")[2].lower(), text)
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    word = re.sub(r"\W+", "_", letters).strip("_")
    return word if word[:1].isalpha() else "x" + word


def _name(text: str) -> str:
    return text if text.isidentifier() and not re.search("[¹²³⁰-⁹]", text) else _word(text)


def _state(text: str) -> str:
    return text if re.fullmatch(r"0|[1-9][0-9]{0,8}|[0-9]+_[A-Za-z0-9_]*", text) else _word(text)


def bif_text(net: BayesNet, title: str) -> str:
    """Names that pyAgrum or pgmpy would refuse are spelt out, as `lt5` for `<5`, with the originals in a comment."""
    names = _distinct((variable.name for variable in net.variables), _word, _BIF_WORDS)
    states = [_distinct(variable.states, _state, _BIF_WORDS) for variable in net.variables]
    lines = [f"network {_distinct([title], _word, _BIF_WORDS)[0]} {{", "}"]
    for name, own, variable in zip(names, states, net.variables):
        if (name, tuple(own)) != variable[:2]:
            lines.append(f"// originally {variable.name} with states {', '.join(variable.states)}")
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for i, (_, _, parents) in enumerate(net.variables):
        tick()
        given = " | " + ", ".join(names[parent] for parent in parents) if parents else ""
        lines.append(f"probability ( {names[i]}{given} ) {{")
        rows = net.written(i).transpose(*reversed(range(len(parents))), -1).reshape(-1, net.sizes[i]).tolist()
        for key, row in zip(itertools.product(*(states[parent] for parent in reversed(parents))), rows):
            lines.append(f"  {'(' + ', '.join(key[::-1]) + ')' if key else 'table'} {', '.join(map(repr, row))};")
        lines.append("}")
    return "\n".join([*lines, ""])


def giry_text(net: BayesNet, title: str) -> str:
    """A type and a box for each variable, and a block that wires them. States are quoted, so they hide no name."""
    wires = _distinct((variable.name for variable in net.variables), _name, _TAKEN_IN_SOURCE)
    (title,) = _distinct([title], _name, _TAKEN_IN_SOURCE)
    taken = {*_TAKEN_IN_SOURCE, *wires, title}
    types, boxes = (_distinct((wire + end for wire in wires), _name, taken) for end in ("_states", "_table"))
    states = [[f'"{state}"' for state in variable.states] for variable in net.variables]
    lines = [f"type {type} = {{{', '.join(own)}}}" for type, own in zip(types, states)]
    draws = []
    for i in net.order:
        parents = net.variables[i].parents
        entries = iter(exact_entries(net.written(i)))
        rows = [
            (key, " + ".join(f"{shown(w, in_full=True)}|{x}>" for x, w in zip(states[i], entries) if w))
            for key in itertools.product(*(states[parent] for parent in parents))
        ]
        read = ", ".join(wires[parent] for parent in parents)
        draws.append(f"  {wires[i]} ~ {boxes[i]}" + (f"({read})" if parents else ""))
        if not parents:
            lines += ["", f"state {boxes[i]} : {types[i]} = {rows[0][1]}"]
            continue
        left, right = "()" if len(parents) > 1 else ("", "")
        arguments = ", ".join(f"{wires[parent]}: {types[parent]}" for parent in parents)
        lines += ["", f"box {boxes[i]}({arguments}) -> {types[i]} = case {left}{read}{right} {{"]
        lines += [*(f"  {left}{', '.join(key)}{right}: {state}," for key, state in rows), "}"]
    return "\n".join([*lines, "", f"diagram {title}() {{", *draws, f"  return {', '.join(wires)}", "}", ""])
