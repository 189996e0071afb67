"""Say in one line what to install when an optional package is missing."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(package: str, user: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f"{user} needs {package}: pip install {package}"
        raise ModuleNotFoundError(message, name=error.name) from None
