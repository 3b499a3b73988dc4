"""`giry draw`"""

import click


@click.command("draw")
def command() -> None:
    raise click.ClickException("not built yet")
