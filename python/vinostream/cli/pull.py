from typing import Annotated

import typer

from .._hub.networks import fetch
from .._hub.voices import is_voice_name, resolve_voice
from ._options import REVISION_HELP


def pull(
    model: Annotated[str, typer.Argument(help="A Hugging Face id, or the name of a voice.", show_default=False)],
    revision: Annotated[str | None, typer.Option(help=REVISION_HELP)] = None,
) -> None:
    """Download a model and print its folder, or a Piper voice and print its file."""
    print((resolve_voice if is_voice_name(model) else fetch)(model, revision))
