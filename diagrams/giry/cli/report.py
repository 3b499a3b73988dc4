"""`giry report`"""

import click


@click.command("report")
def command() -> None:
    raise click.ClickException("not built yet")
