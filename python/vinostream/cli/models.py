import datetime
from typing import Annotated

import typer

from .._core import packed_weights_budget

app = typer.Typer(no_args_is_help=True, help="List and remove downloaded models and their packed weights.")


@app.command("list")
def list_() -> None:
    """List the models on disk, with their sizes and last use."""
    from .._hub.inventory import list_models

    models, budget = list_models(), packed_weights_budget()
    rows = [("MODEL", "DOWNLOAD", "PACKED", "LAST USE", "PACKED AS")]
    for model in models:
        used = f"{datetime.datetime.fromtimestamp(model.last_use):%Y-%m-%d %H:%M}"
        variants = ", ".join(sorted({each.variant for each in model.packed}))
        rows.append((model.name, _size(model.download_size), _size(model.packed_size), used, variants))
    width = max(len(row[0]) for row in rows)
    for name, download, packed, used, variants in rows:
        print(f"{name:{width}}  {download:>8}  {packed:>8}  {used:16}  {variants}".rstrip())
    downloads, packings = sum(model.download_size for model in models), sum(model.packed_size for model in models)
    totals = f"{downloads / 1e9:.1f} GB of downloads, and {packings / 1e9:.1f} GB of packed weights"
    typer.echo(f"{totals}, whose budget is {budget / 1e9:g} GB.", err=True)


@app.command()
def remove(model: Annotated[str, typer.Argument(help="A name from the list.", show_default=False)]) -> None:
    """Remove a model's download and packed weights. A folder of your own loses only its packed weights."""
    from .._hub.inventory import remove_model

    removed = remove_model(model)
    what = removed.name if removed.download else f"the packed weights of {removed.name}"
    print(f"Removed {what}: {_size(removed.download_size + removed.packed_size)}.")


@app.command()
def prune(days: Annotated[float, typer.Option(help="What was used within this time stays.", min=0)] = 30) -> None:
    """Remove half-written files, and packed weights that are unused, over the budget, or whose model is gone."""
    from .._hub import inventory

    removed, freed = inventory.prune(days)
    for each in removed:
        print(f"Removed the {each.variant} weights of {each.source or each.path.name}: {_size(each.size)}.")
    print(f"Freed {_size(freed)}." if freed else "There was nothing to remove.")


def _size(size: int) -> str:
    if size >= 1e9:
        return f"{size / 1e9:.1f} GB"
    return f"{size / 1e6:.1f} MB" if size else "-"
