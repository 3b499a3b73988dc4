"""Damaged files. Whatever they hold, Giry must answer, or name the place of an error, in good time."""

import re
import signal
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from finite_trials import Disagreement, expect

import giry
from giry.core.errors import GiryError

_CPU_SECONDS = 30
_TOKEN = re.compile(r'"[^"\n]*"|[\w.]+|->|\|=|<<|\S')
_NUMBERS = "0 1 2 -1 1/2 0.0 1e-400 1e400 1e18 1e99999 3000 99999999999999999999 (1/0) pi [] [1] (1,2) [[1]] nan _"
_WORDS = """id copy discard swap uniform dagger conditional normalize is likelihood repeat iid marginal given do
    zip onehot dot outer inv det log exp choose factorial min Normal Flip Dirichlet Categorical MvNormal Wishart
    Uniform I Bit Nat Real Pos Simplex(1) Counts(0,2) PosDef(1) Vector(0) 1..0 [1,0] {a} "" id[I] |0> box fun pred state
    diagram let param assume observe for return not density proportional table default variable probability property"""
_MARKS = [*'()[]{}<>|;,*+-/^@&=~†:"#\\\0\r²é\u2028', "..", "| ", "|=", "<<", "/*", "//"]
_NETWORK = """network "wet grass" { property made "by {a} script"; }
variable rain { type discrete [ 2 ] { no, yes }; property position = (1, 2); }
variable sprinkler { type discrete [ 3 ] { off, "half on", 2 }; }
variable grass { type discrete [ 2 ] { dry, wet }; } // the effect
probability ( rain ) { table 0.8, 0.2; }
probability ( sprinkler | rain ) { table 0.5, 1, 0.25, 0, 2.5e-1, 0; }
/* rows by name */
probability ( grass | rain, sprinkler ) { (no, off) 1.0, 0.0; (yes, 2) 0.01, 0.99; default 0.3, 0.7; }
"""


@cache
def _cases():
    return [path.read_text(encoding="utf-8-sig") for path in sorted(Path(__file__).parents[1].glob("cases/*/*.giry"))]


def _shortened(text, rng):
    """The definitions and one check or eval, so that damage is likely to be reached."""
    parts = re.split(r"^(?=[a-z]+ )", re.sub(r"#.*", "", text), flags=re.M)
    items = [i for i, part in enumerate(parts) if part.startswith(("check", "eval"))] or [len(parts) - 1]
    kept = [parts[last := rng.choice(items)]]
    for part in reversed(parts[:last]):
        words = re.findall(r"\w+", part)
        if words and (
            words[0] in ("assume", "type") or (words[0] not in ("check", "eval") and words[1] in "".join(kept))
        ):
            kept.insert(0, part)
    return "".join(kept)


def _damaged(text, rng):
    """Most changes put like for like, so that the parser lets them through to the compiler."""
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        tokens = list(_TOKEN.finditer(text)) or [re.match("", text)]
        token, other = rng.choice(tokens), rng.choice(tokens)
        start, end = token.span()
        if rng.random() < 0.15:
            new = rng.choice(["", token[0] * rng.choice([2, 2000]), rng.choice(_MARKS), text[other.start() :][:30]])
            end = len(text) if rng.random() < 0.1 else end
        elif token[0][:1].isdigit():
            new = rng.choice(_NUMBERS.split())
        elif token[0][:1].isalpha():
            new = rng.choice(
                rng.choice([_WORDS.split(), _NUMBERS.split(), re.findall(r"\w+", text), re.findall(r"\w+", text)])
            )
        else:
            new = (
                rng.choice([";", "*", "+", "-", "&", "| ", "|=", "/", "^", ","])
                if token[0] in ";*+-&|=/^,"
                else token[0]
            )
        text = text[:start] + new + text[end:]
    return text


@contextmanager
def _watched(text):
    def hang(*_):
        raise Disagreement(f"no answer after {_CPU_SECONDS} s\n{text[:3000]}")

    earlier = signal.signal(signal.SIGVTALRM, hang)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        yield
    except (GiryError, Disagreement):
        raise
    except Exception as crash:
        crash.add_note(text[:3000])
        raise
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def _survives(text, suffix, use):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "damaged" + suffix)).write_text(text, encoding="utf-8")
        try:
            with _watched(text):
                use(path)
        except GiryError as error:
            expect(all(each.span for each in error.each()) and str(error), f"no place is named: {error}", text[:3000])
            return "refused"
    return "accepted"


def source(rng):
    def use(path):
        model = giry.load(path)
        for report in model.check(timeout=0.5):
            report.to_json()
        for name in model.evals:
            model.eval(name, timeout=0.5).to_json()

    return _survives(_damaged(_shortened(rng.choice(_cases()), rng), rng), ".giry", use)


def network(rng):
    def use(path):
        marginals = giry.load_network(path).marginals()
        expect(all(abs(sum(row.values()) - 1) < 1e-9 for row in marginals.values()), f"{marginals}", text)

    return _survives(text := _damaged(_NETWORK, rng), ".bif", use)
