"""`giry lsp`"""

import click

from giry.cli.output import Output


@click.command("lsp")
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # Some editors always pass this.
def command() -> None:
    """Serve an editor, by the Language Server Protocol on standard input and output.

    It gives errors as you type, verdicts on save, types on hover, definitions and completion.
    """
    from giry.api.extras import extra

    out = Output()
    with out.reporting():
        extra("giry.editor.server", "editor").server.start_io()
    out.finish()
