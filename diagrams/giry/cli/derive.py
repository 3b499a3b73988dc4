"""`giry derive`"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from giry.cli import output
from giry.core.errors import GiryError
from giry.core.limits import DEFAULT_SECONDS


@click.command("derive")
@output.file_argument
@click.argument("channels", nargs=-1, required=True, metavar="[PRIOR] LIKELIHOOD")
@output.timeout_option(DEFAULT_SECONDS)
@output.set_option
@output.json_option
def command(file: Path, channels: Sequence[str], timeout: float, settings: Sequence[str], as_json: bool) -> None:
    """Find a prior's update rule, or a likelihood's conjugate prior.

    The answer is Giry source that can be appended to FILE. Its checks have been decided, and any that is not
    proved is noted in a comment.

    \b
    Examples:
      giry derive coin.giry Beta Flip
      giry derive model.giry 'Gamma(_, rate=_)' 'Normal(0, precision=_)' >> model.giry
      giry derive model.giry Poisson
    """
    from giry.api.derivation import derive

    out = output.Output(as_json, "derivations")
    with out.reporting(file):
        if len(channels) > 2:
            raise GiryError("`derive` takes a likelihood, or a prior and a likelihood. Put each in quotes.")
        prior, likelihood = channels[0] if len(channels) == 2 else None, channels[-1]
        found = derive(out.load(file, settings), likelihood, prior, timeout)
        checks = [report.to_json() for report in found.reports]
        out.items.append({"source": found.source, "reason": found.reason, "checks": checks})
        doubtful = [report for report in found.reports if report.verdict != "proved"]
        notes = [f"`{report.name}` is {report.verdict}. {report.detail}" for report in doubtful]
        comments = "".join(f"# {note}\n" for note in [found.reason, *notes] if note)
        out.say(((found.source or "") + comments).rstrip())
        if doubtful or not found.reports:
            out.worsen(output.UNKNOWN)
    out.finish()
