"""Comparing Giry with the enumerator. A trial gives a word for what happened, or raises `Disagreement`."""

import itertools
import math

from finite_claims import Claims
from finite_values import CHANCE
from trees import IllTyped, Node, NoMass, Undefined, image, normalised, points, renamed, reordered

import giry
from giry.core.errors import GiryError


class Disagreement(AssertionError):
    pass


def expect(holds, complaint, text):
    if not holds:
        raise Disagreement(f"{complaint}\n{text}")


def versions(declarations, item, rng):
    """The program as it was made, and at times again: rewritten by the axioms, reordered and renamed."""
    yield "\n".join(node.spelled() for node in [*declarations, item])
    if rng.random() < 0.3:
        yield renamed("\n".join([*reordered([node.spelled(rng) for node in declarations], rng), item.spelled(rng)]))


def _close(got, wanted, slack):
    return math.isclose(got, wanted, rel_tol=1e-9, abs_tol=1e-12 + slack)


def _shown(value):
    return "(" + ", ".join(map(_shown, value)) + ")" if isinstance(value, tuple) else str(value).strip('"')


def _compare(result, weights, cod, text):
    total, slack = sum(weights.values()), result.error_estimate
    if not cod:
        return expect(_close(result.value, total, slack), f"the value is {total}, not {result.value}", text)
    expect(_close(result.log_mass, math.log(total), slack), f"the mass is {total}, not e^{result.log_mass}", text)
    for i, type in enumerate(cod):
        marginal, got = image(lambda y, i=i: y[i], normalised(weights)), result.marginal(i)
        table = {key.replace("[", "(").replace("]", ")"): p for key, p in got.probabilities.items()}
        same = all(_close(table.get(_shown(y), math.nan), marginal.get(y, 0), slack) for y in type.values)
        expect(same, f"wire {i} is {marginal}, not {got} ({result.method})", text)
        if type.numeric:
            mean = sum(y * p for y, p in marginal.items())
            variance = sum((y - mean) ** 2 * p for y, p in marginal.items())
            expect(_close(got.mean, mean, slack) and _close(got.sd**2, variance, slack), f"moments {got}", text)
    return None


def evaluation(rng):
    maker, weighted = Claims(rng, params=False), rng.random() < 0.5
    cod = maker.some_types(0, 1, 1, 2) if weighted else maker.some_types(1, 1, 2)
    state = maker.make((), cod, rng.choice([1, 2, 2, 3]), weighted)
    try:
        weights = state(maker.environments()[0], ())
    except Undefined:
        weights = None
    for text in versions(maker.declarations, Node("eval it: $0", None, state), rng):
        try:
            result = giry.parse(text).eval("it")
        except GiryError as error:
            expect(not weights, f"refused: {error}", text)
            return "undefined" if weights is None else "no mass"
        if weights is None:
            expect(weighted, f"undefined, but it gives {result}", text)
            return "masked"
        if weights or not cod:
            _compare(result, weights, cod, text)
    return "agreed"


def printed(rng):
    """The table that is printed for a channel is source for the same channel."""
    maker = Claims(rng)
    dom, cod = maker.some_types(0, 1, 1, 2), maker.some_types(1, 1, 2)
    channel = maker.make(dom, cod, 2)
    text = "\n".join([*(node.spelled() for node in maker.declarations), f"diagram it = {channel.spelled()}"])
    if not maker.is_total(channel, dom):
        return "undefined"
    try:
        answer = giry.parse(text).eval("it").text
        inputs = ", ".join(f"x{i if len(dom) > 1 else ''}: {type.text}" for i, type in enumerate(dom, 1))
        text += "\n" + (answer if answer.startswith("diagram ") else f"diagram result({inputs}) = {answer}")
        (report,) = giry.parse(f"{text}\ncheck same: result = it").check()
    except GiryError as error:
        expect(
            "cannot be evaluated" in error.message and any(len(x) > 1 for x in maker.params.values()),
            f"refused: {error}",
            text,
        )
        return "declined"
    expect(report.verdict != "refuted", f"{report}", text)
    return str(report.verdict)


def _truth(claim, environments, dom):
    """Whether it holds at each value of the params and inputs, or why that is not a plain question there."""
    for env, x in itertools.product(environments, points(dom)):
        try:
            yield claim(env, x)
        except Undefined as problem:
            yield type(problem)


def _judge(maker, declarations, is_whole):
    """`is_whole` says that the enumerator sees every case that the claim speaks of."""
    rng, (claim, dom) = maker.rng, maker.claim()
    truths, negated = set(_truth(claim, maker.environments(), dom)), rng.random() < 0.1
    is_whole = is_whole and CHANCE not in maker.globals.values()
    yes, no = ("refuted", "proved") if negated else ("proved", "refuted")
    verdicts = set()
    for text in versions(declarations(), Node(f"check it: {'not ' * negated}$0", None, claim), rng):
        try:
            (report,) = giry.parse(text).check("it", timeout=3)
        except GiryError as error:
            expect(not truths <= {True, False}, f"refused: {error}", text)
            return "undefined"
        verdicts.add(verdict := str(report.verdict))
        if report.witness and report.witness.source:
            (again,) = giry.parse(report.witness.source).check("it")
            expect(again.verdict == verdict, f"{report}\nbut that model gives {again}", text)
        expect(verdict != yes or not truths & {False, IllTyped}, f"{report}\nbut it is {truths}", text)
        expect(verdict != no or not truths <= {True, NoMass} or not is_whole, f"{report}\nbut it holds", text)
        is_decidable = is_whole and truths <= {True, False} and "conjugate" not in text
        expect(verdict in (yes, no) or not is_decidable, f"undecided: {report}", text)
        expect(
            not {yes, no} <= verdicts or truths & {NoMass, Undefined},
            "the verdict changes when this is rewritten",
            text,
        )
    return verdict


def claim(rng):
    maker = Claims(rng)
    return _judge(maker, lambda: maker.declarations, is_whole=True)


def abstract_claim(rng):
    """The tables are hidden from Giry, so what it proves must hold for them among others."""
    maker = Claims(rng)

    def declarations():
        return [
            Node(maker.abstractions[i], None) if i in maker.abstractions else x
            for i, x in enumerate(maker.declarations)
        ]

    return _judge(maker, declarations, is_whole=False)
