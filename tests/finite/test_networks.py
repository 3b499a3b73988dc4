"""Reading, querying and writing networks, against sums over the whole joint."""

import gzip
import itertools
import json
import math
import random

import numpy as np
import pytest

import giry
from annotations import run
from giry.semantics.finite import networks

WEATHER = """network weather { }
variable rain { type discrete [ 2 ] { yes, no }; }
variable sprinkler { type discrete [ 2 ] { on, off }; }
variable grass { type discrete [ 3 ] { <5, 5-12, 12+ }; }
probability ( rain ) { table 0.2, 0.8; }
probability ( sprinkler | rain ) { (yes) 0.01, 0.99; (no) 0.4, 0.6; }
probability ( grass | sprinkler, rain ) {
  (on, yes) 0, 0.1, 0.9;
  (off, yes) 0.2, 0.3, 0.5;
  (on, no) 0.1, 0.5, 0.4;
  (off, no) 1, 0, 0;
}
"""

DIALECTS = {
    "quoted, with whole tables": """// A comment with a { brace and a "quote
network "Weather today" { property "a ; b }" ; }\r
variable "rain" { type discrete[2] { "yes" "no" }; property "position = (1, 2)" ; }\r
variable "sprinkler" { /* two\n states */ type discrete[2] { "on" "off" }; }
variable "grass" { type discrete[3] { "<5" "5-12" "12+" }; }
probability ( "grass" "sprinkler" "rain" ) { table 0 0.1 0.2 1.0E0 0.1 0.5 0.3 0 0.9 0.4 0.5 0 ; }
probability ( "sprinkler" "rain" ) { table 0.01 0.4 0.99 0.6 ; }
probability ( "rain" ) { table 2.0E-1 .8 ; }""",
    "defaults and rows in any order": WEATHER.replace("table 0.2", "default 0.2")
    .replace("  (on, yes) 0, 0.1, 0.9;", "  property function max;\n  default 0 0.1 0.9;")
    .replace("(yes) 0.01, 0.99; (no) 0.4, 0.6;", "( no ) 0.4 0.6; ( yes ) 0.01 0.99;"),
    "rounded rows": WEATHER.replace("0.2, 0.8", "0.2000002, 0.8000008"),
}


def load(tmp_path, text, name="net.bif"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return giry.load_network(tmp_path / name)


def everything(network):
    return network.query(["rain", "sprinkler", "grass"])


@pytest.mark.parametrize(
    "text", [*DIALECTS.values(), gzip.compress(WEATHER.encode()), b"// Kj\xe6rulff\n" + WEATHER.encode()]
)
def test_dialects_are_one_network(tmp_path, text):
    joint = everything(load(tmp_path, text))
    assert joint["no", "on", "5-12"] == pytest.approx(0.8 * 0.4 * 0.5, rel=1e-14)
    assert joint == pytest.approx(everything(load(tmp_path, WEATHER)), rel=1e-14)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  (on, no) 0.1, 0.5, 0.4;\n", "", 7, "`grass` is incomplete: it lacks the row for (on, no)"),
        ("0.2, 0.3, 0.5", "0.2, 0.3, 0.4", 9, "`grass`, the row for (off, yes) has total 0.9"),
        ("1, 0, 0;", "0, 0, 0;", 11, "has total 0,"),
        ("1, 0, 0;", "1.5, -0.5, 0;", 11, "negative"),
        ("1, 0, 0;", "1, nan, 0;", 11, "not a probability"),
        ("1, 0, 0;", "1, O, 0;", 11, "not a number"),
        ("1, 0, 0;", "1, 1e-400, 0;", 11, "below 1e-300"),
        ("0.5;\n  (on, no) 0.1,", "0.5, 0.1;\n  (on, no)", 9, "has 4 numbers, but needs 3"),
        ("(on, no)", "(on, yes)", 10, "twice"),
        ("(off, no)", "(of, no)", 11, "Did you mean `off`"),
        ("sprinkler | rain", "sprinkler | rian", 6, "Did you mean `rain`"),
        ("( rain ) { table", "( rain | grass ) { default", 7, "cycle: `rain` -> `sprinkler` -> `grass` -> `rain`"),
        ("probability ( rain ) { table 0.2, 0.8; }", "", 2, "`rain` has no table"),
        ("probability ( grass", "probability ( rain ) { table 1, 0; }\nprobability ( grass", 7, "a table already"),
        ("[ 3 ]", "[ 4 ]", 4, "4 states, but lists 3"),
        ("variable grass", "variable rain", 4, "declared twice"),
        ("0, 0;\n}", "0", 7, "no closing"),
        ("network weather", "graph weather", 1, "Expected `network`"),
    ],
)
def test_a_bad_file_is_refused_at_its_line(tmp_path, old, new, line, words):
    with pytest.raises(giry.GiryError) as refusal:
        load(tmp_path, WEATHER.replace(old, new))
    assert words in refusal.value.message
    assert refusal.value.span.line == line or "cycle" in words


def test_damaged_files_give_errors_and_nothing_else(tmp_path):
    rng, refused = random.Random(0), 0
    for text in [WEATHER, *DIALECTS.values()] * 60:
        start = rng.randrange(len(text))
        damaged = text[:start] + rng.choice(["", *'{}();,|"/*', " 7 ", " table "]) + text[start + rng.randrange(9) :]
        try:
            assert sum(load(tmp_path, damaged).query("grass").values()) == pytest.approx(1)
        except giry.GiryError:
            refused += 1
    assert refused > 100
    with pytest.raises(giry.GiryError, match="cut short"):
        load(tmp_path, gzip.compress(WEATHER.encode())[:-20])


def bif(sizes, parents, tables):
    lines = [
        f"variable v{i} {{ type discrete [{n}] {{ {', '.join(map(str, range(n)))} }}; }}" for i, n in enumerate(sizes)
    ]
    for i, (own, table) in enumerate(zip(parents, tables)):
        numbers = " ".join(map(repr, np.moveaxis(table, -1, 0).ravel().tolist()))
        lines.append(f"probability ( {' '.join(f'v{j}' for j in [i, *own])} ) {{ table {numbers}; }}")
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(8))
def test_random_networks_match_their_joint(tmp_path, monkeypatch, seed):
    if seed % 2:
        monkeypatch.setattr(networks, "_WORTH_SPLITTING", 0)
        monkeypatch.setattr(networks, "_EFFORT_PER_TABLE", -(10**9))
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, 7).tolist()
    parents = [rng.permutation(i)[: rng.integers(4)].tolist() for i in range(7)]
    tables = [rng.dirichlet([0.5] * sizes[i], [sizes[j] for j in own]) for i, own in enumerate(parents)]
    network, grid = load(tmp_path, bif(sizes, parents, tables)), np.indices(sizes)
    for order in (rng.permutation(7).tolist() for _ in range(4)):
        for _ in range(3):  # The same variables in other states reuse the plan and some messages.
            given, done = ({v: rng.integers(sizes[v]) for v in part} for part in (order[:2], order[2:3]))
            factors = [t[tuple(grid[j] for j in [*parents[i], i])] for i, t in enumerate(tables) if i not in done]
            joint = math.prod(factors) * math.prod(grid[v] == state for v, state in (given | done).items())
            named = [{f"v{v}": state for v, state in setting.items()} for setting in (given, done)]
            marginals = network.marginals(*named)
            assert marginals.log_evidence == pytest.approx(math.log(joint.sum()), abs=1e-12)
            for v in range(7):
                expected = np.einsum(joint, range(7), [v]) / joint.sum()
                assert list(marginals[f"v{v}"].values()) == pytest.approx(expected, abs=1e-13)
            targets = [order[4], order[0], order[3]]
            expected = np.einsum(joint, range(7), targets).ravel() / joint.sum()
            assert list(network.query([f"v{v}" for v in targets], *named).values()) == pytest.approx(
                expected, abs=1e-13
            )


def test_evidence_far_below_the_floats(tmp_path):
    """Half of the witnesses favour each state, so on the way one state is 1e-1500 of the other."""
    tables = [np.array([0.25, 0.75])] + [np.array([[0.999, 0.001], [0.001, 0.999]])] * 1000
    network = load(tmp_path, bif([2] * 1001, [[]] + [[0]] * 1000, tables))
    given = {f"v{i}": int(i > 500) for i in range(1, 1001)}
    for posterior in (network.query("v0", given), network.marginals(given)["v0"]):
        assert posterior["0"] == pytest.approx(0.25, abs=1e-11)
        assert posterior.log_evidence == pytest.approx(500 * math.log(0.999 * 0.001), rel=1e-13)


def test_a_dense_network_is_refused_but_its_lines_of_ancestors_are_not(tmp_path):
    parents = [[]] * 36 + [list(pair) for pair in itertools.combinations(range(36), 2)]
    tables = [np.full([2] * (len(own) + 1), 0.5) for own in parents]
    network = load(tmp_path, bif([2] * len(parents), parents, tables))
    assert network.marginals()["v100"] == {"0": 0.5, "1": 0.5}
    with pytest.raises(giry.GiryError, match=r"too large: it needs tables of [\d,]+ cells"):
        network.query("v0", dict.fromkeys(network.variables[36:], 0))


def test_questions_and_their_mistakes(tmp_path):
    network = load(tmp_path, WEATHER)
    assert network.conditional("sprinkler", "rain")["no"] == pytest.approx({"on": 0.4, "off": 0.6})
    assert network.log_evidence({"rain": "yes"}) == pytest.approx(math.log(0.2))
    assert not network.independent("rain", "sprinkler")
    assert network.independent("rain", "grass", given=["grass"])
    with pytest.raises(giry.GiryError, match="Did you mean `sprinkler`"):
        network.query("sprinkle")
    with pytest.raises(giry.GiryError, match="Did you mean `off`"):
        network.query("rain", {"sprinkler": "Of"})
    with pytest.raises(
        giry.GiryError, match=r"`grass=12\+` and `rain=no` has probability 0 after setting `sprinkler=off`"
    ):
        network.marginals({"grass": "12+", "rain": "no"}, do={"sprinkler": "off"})


def test_the_query_command(tmp_path):
    load(tmp_path, WEATHER)
    answer = json.loads(run("query", tmp_path / "net.bif", "--given", "grass=<5", "--json").stdout)
    rain = answer["evals"][0]
    evidence = 0.2 * 0.99 * 0.2 + 0.8 * (0.4 * 0.1 + 0.6)
    assert [item["name"] for item in answer["evals"]] == ["rain", "sprinkler", "grass"]
    assert rain["log_mass"] == pytest.approx(math.log(evidence))
    assert rain["wires"][0]["probabilities"]["yes"] == pytest.approx(0.2 * 0.99 * 0.2 / evidence)
    assert run("query", tmp_path / "net.bif", "rain", "--given", "rain=maybe").exit_code == 2


def test_a_network_converts_to_source_that_is_provably_the_same_and_back(tmp_path):
    original = load(tmp_path, WEATHER)
    assert run("convert", tmp_path / "net.bif", "-o", tmp_path / "net.giry").exit_code == 0
    (tmp_path / "both.giry").write_text("""import "net.giry"
        import "net.bif" as read
        check same: net = read
        check set: do(net, sprinkler=on) = do(read, sprinkler=on)
        check seen: marginal(given(read, grass="12+"), rain) = marginal(read, rain)""")
    assert [report.verdict for report in giry.load(tmp_path / "both.giry").check()] == ["proved", "proved", "refuted"]
    assert run("convert", tmp_path / "net.giry", "-o", tmp_path / "back.bif.gz").exit_code == 0
    back = giry.load_network(tmp_path / "back.bif.gz")
    assert back.states("grass") == ["lt5", "x5_12", "x12plus"]
    assert back.parents("grass") == ["sprinkler", "rain"]
    assert list(everything(back).values()) == list(everything(original).values())


def test_any_finite_state_is_a_network(tmp_path):
    source = """pred high(x: 0..3) = x
        diagram model() {
          hidden ~ Flip(1/3)
          a ~ Binomial(2, (1 + hidden) / 4)
          b, c ~ (uniform[0..3] | high) ; copy
          total = a + b
          d ~ Flip(total / 5)
          return a, c, total, d, a
        }"""
    network, model = load(tmp_path, source, "model.giry"), giry.parse(source)
    assert network.variables == ["a", "c", "total", "d", "a_2", "hidden"]
    assert network.parents("d") == ["total"]
    expected = model.eval("marginal(given(model, d=1, c=2), a)").marginal().probabilities
    assert network.query("a_2", {"d": 1, "c": 2}) == pytest.approx(expected)
    for state, words in (("Beta(1, 1)", "infinitely many"), ("Flip(1/2) ; <id, is(1)>", "no evidence")):
        with pytest.raises(giry.GiryError, match=words):
            load(tmp_path, f"diagram w = {state}", "bad.giry")
