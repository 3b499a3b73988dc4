"""`giry convert`"""

import click


@click.command("convert")
def command() -> None:
    raise click.ClickException("not built yet")
