from typing import Annotated

import typer

from .._hub import resolve_model


def pull(model: Annotated[str, typer.Argument(help="A Hugging Face id.", show_default=False)]) -> None:
    """Download a model and print its folder."""
    print(resolve_model(model))
