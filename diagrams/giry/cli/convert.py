"""`giry convert`"""

from __future__ import annotations

from pathlib import Path

import click

from giry.cli import output


@click.command("convert")
@output.file_argument
@click.argument("expression", required=False)
@click.option(
    "-o",
    "--output",
    "target",
    type=click.Path(path_type=Path),
    metavar="F",
    help="Write a .bif, .bif.gz or .giry file.",
)
def command(file: Path, expression: str | None, target: Path | None) -> None:
    """Convert a Bayesian network to Giry source, or a finite state to BIF.

    In a .giry file, EXPRESSION picks the state; by default it is the last one declared. Without -o, the other format
    is printed.

    \b
    Examples:
      giry convert asia.bif -o asia.giry
      giry convert model.giry -o model.bif
      giry convert model.giry 'do(model, smokes=1)'
    """
    from giry.api.network import load_network

    out = output.Output()
    with out.reporting(file):
        network = load_network(file, expression)
        if target:
            network.save(target)
        else:
            click.echo(network.to_bif() if file.suffix == ".giry" else network.to_source(), nl=False)
    out.finish()
