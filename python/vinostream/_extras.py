from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """For the imports of an optional feature: a missing package gives the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{feature} needs the {extra} extra ({error.name} is missing). "
            f'In the vinostream folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None
