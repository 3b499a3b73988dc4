"""`--watch`: run a command again whenever a file that it read is saved."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from giry.cli.output import Output


def watchable(command: Callable[..., None]) -> Callable[..., None]:
    """Add the option to a command that ends by exiting. Put this decorator next to the function."""

    @functools.wraps(command)
    def run(watch: bool, **options: Any) -> None:
        if not watch:
            command(**options)
            return
        out = Output()
        with out.reporting(), contextlib.suppress(KeyboardInterrupt):
            _rerun(functools.partial(command, **{**options, **({"jobs": 1} if "jobs" in options else {})}), options)
        out.finish()

    return click.option("--watch", is_flag=True, help="Run again whenever a file that was read is saved.")(run)


def _rerun(run: Callable[[], None], options: dict[str, Any]) -> None:
    from giry.api.extras import extra
    from giry.formats.text import recording_reads, time_stamp

    watchfiles = extra("watchfiles", "editor")
    named = [*options.get("paths", ()), *filter(None, [options.get("file")])]
    folders = [Path(path).resolve() for path in named if Path(path).is_dir()]
    while True:
        with recording_reads() as read, contextlib.suppress(SystemExit):
            run()

        def matters(_: object, changed: str, read: dict[Path, int | None] = read) -> bool:
            path = Path(changed)
            return path in read or (path.suffix == ".giry" and any(map(path.is_relative_to, folders)))

        # Editors save by replacing a file, so its folder is watched. Time stamps catch a save during the run.
        places = {*folders, *(path.parent for path in read if path.parent.is_dir())} or {Path()}
        changes = watchfiles.watch(
            *places,
            watch_filter=matters,
            recursive=bool(folders),
            debounce=200,
            rust_timeout=500,
            yield_on_timeout=True,
        )
        click.secho("Watching for changes. Press Ctrl-C to stop.", dim=True, err=True)
        next(change for change in changes if change or any(time_stamp(path) != stamp for path, stamp in read.items()))
