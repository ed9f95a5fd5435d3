"""Importing what only an optional extra brings."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..engines.errors import PalmEdgeError


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise PalmEdgeError(
            f"this needs {error.name}; install the {name} extra: pip install -e '.[{name}]'"
        ) from None
