"""`giry query`"""

import click


@click.command("query")
def command() -> None:
    raise click.ClickException("not built yet")
