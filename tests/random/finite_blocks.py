"""Random blocks. A statement means a function from one environment to a measure on environments."""

from finite_values import NUMBER, THREE, variable
from trees import Node, bind, holes, image, literal, measure, normalised
from wiring import ONE


def _after(env, names, values):
    return tuple({**dict(env), **dict(zip(names, values))}.items())


def _flattened(statements):
    """The statements with their loops written out, each with the names that it binds."""
    return [step for statement in statements for step in statement(None)]


def _run(steps, env, settings):
    """`settings` replace the values that the last binding of each name gives."""
    last = {name: i for i, (names, _) in enumerate(steps) for name in names}
    weights = {tuple(env.items()): ONE}
    for i, (names, step) in enumerate(steps):
        forced = {name: value for name, value in settings.items() if last[name] == i}

        def advance(env, names=names, step=step, forced=forced):
            drawn = {(): ONE} if names and set(forced) == set(names) else step(dict(env))
            return image(lambda values: _after(_after(env, names, values), forced, forced.values()), drawn)

        weights = bind(weights, advance)
    return weights


def _statement(forms, names, step, *parts):
    return Node(forms, lambda _: [(names, step)], *parts)


class Blocks:
    def target(self, type, scope):
        """A new name for a value of this type, or one that is bound again."""
        old = [name for name, other in scope.items() if other == type and name[0] in "xv"]
        return self.rng.choice(old) if old and self.rng.random() < 0.5 else self.name("v")

    def draw(self, want, scope, types):
        state = self.diagram(want.part((), types, scope=dict(scope)))
        names = [self.target(types[0], scope), *(self.name("v") for _ in types[1:])]
        scope.update(zip(names, types))
        return _statement(f"{', '.join(names)} ~ $0", names, lambda env: state(env, ()), state)

    def statement(self, want, scope):
        rng = self.rng
        sort = rng.choice(["draw", "draw", "assign", "loop", *["observe", "weigh"] * want.weighted])
        if sort == "assign":
            type = rng.choice([NUMBER, *self.types])
            value = self.number(scope, 1) if type == NUMBER else self.value(type, scope, 2)
            scope[name := self.target(type, scope)] = type
            return _statement(f"{name} = $0", [name], lambda env: {(value(env),): ONE}, value)
        if sort == "observe":
            (type,) = self.some_types(1)
            seen, state = self.value(type, scope, 1), self.diagram(want.part((), [type], scope=dict(scope)))
            forms = [f"observe $0 ~ $1 ; id[{type.text}]", f"observe ($1 ; id[{type.text}] |= is($0))"]
            return _statement(forms, [], lambda env: measure([((), state(env, ()).get((seen(env),), 0))]), seen, state)
        if sort == "weigh":
            weight = self.chance(scope, 2) if rng.random() < 0.6 else self.condition(scope, 1)
            return _statement("observe $0", [], lambda env: measure([((), weight(env))]), weight)
        if sort == "loop" and want.depth > 0:
            return self.loop(want._replace(depth=min(1, want.depth - 1)), scope)
        return self.draw(want, scope, self.some_types(1, 1, 1, 2))

    def loop(self, want, scope):
        rng, types = self.rng, self.some_types(1, 1, 2)
        names, count = [self.name("i") for _ in types], rng.randint(1, 3)
        columns = [tuple(rng.choices(type.values, k=count)) for type in types]
        written = f"zip({', '.join(map(literal, columns))})" if len(types) > 1 else literal(columns[0])
        if types == (THREE,) and rng.random() < 0.5:
            columns, written = [range(count)], f"0..{count - 1}"
        scope.update(zip(names, types))
        body = [self.statement(want, scope) for _ in range(rng.randint(1, 3))]
        rows, inside = list(zip(*columns)), holes(len(body), "  ")
        unrolled = "  ".join(
            "  ".join(f"{x} = {literal(y)}" for x, y in zip(names, row)) + f"  {inside}" for row in rows
        )
        steps = [step for row in rows for step in [(names, lambda _, row=row: {row: ONE}), *_flattened(body)]]
        return Node([f"for {', '.join(names)} in {written} {{ {inside} }}", unrolled], lambda _: steps, *body)

    def declared_block(self, want):
        """Its name, the names of its outputs, and its meaning with some of those set by `do`."""
        names, written, scope = self.arguments(want.dom)
        body = [self.statement(want, scope) for _ in range(self.rng.randint(1, 4))]
        outputs = []
        for type in want.cod:
            while not (found := [x for x, t in scope.items() if t == type and x[0] == "v" and x not in outputs]):
                body.append(self.draw(want._replace(depth=0), scope, [type]))
            outputs.append(self.rng.choice(found))
        name, results = self.name("b"), [variable(output) for output in outputs]
        sort = f"diagram {name}({written})"
        self.declare(f"{sort} {{\n  {holes(len(body), chr(10) + '  ')}\n  return {', '.join(outputs)}\n}}", *body)

        def meaning(env, x, settings=()):
            ends = _run(_flattened(body), {**env, **dict(zip(names, x))}, dict(settings))
            return image(lambda end: tuple(result(dict(end)) for result in results), ends)

        return name, outputs, meaning

    def block(self, want):
        if any(type.tight for type in want.cod):
            return None
        name, _, meaning = self.declared_block(want)
        return Node(name, meaning)

    def outputs(self, want):
        """`marginal` of a block, or of `given` or `do` on it."""
        rng, (extra,) = self.rng, self.some_types(1)
        if not 0 < len(want.cod) < 3 or any(type.tight for type in (*want.cod, extra)):
            return None
        order = rng.sample(range(len(want.cod) + 1), len(want.cod) + 1)
        types = [(*want.cod, extra)[i] for i in order]
        name, outputs, block = self.declared_block(want._replace(cod=tuple(types)))
        kept, at = [order.index(i) for i in range(len(want.cod))], rng.randrange(len(types))
        value, sort = rng.choice(types[at].values), rng.choice(["given", "do", ""])

        def meaning(env, x):
            joint = block(env, x, {outputs[at]: value} if sort == "do" else {})
            joint = normalised({y: p for y, p in joint.items() if y[at] == value}) if sort == "given" else joint
            return image(lambda y: tuple(y[i] for i in kept), joint)

        inner = f"{sort}({name}, {outputs[at]}={literal(value)})" if sort else name
        return Node(
            [f"marginal({inner}, {', '.join(map(str, x))})" for x in ([outputs[i] for i in kept], kept)], meaning
        )
