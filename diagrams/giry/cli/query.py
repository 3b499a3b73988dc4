"""`giry query`"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from giry.cli import output
from giry.core.errors import GiryError
from giry.core.limits import DEFAULT_SECONDS, OutOfTime, time_budget

if TYPE_CHECKING:
    from giry.api.network import Network


@click.command("query")
@click.argument("network", type=click.Path(path_type=Path))
@click.argument("variables", nargs=-1)
@click.option("--given", multiple=True, metavar="A=a", help="Condition on this state. May be repeated.")
@click.option("--do", "done", multiple=True, metavar="B=b", help="Set this variable, cutting it from its parents.")
@click.option("--joint", is_flag=True, help="Give the joint posterior of the variables, not one for each.")
@output.timeout_option(3 * DEFAULT_SECONDS)
@output.json_option
def command(
    network: Path,
    variables: Sequence[str],
    given: Sequence[str],
    done: Sequence[str],
    joint: bool,
    timeout: float,
    as_json: bool,
) -> None:
    """Print posteriors in a Bayesian network: of these variables, or of all.

    NETWORK is a BIF file, plain or gzipped, or a .giry file whose last state is finite.

    \b
    Examples:
      giry query asia.bif lung --given xray=yes
      giry query asia.bif --do smoke=no --json
      giry query asia.bif lung tub --given dysp=yes --joint
    """
    from giry.api.network import load_network

    out = output.Output(as_json, "evals")
    with out.reporting(network):
        seen, settings = output.assignments(given, "--given"), output.assignments(done, "--do")
        try:
            with time_budget(timeout):
                net = load_network(network)
                log_evidence = _answer(out, net, list(dict.fromkeys(variables)) or net.variables, seen, settings, joint)
        except OutOfTime:
            raise GiryError("This query ran out of time; `--timeout` gives it more.") from None
        if seen:
            out.say(f"log evidence = {log_evidence:.12g}")
    out.finish()


def _answer(
    out: output.Output,
    net: Network,
    names: Sequence[str],
    seen: Mapping[str, str],
    done: Mapping[str, str],
    joint: bool,
) -> float:
    from giry.core.printing import show_name
    from giry.semantics.query import Answer, Marginal

    marginals = net.marginals(seen, done, names)
    for group in [names] if joint else [[name] for name in names]:
        table: Mapping[Any, float] = (
            net.query(group, seen, done) if joint else {(x,): p for x, p in marginals[group[0]].items()}
        )
        text = " + ".join(f"{p:.12g}|{', '.join(map(show_name, key))}>" for key, p in table.items() if p)
        wires = tuple(Marginal(name, probabilities=marginals[name]) for name in group)
        answer = Answer("finite", text, math.ulp(1) * len(net.net.sizes), None, marginals.log_evidence, wires)
        listed = {"joint": [{"states": key, "probability": p} for key, p in table.items()]} if joint else {}
        out.items.append({"name": ", ".join(group), **answer.to_json(), **listed})
        out.say(f"{click.style(', '.join(group), bold=True)} = {text}")
    return marginals.log_evidence
