"""`giry derive`"""

import click


@click.command("derive")
def command() -> None:
    raise click.ClickException("not built yet")
