from typing import Annotated

import typer

from .._hub import resolve_model
from ._options import REVISION_HELP


def pull(
    model: Annotated[str, typer.Argument(help="A Hugging Face id.", show_default=False)],
    revision: Annotated[str | None, typer.Option(help=REVISION_HELP)] = None,
) -> None:
    """Download a model and print its folder."""
    print(resolve_model(model, revision))
