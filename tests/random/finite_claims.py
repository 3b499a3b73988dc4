"""Random claims about finite diagrams. Each rule gives a claim and its input types.

A claim means a function of the params and inputs, which says whether it holds there.
"""

import operator
from contextlib import suppress
from fractions import Fraction

import wiring
from finite_diagrams import Diagrams
from trees import IllTyped, Node, NoMass, Undefined, bind, conditioned, image, literal, normalised, points, product
from wiring import ONE


def _joint(w, f, env):
    return bind(w, lambda x: product([{x: ONE}, f(env, x)]))


def _rows(f, dom, env):
    """One row with no mass hides what the others would show, so it settles nothing."""
    try:
        return {x: f(env, x) for x in points(dom)}
    except NoMass:
        raise Undefined from None


def _both(f, g, env, x):
    """A case does not count if either side meets a mass of 0, even if the other is undefined there."""
    try:
        left = f(env, x)
    except Undefined:
        with suppress(IllTyped):
            g(env, x)
        raise
    return left, g(env, x)


def _proportional(left, right):
    return not left or not right or normalised(left) == normalised(right)


class Claims(Diagrams):
    def claim(self):
        rules = [self.equal] * 5 + [self.almost_surely, self.within, self.deterministic, self.inversion]
        return self.rng.choice([*rules, self.conjugate, self.sufficient, self.independent])()

    def rival(self, f, dom, cod):
        """A diagram that is likely to be equal to f, or nearly."""
        rng = self.rng
        if rng.random() < 0.4:
            return Node(f.spelled(rng), f.meaning)
        try:
            rows = _rows(f, dom, self.environments()[0])
        except Undefined:
            return self.make(dom, cod, 1)
        if not cod or any(sum(row.values()) != 1 for row in rows.values()):
            return self.make(dom, cod, 1)
        if rng.random() < 0.4:
            x, y, slip = rng.choice(points(dom)), rng.choice(points(cod)), Fraction(1, rng.choice([3, 100, 10**30]))
            rows[x] = normalised({**rows[x], y: rows[x].get(y, 0) + slip})
        return self.tabulated(rows, dom, cod)

    def sides(self, dom):
        weighted = self.rng.random() < 0.3
        cod = self.some_types(0, 1, 1, 2) if weighted else self.some_types(1, 1, 2)
        f = self.make(dom, cod, 2, weighted)
        return f, self.rival(f, dom, cod)

    def equal(self):
        f, g = self.sides(dom := self.some_types(0, 1, 1, 2))
        return Node(["$0 = $1", "$1 = $0"], lambda env, x: operator.eq(*_both(f, g, env, x)), f, g), dom

    def almost_surely(self):
        (f, g), w = self.sides(dom := self.some_types(1)), self.make((), dom, 1)
        forms = ["$0 = $1 almost surely $2", "$2 ; <id, $0> = $2 ; <id, $1>"]
        return Node(forms, lambda env, x: _joint(w(env, x), f, env) == _joint(w(env, x), g, env), f, g, w), ()

    def within(self):
        (f, g), bound = self.sides(dom := self.some_types(0, 1)), Fraction(1, self.rng.choice([2, 4, 1000]))

        def holds(env, x):
            a, b = _both(f, g, env, x)
            return all(abs(a.get(y, 0) - b.get(y, 0)) <= bound for y in {*a, *b})

        return Node(f"$0 = $1 within {literal(bound)}", holds, f, g), dom

    def deterministic(self):
        f = self.make(dom := self.some_types(0, 1, 2), self.some_types(1, 2), 2, self.rng.random() < 0.2)

        def holds(env, x):
            return image(lambda y: y + y, row := f(env, x)) == product([row, row])

        return Node("deterministic($0)", holds, f), dom

    def inversion(self):
        hidden, seen = self.some_types(1, 1, 2), self.some_types(1)
        w, c = self.make((), hidden, 1), self.make(hidden, seen, 1)
        g = self.rival(wiring.dagger(c, w, 0, hidden, seen), seen, hidden)

        def holds(env, x):
            predicted = bind(w(env, ()), lambda x: c(env, x))
            return _joint(w(env, ()), c, env) == bind(predicted, lambda y: product([g(env, y), {y: ONE}]))

        return Node("inversion($0, $1, $2)", holds, g, c, w), ()

    def conjugate(self):
        index, hidden, seen = (self.some_types(1) for _ in range(3))
        c, d = self.make(index, hidden, 0), self.make(hidden, seen, 1)
        name, h = self.function(index + seen, index, 1) if self.rng.random() < 0.5 else (None, None)

        def holds(env, x):
            priors, fits = _rows(c, index, env), []
            for p, prior in priors.items():
                joint = image(lambda point: point[::-1], _joint(prior, d, env))
                for y in {point[:1] for point in joint}:
                    fits.append(conditioned(joint, y) in ([priors[h(env, p + y)]] if h else priors.values()))
            return all(fits)

        return Node(f"conjugate($0, $1, {name})" if h else "conjugate($0, $1)", holds, c, d), ()

    def sufficient(self):
        hidden, seen = self.some_types(1), self.some_types(1, 2)
        d, (name, t) = self.make(hidden, seen, 1), self.function(seen, self.some_types(1), 1)

        def holds(env, x):
            rows = _rows(d, hidden, env)
            columns = {y: {x: row[y] for x, row in rows.items() if y in row} for y in points(seen)}
            statistic = {y: t(env, y) for y, column in columns.items() if column}
            alike = [(a, b) for a in statistic for b in statistic if statistic[a] == statistic[b]]
            return all(_proportional(columns[a], columns[b]) for a, b in alike)

        return Node(f"sufficient({name}, $0)", holds, d), ()

    def independent(self):
        dom, cod = self.some_types(0, 0, 1), self.some_types(3)
        w, (a, b, z) = self.make(dom, cod, 2, self.rng.random() < 0.2), self.rng.sample(range(3), 3)
        is_given = self.rng.random() < 0.5

        def factors(joint):
            return joint == product([image(lambda y: y[:1], joint), image(lambda y: y[1:], joint)])

        def holds(env, x):
            joint = image(lambda y: (is_given and y[z], y[a], y[b]), normalised(w(env, x)))
            return all(factors(conditioned(joint, y[:1])) for y in joint)

        given = f", given=[{z}]" * is_given
        return Node([f"independent($0, {a}, {b}{given})", f"independent($0, [{b}], {a}{given})"], holds, w), dom
