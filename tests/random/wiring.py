"""The ways of combining diagrams: their spellings and their meanings."""

from fractions import Fraction

from trees import Node, bind, conditioned, holes, literal, measure, normalised, product, wires

ONE = Fraction(1)


def identity(types):
    text = f"id[{wires(types)}]"
    forms = [text, f"(copy[{wires(types)}] ; {text} * discard[{wires(types)}])", f"<discard[{wires(types)}], {text}>"]
    return Node(forms if types else text, lambda env, x: {x: ONE})


def sequence(f, g):
    return Node(["($0 ; $1)", "($1 ∘ $0)", "($1 ≫ $0)"], lambda env, x: bind(f(env, x), lambda y: g(env, y)), f, g)


def typed(f, dom, cod):
    """The diagram with exactly these types, where its own might be wider or narrower."""
    f = sequence(identity(dom), f) if dom else f
    return sequence(f, identity(cod)) if cod else f


def parallel(f, g, doms, cods):
    (a, b), (c, d), split = map(wires, doms), map(wires, cods), len(doms[0])
    forms = [
        "($0 * $1)",
        f"($0 ⊗ id[{b}] ; id[{c}] ⊗ $1)",
        f"(id[{a}] * $1 ; $0 * id[{d}])",
        f"(swap[{a}, {b}] ; $1 * $0 ; swap[{d}, {c}])",
    ]
    return Node(forms, lambda env, x: product([f(env, x[:split]), g(env, x[split:])]), f, g)


def fork(f, g, dom, cods):
    forms = ["<$0, $1>", f"(copy[{wires(dom)}] ; $0 * $1)", f"(⟨$1, $0⟩ ; swap[{wires(cods[1])}, {wires(cods[0])}])"]
    forms += [] if any(cods) else ["($0 & $1)", "($1 & $0)"]
    return Node(forms, lambda env, x: product([f(env, x), g(env, x)]), f, g)


def weighted_sum(weights, arms):
    def meaning(env, x):
        live = [(p, arm) for weight, arm in zip(weights, arms) if (p := weight(env))]
        return measure((y, p * q) for p, arm in live for y, q in arm(env, x).items())

    terms = [f"${i} * ${i + len(arms)}" for i in range(len(arms))]
    return Node([f"({' + '.join(terms)})", f"({' + '.join(terms[::-1])})"], meaning, *weights, *arms)


def normalize(f):
    forms = ["normalize($0)", "normalize(normalize($0))", "conditional($0, 0)", "normalize(3 * $0)"]
    return Node(forms, lambda env, x: normalised(f(env, x)), f)


def update(w, r, cod):
    def meaning(env, x):
        return normalised(bind(w(env, x), lambda y: product([{y: ONE}, r(env, y)])))

    return Node(["($0 | $1)", f"normalize($0 ; <id[{wires(cod)}], $1>)", "($0 | 2 * $1)"], meaning, w, r)


def conditional(f, inputs, observed):
    return Node(f"conditional($0, {observed})", lambda env, x: conditioned(f(env, x[:inputs]), x[inputs:]), f)


def dagger(c, w, inputs, hidden, seen):
    def meaning(env, x):
        return conditioned(bind(w(env, x[:inputs]), lambda y: product([c(env, y), {y: ONE}])), x[inputs:])

    forms = ["dagger($0, $1)", "(($0)†($1))", f"conditional($1 ; <$0, id[{wires(hidden)}]>, {len(seen)})"]
    return Node(forms, meaning, c, w)


def repeat(f, count, types):
    def meaning(env, x):
        weights = {x: ONE}
        for _ in range(count):
            weights = bind(weights, lambda y: f(env, y))
        return weights

    return Node([f"repeat($0, {count})", f"(id[{wires(types)}]{' ; $0' * count})"], meaning, f)


def fed(f, given):
    """`f(x, _, y)`, with None for each hole."""
    values = [value for value in given if value]
    slots = ", ".join(f"${values.index(value) + 1}" if value else "_" for value in given)

    def meaning(env, x):
        rest = iter(x)
        return f(env, tuple(value(env) if value else next(rest) for value in given))

    # A `fun` with all of its arguments is a value, so the diagram is kept one by a composite.
    return Node(f"(id[I] * $0)({slots})", meaning, f, *values)


def ket(values):
    forms = [f"|{holes(len(values))}>", "(" + " * ".join(f"|${i}⟩" for i in range(len(values))) + ")"]
    return Node(forms, lambda env, x: {tuple(value(env) for value in values): ONE}, *values)


def table_text(rows, names):
    """The body of a box that has these measures, one for each tuple of its arguments."""

    def kets(weights):
        terms = [literal(p) + (f"|{', '.join(map(literal, y))}>" if y else "") for y, p in weights.items()]
        return " + ".join(terms)

    if not names:
        return kets(rows[()])
    return f"case [{', '.join(names)}] {{ {', '.join(f'{literal(x)}: {kets(row)}' for x, row in rows.items())} }}"
