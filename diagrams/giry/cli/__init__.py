"""The `giry` command. Each subcommand is a module that imports the heavy parts only when it runs."""

import io
import sys

import click

from giry.cli import check, convert, derive, draw, evaluate, lsp, query, report


@click.group(
    commands=[module.command for module in (check, evaluate, draw, query, convert, derive, report, lsp)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="giry")
def main() -> None:
    """Check, evaluate and draw probabilistic string diagrams.

    \b
    Examples:
      giry check coin.giry
      giry eval coin.giry posterior
      giry draw coin.giry beta_flip -o conjugate.svg

    \b
    Exit status:
      0  all is proved or tested      2  bad input
      1  something is refuted         3  something is unknown
    """
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
