"""Bad input: where the error is put, and what it says."""

import random
import re
from pathlib import Path

import pytest

import giry
from giry.core.errors import Source
from giry.formats.library import Library

PRELUDE = "type X\ntype Y\ntype C = {red, green}\nbox f : X -> Y\nstate w : X\npred r : X\n"


def errors_of(text):
    with pytest.raises(giry.GiryError) as caught:
        giry.parse(text)
    return caught.value.each()


@pytest.mark.parametrize(
    ("source", "marked", "words"),
    [
        ("diagram d = w|r\ncheck c: d = d", "check", "w | r"),
        ("check c: f != f", "!=", "not A = B"),
        ("check c: f == f", "==", "one `=`"),
        ("check c: w >> f = w ; f", ">>", "f ; g"),
        ("diagram d = w >> f", ">>", "≫"),
        ("diagram d = f @ f", "f", "side by side"),
        ("diagram d = f ; del", "del", "discard"),
        ("diagram d = w ; f | r", "f", "(w ; c) | r"),
        ("check c: w * f = w ; f", "w * f = w ; f", "`;`"),
        ("let a = 2\nlet b = a²", "²", "x^2"),
        ("let a = 2 ** 3", "*", "x^2"),
        ('import "lib.giry', '"', "never closed"),
        ("let a = 3 $ 4", "$", "no meaning"),
        ("let a = (1 + 2", "", "`)`"),
        ("let a = 1 +\ncheck c: f = f", "check", "reserved"),
        ("bx g : X -> Y", "bx", "declaration"),
        ("box g : X -> Yy", "Yy", "`Y`"),
        ("box g(x: Real) -> Real = x + 1", "x + 1", "ket"),
        ("fun g(x: Real) -> Real = Normal(x, 1)", "Normal(x, 1)", "box"),
        ("fun g(x: Real) -> Real * Real = x", "x", "2 outputs"),
        ("state s : C = Flip(1/2)", "Flip(1/2)", "I -> Bit"),
        ("state s : X -> Y", "s", "state w : X"),
        ('pred p(c: C) = c == "gren"', 'c == "gren"', "`green`"),
        ("pred p(c: C) = c + 1", "c + 1", "number"),
        ("pred p(c: C) = case c { red: 1, red: 0 }", "red", "already"),
        (
            "pred p(a: C, b: Bit) = case (a, b) { (red, _): 1, (_, 0): 2 }",
            "case (a, b) { (red, _): 1, (_, 0): 2 }",
            "(green, 1)",
        ),
        ("eval e: Normal(0)", "Normal(0)", "Normal(mean, sd)"),
        ("eval e: Normal(0, variance=2)", "variance", "no parameter"),
        ("eval e: Normal(0, -1)", "-1", "Pos"),
        ("eval e: Uniform(1, 1)", "Uniform(1, 1)", "no distribution"),
        ("eval e: Categorical([0.5, 0.6])", "[0.5, 0.6]", "Simplex(2)"),
        ("eval e: MvNormal([0, 0], [[1, 2], [2, 1]])", "[[1, 2], [2, 1]]", "PosDef(2)"),
        ("diagram d = Dirichlet", "Dirichlet", "size"),
        ("let a = [[1, 2], [3, 4]] + [1, 2]", "[[1, 2], [3, 4]] + [1, 2]", "shape"),
        ("diagram d(x: Bit) = |x == 1>", "==", "brackets"),
        ("diagram d(x: Bit) = |if x then 1 else 2>", "x", "brackets"),
        ("let a = 1 / 0", "1 / 0", "divides by 0"),
        ("let a = [1, 2][2]", "[1, 2][2]", "0 to 1"),
        ("let a = [1, 2] + [1, 2, 3]", "[1, 2] + [1, 2, 3]", "2 and 3"),
        ("diagram d() { x = Flip(1/2) }", "Flip(1/2)", "`~`"),
        ("diagram d() { x ~ 3 }", "3", "`=`"),
        ("diagram d() { x, y ~ Flip(1/2) }", "x, y ~ Flip(1/2)", "2 wires"),
        ("diagram d() { for a, b in zip([1], [1, 2]) { } }", "zip([1], [1, 2])", "1 and 2"),
        ("diagram d() { rain ~ Flip(1/2) return rain }\neval e: marginal(d, rian)", "rian", "`rain`"),
        ("diagram d = do(w, a=1)", "a", "no output named"),
        ("diagram d = <f, Flip>", "<f, Flip>", "`X` and `Prob`"),
        ("check c: f = f by nothing", "nothing", "no earlier"),
        ("check c: not f = f\ncheck d: f = f by c", "c", "negated"),
        ("assume a: not f = f", "not f = f", "assumed"),
        ("check c: determinstic(f)", "determinstic(f)", "`deterministic`"),
        ("check c: f = f\ncheck c: w = w", "c", "already"),
    ],
)
def test_the_error_marks_its_cause(source, marked, words):
    error = errors_of(PRELUDE + source)[0]
    assert words in error.message
    assert error.span.text == marked


def test_every_independent_error_is_reported_and_no_consequence():
    errors = errors_of("state a : Bit = Flip(2)\nstate b : Bit = a\nstate c : Bit = Flp(1)\ncheck d: b = c")
    assert [error.span.line for error in errors] == [1, 3]


def test_parsing_resumes_after_a_syntax_error():
    assert [error.span.line for error in errors_of("let a = (1 ]\nlet b = 2\nlet c = 3 4\n")] == [1, 3]


def test_mutated_files_give_located_errors_or_none():
    rng = random.Random(1)
    files = sorted((Path(__file__).parents[2] / "gallery/paper").glob("*.giry"))
    texts = [re.findall(r"\s+|\w+|\S", re.sub("#.*", "", path.read_text("utf-8"))) for path in files]
    refused = 0
    for _ in range(400):
        tokens = list(rng.choice(texts))
        position = rng.choice([i for i, token in enumerate(tokens) if token.strip()])
        tokens[position] = rng.choice([t for t in tokens if t.strip() and t.isalnum() == tokens[position].isalnum()])
        try:
            errors = Library(inspects=False).load(Source("<mutant>", "".join(tokens)), {}).errors
        except giry.GiryError as error:
            errors = error.each()
        assert all(error.span is not None for error in errors)
        refused += bool(errors)
    assert 100 < refused < 400
