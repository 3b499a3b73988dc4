import pytest

import giry
from giry.core import limits


def doubling(first, step, count=60):
    return "\n".join([first, *(step.replace("$", str(i + 1)).replace("%", str(i)) for i in range(count))])


TOO_MUCH = {
    "brackets": "let a = " + "(" * 1_000_000,
    "signs": "let a = " + "-" * 100_000 + "1",
    "closed brackets": "let a = " + "(" * 600 + "1" + ")" * 600,
    "numeral": "let a = 1e999999999",
    "power": "let a = (1/3)^(10^9)",
    "squares": doubling("let a0 = 10", "let a$ = a% * a%"),
    "tuples": doubling("let a0 = 1", "let a$ = (a%, a%, a%, a%, a%, a%, a%, a%)"),
    "types": doubling("type T0 = Bit", "type T$ = (T%, T%)"),
    "wires": doubling("type T0 = Bit", "type T$ = T% * T%"),
    "vectors": "type T = Vector(1000, Vector(1000, Vector(1000)))",
    "sequences": doubling("diagram d0 = Flip ; id[Bit]", "diagram d$ = d% ; d%"),
    "bare wires": doubling("diagram d0 = swap", "diagram d$ = d% ; d%"),
    "functions": doubling("fun f0(x: Real) -> Real = sin(x)", "fun f$(x: Real) -> Real = f%(f%(x))"),
    "repeat": "diagram d = repeat(repeat(Flip ; id[Bit], 10^4), 10^4)",
    "loops": "diagram d(x: Real) { for i in 1..10^4 { for j in 1..10^4 { x ~ Normal(x, 1) } } return x }",
    "loops written out": "diagram d(x: Bit) { for i in 1..10^4 { for j in 1..10^4 { x = x + 1 } } return x }",
    "plate": "diagram d(x: Real) { for i in 1..10^12 { observe i ~ Normal(x, 1) } }",
    "range": "let a = 2 * (1..10^9)",
    "matrix": "param m : PosDef(50)",
}


@pytest.mark.parametrize("name", TOO_MUCH)
def test_input_past_a_limit_is_refused(name):
    with pytest.raises(giry.GiryError, match="limit is") as caught:
        giry.parse(TOO_MUCH[name])
    assert caught.value.span is not None


def test_a_large_file_is_refused_unread(tmp_path):
    with (tmp_path / "large.giry").open("wb") as file:
        file.truncate(limits.SOURCE_BYTES + 1)
    with pytest.raises(giry.GiryError, match="limit is"):
        giry.load(tmp_path / "large.giry")


def test_deep_imports_are_refused(tmp_path):
    for i in range(limits.IMPORT_DEPTH + 5):
        (tmp_path / f"{i}.giry").write_text(f'import "{i + 1}.giry"')
    with pytest.raises(giry.GiryError, match="nested too deeply"):
        giry.load(tmp_path / "0.giry")


def test_input_within_the_limits_works():
    nested = "let a = " + "(" * 450 + "1" + ")" * 450
    ladder = "fun g(x: Nat) -> Nat = " + "".join(f"if x == {i} then {i + 1} else " for i in range(450)) + "0"
    long = "let b = 1" + "0" * 100_000 + " / 10^100000"
    chain = doubling("box c0 : Bit -> Bit = Flip", "box c$ : Bit -> Bit = c% ; id", 3000)
    model = giry.parse("\n".join([nested, ladder, long, chain]))
    assert model.eval("a + b + g(449)").value == 452
    assert model.eval("|1> ; c3000").mean() == 1
    assert model.diagram("repeat(c0, 10^6)").size == 10**6
