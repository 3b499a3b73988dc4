"""Random finite diagrams of a given type."""

import math
from fractions import Fraction
from typing import NamedTuple

import wiring
from finite_blocks import Blocks
from finite_values import BIT, THREE, Values, applied, constant
from trees import Node, Undefined, holes, literal, measure, normalised, points, product, wires
from wiring import ONE


class Want(NamedTuple):
    """What to make. Unless it is `weighted`, its total is 1 wherever it is defined."""

    dom: tuple
    cod: tuple
    scope: dict
    depth: int
    weighted: bool = False

    def part(self, dom, cod, **changes):
        return self._replace(dom=tuple(dom), cod=tuple(cod), depth=self.depth - 1, **changes)


def _binomial(n, p):
    return measure(((k,), math.comb(int(n), k) * p**k * (1 - p) ** int(n - k)) for k in range(int(n) + 1))


# For each type, the families that give it, as functions of a chance and a number from 0 to 2.
_FAMILIES = {
    "Bit": {"Flip($0)": lambda p, n: _binomial(1, p), "Bernoulli(p=1 - $0)": lambda p, n: _binomial(1, 1 - p)},
    "0..2": {
        "Binomial(2, $0)": lambda p, n: _binomial(2, p),
        "Categorical([$0 / 3, 1 - $0, 2 * $0 / 3])": lambda p, n: measure(
            zip(points([THREE]), [ONE * p / 3, 1 - p, ONE * 2 * p / 3])
        ),
        "BetaBinomial(2, 1 + $0, 1)": lambda p, n: normalised(
            {(0,): ONE * 2, (1,): 2 + 2 * p, (2,): (1 + p) * (2 + p)}
        ),
        "Hypergeometric(4, $1, 2)": lambda p, n: normalised(
            measure(((k,), math.comb(int(n), k) * math.comb(4 - int(n), 2 - k)) for k in range(3))
        ),
    },
    "T8": {"Multinomial(2, [$0, 1 - $0])": lambda p, n: {((k, 2 - k),): q for (k,), q in _binomial(2, p).items()}},
}


class Diagrams(Blocks, Values):
    """Each rule gives a diagram whose inputs contain those wanted and whose outputs lie in them, or else None."""

    def __init__(self, rng, params=True):
        super().__init__(rng, params)
        self.known = []  # the types and meanings of the declared channels
        self.abstractions = {}  # for the place of a declaration, one that gives only the type

    def make(self, dom, cod, depth, weighted=False):
        return wiring.typed(self.diagram(Want(tuple(dom), tuple(cod), self.globals, depth, weighted)), dom, cod)

    def diagram(self, want):
        leaves = [self.structure, self.reuse, self.ket, self.family, self.family, self.table, self.fun, self.predicate]
        inner = [self.sequence, self.sequence, self.parallel, self.fork, self.mixture, self.switch, self.named]
        inner += [self.fed, self.update, self.normalize, self.inverted, self.repeated, self.block, self.outputs]
        while True:
            if found := self.rng.choice(inner if want.depth > 0 and self.rng.random() < 0.8 else leaves)(want):
                return found

    def split(self, types):
        cut = self.rng.randint(0, len(types))
        return types[:cut], types[cut:]

    def structure(self, want):
        dom, cod = want.dom, want.cod
        options = [(f"id[{wires(dom)}]", lambda x: x), (f"copy[{wires(dom)}]", lambda x: x + x)]
        options += [(f"discard[{wires(dom)}]", lambda x: ())] * (not want.weighted)
        options += [(f"swap[{wires(dom[:1])}, {wires(dom[1:])}]", lambda x: x[1:] + x[:1])]
        for text, move in options:
            if len(move(dom)) == len(cod) and all(
                a == b or (a.numeric and a.within(b)) for a, b in zip(move(dom), cod)
            ):
                return Node(text, lambda env, x, move=move: {move(x): ONE})
        return None

    def reuse(self, want):
        found = [node for dom, cod, node in self.known if (dom, cod) == want[:2]]
        return self.rng.choice(found) if found else None

    def ket(self, want):
        if want.cod and not want.dom and not any(type.tight for type in want.cod):
            return wiring.ket([self.value(type, want.scope, 2) for type in want.cod])
        return None

    def family(self, want):
        if want.dom or len(want.cod) != 1:
            return None
        (type,) = want.cod
        if type.text not in _FAMILIES or self.rng.random() < 0.1:
            return Node(f"uniform[{type.text}]", lambda env, x: normalised(dict.fromkeys(points([type]), ONE)))
        form, law = self.rng.choice(list(_FAMILIES[type.text].items()))
        p = self.chance(want.scope, 2) if "$0" in form else constant(0)
        n = self.value(THREE, want.scope, 1) if "$1" in form else constant(0)
        return Node(form, lambda env, x: law(ONE * p(env), n(env)), p, n)

    def table(self, want):
        """A channel or predicate whose entries are written out, with many zeros."""
        rng, outputs = self.rng, points(want.cod)
        if not (want.cod or (want.weighted and want.dom)) or len(points(want.dom)) > 16:
            return None
        rows = {}
        for x in points(want.dom):
            row = {y: Fraction(rng.randint(1, 4), 4) for y in rng.sample(outputs, min(len(outputs), rng.randint(1, 4)))}
            rows[x] = normalised(row) if want.cod else row
        return self.tabulated(rows, want.dom, want.cod)

    def tabulated(self, rows, dom, cod):
        (names, written, _), name = self.arguments(dom), self.name("f")
        node = Node(name, lambda env, x: rows[x])
        head = f"box {name}({written}) -> {wires(cod)}" if cod else f"pred {name}({written})"
        abstract = f"box {name} : {wires(dom)} -> {wires(cod)}" if cod else f"pred {name} : {wires(dom)}"
        self.abstractions[len(self.declarations)] = abstract
        self.declare(f"{head} = {wiring.table_text(rows, names)}")
        self.known += [(dom, cod, node)] * bool(cod)
        return node

    def fun(self, want):
        if not want.dom or not want.cod:
            return None
        name, function = self.function(want.dom, want.cod, 2)
        return Node(name, lambda env, x: {function(env, x): ONE})

    def predicate(self, want):
        if want.cod or not want.weighted:
            return None
        if want.dom and self.rng.random() < 0.5:
            seen = [self.value(type, want.scope, 1) for type in want.dom]
            test = Node(
                f"is({holes(len(seen))})", lambda env, x: measure([((), x == tuple(v(env) for v in seen))]), *seen
            )
            return wiring.typed(test, want.dom, ())
        (names, written, scope), name = self.arguments(want.dom), self.name("r")
        body = self.chance(scope, 2)
        self.declare(f"pred {name}({written}) = $0", body)
        if self.rng.random() < 0.3:
            return Node(f"(1 - {name})", lambda env, x: measure([((), 1 - body({**env, **dict(zip(names, x))}))]))
        return Node(name, lambda env, x: measure([((), body({**env, **dict(zip(names, x))}))]))

    def sequence(self, want):
        middle = self.rng.choice([self.some_types(0, 1, 1, 2), want.dom, want.cod])
        f, g = self.diagram(want.part(want.dom, middle)), self.diagram(want.part(middle, want.cod))
        node = wiring.sequence(f, g)
        node.forms += [] if want.cod else ["($0 << $1)", "($0 |= $1)"]
        self.rng.shuffle(node.forms)
        return node

    def parallel(self, want):
        doms, cods = self.split(want.dom), self.split(want.cod)
        return wiring.parallel(*(self.diagram(want.part(*types)) for types in zip(doms, cods)), doms, cods)

    def fork(self, want):
        cods = self.split(want.cod)
        return wiring.fork(*(self.diagram(want.part(want.dom, cod)) for cod in cods), want.dom, cods)

    def mixture(self, want):
        p = self.chance(want.scope, 1)
        rest = self.chance(want.scope, 1) if want.weighted else applied("(1 - $0)", lambda x: 1 - x, p)
        return wiring.weighted_sum([p, rest], [self.diagram(want.part(*want[:2])) for _ in range(2)])

    def switch(self, want):
        return self.choice(want.scope, 1, lambda: self.diagram(want.part(*want[:2])))

    def is_total(self, node, dom):
        try:
            return all(sum(node(env, x).values()) == 1 for env in self.environments() for x in points(dom))
        except Undefined:
            return False

    def named(self, want):
        """A declared diagram, which is a box if it may be one. Its first inputs have names."""
        own, rest = self.split(want.dom)
        names, written, scope = self.arguments(own)
        body, name = self.diagram(want.part(rest, want.cod, scope=scope)), self.name("f")
        node = Node(name, lambda env, x: body({**env, **dict(zip(names, x))}, x[len(own) :]))
        forms = [f"diagram {name}({written}) = $0"]
        if want.cod and not (self.partial or want.weighted or (own and rest)) and self.is_total(node, want.dom):
            signature = f" : {wires(rest)}" if rest else f"({written})"
            forms = [f"box {name}{signature} -> {wires(want.cod)} = $0"]
            self.known.append((want.dom, want.cod, node))
        self.declare(forms, body)
        return node

    def fed(self, want):
        if len(want.dom) > 2:
            return None
        (before, after), (type,) = self.split(want.dom), self.some_types(1)
        f = self.diagram(want.part((*before, type, *after), want.cod))
        return wiring.fed(f, [*[None] * len(before), self.value(type, want.scope, 1), *[None] * len(after)])

    def update(self, want):
        if want.dom or not want.cod:
            return None
        prior, evidence = (self.diagram(want.part(*ends, weighted=True)) for ends in [((), want.cod), (want.cod, ())])
        return wiring.update(prior, evidence, want.cod)

    def normalize(self, want):
        return wiring.normalize(self.diagram(want.part(*want[:2], weighted=True))) if want.cod else None

    def inverted(self, want):
        own, seen = self.split(want.dom)
        if not seen or not want.cod or len(seen + want.cod) > 3:
            return None
        if self.rng.random() < 0.4:
            joint = self.diagram(want.part(own, seen + want.cod, weighted=True))
            return wiring.conditional(wiring.typed(joint, (), seen + want.cod), len(own), len(seen))
        c, w = self.diagram(want.part(want.cod, seen)), self.diagram(want.part(own, want.cod))
        return wiring.dagger(wiring.typed(c, (), seen), w, len(own), want.cod, seen)

    def repeated(self, want):
        dom, cod, count = want.dom, want.cod, self.rng.choice([0, 1, 2, 3, 4, 40 if want.depth < 2 else 2])
        if dom == cod:
            return wiring.repeat(wiring.typed(self.diagram(want.part(dom, cod)), dom, cod), count, dom)
        if len(cod) == 2 and cod[0] == cod[1]:
            f = self.diagram(want.part(dom, cod[:1]))
            return Node(["iid($0, 2)", "<$0, $0>"], lambda env, x: product([f(env, x)] * 2), f)
        if cod or not want.weighted:
            return None
        type = self.rng.choice([BIT, *self.types])
        f, data = (
            wiring.typed(self.diagram(want.part(dom, [type])), (), [type]),
            self.rng.choices(type.values, k=count + 1),
        )
        forms = [f"likelihood($0, {literal(tuple(data))})", f"({' & '.join(f'$0 << is({literal(y)})' for y in data)})"]
        return Node(forms, lambda env, x: measure([((), math.prod(f(env, x).get((y,), 0) for y in data))]), f)
