"""The `vinostream` command. Each subcommand has a file, which imports what is slow only once it runs."""

from __future__ import annotations

import os
import sys
import warnings
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from .. import __version__
from .._options import near_miss
from . import align, chat, convert, draw, generate, listen, models, pull, search, serve, speak, talk, transcribe
from ._report import FAILED, INTERRUPTED, describe_error, report_error, report_warning
from ._streams import use_utf8


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            unknown: Any = error  # Click's NoSuchOption, of which newer versions of Typer have a private copy
            if offered := getattr(unknown, "possibilities", None):  # it offers --stop for --tools
                typed = unknown.option_name
                unknown.possibilities = [
                    each
                    for each in offered
                    if each.startswith(typed) or near_miss(typed.lstrip("-"), [each.lstrip("-")])
                ]
            raise


app = typer.Typer(
    cls=_Commands,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(transcribe.transcribe)
app.command()(align.align)
app.command()(convert.convert)
app.command()(search.search)
app.command()(listen.listen)
app.command()(speak.speak)
app.command()(talk.talk)
app.command()(generate.generate)
app.command()(chat.chat)
app.command()(draw.draw)
app.command()(serve.serve)
app.command()(pull.pull)
app.add_typer(models.app, name="models")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"vinostream {__version__}")
        raise typer.Exit


@app.callback()
def _vinostream(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Streaming speech recognition and text generation on OpenVINO."""


def main() -> NoReturn:
    use_utf8()
    warnings.showwarning = lambda message, *_, **__: report_warning(str(message))
    try:
        app(prog_name="vinostream")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if os.environ.get("VINOSTREAM_TRACEBACK"):
            raise
        report_error(describe_error(error))
        sys.exit(FAILED)
    sys.exit(0)
