"""Random types, declarations and values, all finite and rational."""

import itertools
import math
import operator
from fractions import Fraction

from trees import Node, Type, checked, holes, literal, points

BIT, THREE = Type("Bit", (0, 1)), Type("0..2", (0, 1, 2))
SIDE = Type("T1", ("red", "off"))
NUMBER = Type("Real", (Fraction(1, 7),))  # of a name that holds any number
CHANCE = Type("Prob", (Fraction(2, 7), 0, 1, Fraction(1, 2)))  # of a param, with the values at which it is tried
DEFINITIONS = {
    Type("T0", ("red", "green", "blue")): "{red, green, blue}",
    SIDE: "{red, off}",
    Type("T2", ('"<5"', '"5+"')): '{"<5", "5+"}',
    Type("T3", (2, 1)): "{2, 1}",
    Type("T4", (-1, 0, 1)): "-1..1",
    Type("T5", (0, Fraction(1, 2), 3)): "{0, 1/2, 3}",
    Type("T6", tuple(points([BIT, SIDE])), (BIT, SIDE)): "(Bit, {red, off})",
    Type("T7", tuple(points([BIT, BIT])), (BIT, BIT)): "Vector(2, Bit)",
    Type("T8", ((0, 2), (1, 1), (2, 0)), (THREE, THREE), True): "Counts(2, 2)",
    Type("T9", ((0, 1), (0, 2), (1, 2)), (THREE, THREE), True): "(lo: 0..2, hi: 0..2) where lo < hi",
}
_TOTAL = {
    "($0 + $1)": operator.add,
    "($0 - $1)": operator.sub,
    "($0 * $1)": operator.mul,
    "min($0, $1)": min,
    "max([$0, $1])": max,
    "(-$0 + abs($1))": lambda x, y: abs(y) - x,
    "floor($0 / 2 + $1)": lambda x, y: math.floor(Fraction(x) / 2 + y),
    "($0^2 - $1)": lambda x, y: x**2 - y,
    "dot([$0, 2], [$1, $0])": lambda x, y: x * y + 2 * x,
    "det([[$0, 1], [$1, 3]])": lambda x, y: 3 * x - y,
    "sum([[1, $0], [2, 0]] @ [$1, 2] - [1, 1])": lambda x, y: 3 * y + 2 * x - 2,
    "sqrt(($0 - $1)^2)": lambda x, y: abs(x - y),
}
_PARTIAL = {
    "($0 / $1)": lambda x, y: Fraction(x) / checked(y, y != 0),
    "($0 * $1^-1)": lambda x, y: Fraction(x) / checked(y, y != 0),
    "($0 + 0 * log($1))": lambda x, y: checked(x, y > 0),
    "($0 + sqrt($1)^2)": lambda x, y: checked(x + y, y >= 0),
    "($0 * factorial(min($1, 4)))": lambda x, y: x * math.factorial(checked(int(min(y, 4)), min(y, 4) in range(5))),
}
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "≥": operator.ge, "!=": operator.ne}


def constant(value):
    return Node(literal(value), lambda env: value)


def variable(name):
    return Node(name, lambda env: env[name])


def applied(form, function, *parts):
    return Node(form, lambda env: function(*(part(env) for part in parts)), *parts)


class Values:
    """A scope maps names to types. `globals` is the scope of a declaration, and `params` lists its params' values."""

    def __init__(self, rng, params=True):
        self.rng, self.serials, self.partial = rng, itertools.count(), rng.random() < 0.25
        self.types = [BIT, BIT, THREE, *rng.sample(list(DEFINITIONS), 2)]
        named = [type for type in DEFINITIONS if type in self.types or any(type in t.items for t in self.types)]
        self.declarations = [Node(f"type {type.text} = {DEFINITIONS[type]}", None) for type in named]
        self.globals, self.params = {}, {}
        for _ in range(rng.choice([0, 0, 1, 2])):
            name, type = self.name("k"), rng.choice([*self.types, CHANCE])
            is_param = params and rng.random() < 0.6
            self.globals[name], self.params[name] = type, type.values if is_param else [rng.choice(type.values)]
            self.declare(f"param {name} : {type.text}" if is_param else f"let {name} = {literal(self.params[name][0])}")

    def name(self, letter):
        return f"{letter}{next(self.serials)}"

    def declare(self, forms, *parts):
        self.declarations.append(Node(forms, None, *parts))

    def environments(self):
        return [dict(zip(self.params, row)) for row in itertools.product(*self.params.values())]

    def some_types(self, *counts):
        return tuple(self.rng.choice(self.types) for _ in range(self.rng.choice(counts)))

    def arguments(self, dom):
        """Names for these inputs, as they are declared, and the scope that they make."""
        names = [f"x{i}" for i in self.rng.sample(range(900, 906), len(dom))]
        return names, ", ".join(f"{x}: {t.text}" for x, t in zip(names, dom)), {**self.globals, **dict(zip(names, dom))}

    def atom(self, scope, accepts):
        """A name, or an entry of one, of a type that is accepted, with that type. None if there is none."""
        found = [(variable(name), type) for name, type in scope.items()]
        for whole, type in list(found):
            found += [(applied(f"$0[{i}]", operator.itemgetter(i), whole), t) for i, t in enumerate(type.items)]
        found = [(node, type) for node, type in found if accepts(type)]
        return self.rng.choice(found) if found else None

    def choice(self, scope, depth, branch):
        """An `if` or a `case` between values or between diagrams, which `branch` makes."""
        rng, found = self.rng, self.atom(scope, lambda type: type not in (NUMBER, CHANCE))
        if not found or rng.random() < 0.4:
            test, yes, no = self.value(BIT, scope, depth), branch(), branch()
            forms = ["(if $0 then $1 else $2)", "(if not $0 then $2 else $1)", "(case $0 { 0: $2, _: $1 })"]
            return Node(forms, lambda env, *x: (yes if test(env) else no)(env, *x), test, yes, no)
        subject, type = found
        keys = rng.sample(type.values, rng.randint(1, len(type.values)))
        patterns = [literal(key) for key in keys] + ["_"] * (len(keys) < len(type.values))
        arms = [branch() for _ in patterns]
        rows = ", ".join(f"{pattern}: ${i}" for i, pattern in enumerate(patterns, 1))

        def meaning(env, *x):
            return arms[keys.index(subject(env)) if subject(env) in keys else -1](env, *x)

        return Node(f"(case $0 {{ {rows} }})", meaning, subject, *arms)

    def value(self, type, scope, depth):
        """A value that is plainly of this type."""
        rng = self.rng
        sort = rng.choice(["choice", "call", "own", "own", "atom"]) if depth > 0 and not type.tight else "atom"
        if sort == "choice":
            return self.choice(scope, depth - 1, lambda: self.value(type, scope, depth - 1))
        if sort == "call":
            dom = self.some_types(1, 2)
            name, function = self.function(dom, (type,), depth - 1)
            given = [self.value(t, scope, depth - 1) for t in dom]
            form = f"{name}({holes(len(dom))})"
            return Node(form, lambda env: function(env, tuple(x(env) for x in given))[0], *given)
        if sort == "own" and type == BIT:
            return self.condition(scope, depth - 1)
        if sort == "own" and type == THREE:
            form = "min(2, floor(abs($0)))"
            return applied(form, lambda x: min(2, math.floor(abs(x))), self.number(scope, depth - 1))
        if sort == "own" and type.items:
            return applied("($0, $1)", lambda *x: x, *(self.value(t, scope, depth - 1) for t in type.items))
        if sort == "own":
            row = tuple(rng.choices(type.values, k=3))
            return applied(f"{literal(row)}[$0]", lambda i: row[int(i)], self.value(THREE, scope, depth - 1))
        found = self.atom(scope, lambda other: other.within(type) and other.tight >= type.tight)
        return found[0] if found and rng.random() < 0.85 else constant(rng.choice(type.values))

    def condition(self, scope, depth):
        rng = self.rng
        if rng.random() < 0.3:
            a, b = self.value(BIT, scope, depth), self.value(BIT, scope, depth)
            if rng.random() < 0.5:
                return Node(["($0 and $1)", "(if $0 then $1 else 0)"], lambda env: a(env) and b(env), a, b)
            return Node(["($0 or $1)", "(not (not $0 and not $1))"], lambda env: a(env) or b(env), a, b)
        if rng.random() < 0.5 and (found := self.atom(scope, lambda type: type not in (NUMBER, CHANCE))):
            other = self.value(found[1], scope, depth)
            return applied(["($0 == $1)", "(not $1 != $0)"], lambda x, y: int(x == y), found[0], other)
        sign, holds = rng.choice(list(_RELATIONS.items()))
        sides = self.number(scope, depth), self.number(scope, depth)
        return applied(f"($0 {sign} $1)", lambda x, y: int(holds(x, y)), *sides)

    def number(self, scope, depth):
        rng = self.rng
        if depth > 0 and rng.random() < 0.2:
            return self.value(rng.choice([type for type in self.types if type.numeric]), scope, depth)
        if depth > 0 and rng.random() < 0.8:
            form, function = rng.choice(list((_PARTIAL if self.partial and rng.random() < 0.4 else _TOTAL).items()))
            return applied(form, function, self.number(scope, depth - 1), self.number(scope, depth - 1))
        found = self.atom(scope, lambda type: type.numeric)
        return found[0] if found and rng.random() < 0.75 else constant(rng.choice([1, 2, 3, -1, Fraction(1, 2)]))

    def chance(self, scope, depth):
        """A number from 0 to 1."""
        rng = self.rng
        if (found := self.atom(scope, lambda type: type == CHANCE)) and rng.random() < 0.5:
            return found[0]
        if depth > 0 and rng.random() < 0.3:
            return self.choice(scope, depth - 1, lambda: self.chance(scope, depth - 1))
        if rng.random() < 0.4:
            return applied("(1 / (1 + $0^2))", lambda x: Fraction(1) / (1 + x**2), self.number(scope, depth - 1))
        return constant(Fraction(rng.choice([0, 1, 2, 3, 4, 5, 6, 8, 9, 12]), 12))

    def function(self, dom, cod, depth):
        """Declare a `fun`. Gives its name, and its tuple of results as a function of the environment and inputs."""
        names, written, scope = self.arguments(dom)
        loose = [self.partial and type.numeric and self.rng.random() < 0.15 for type in cod]
        results = [self.number(scope, 1) if x else self.value(t, scope, depth) for x, t in zip(loose, cod)]
        name, wires = self.name("h"), " * ".join(type.text for type in cod)
        self.declare(f"fun {name}({written}) -> {wires} = ({holes(len(cod))})", *results)

        def meaning(env, inputs):
            outputs = tuple(result({**env, **dict(zip(names, inputs))}) for result in results)
            return checked(outputs, all(y in type.values for y, type in zip(outputs, cod)))

        return name, meaning
