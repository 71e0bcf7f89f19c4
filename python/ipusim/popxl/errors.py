"""PopXL's errors, and the one for whatever in PopXL ipusim does not run."""

from collections.abc import Callable
from typing import NoReturn

from .._native import Error


class UndefinedValue(Exception):
    """PopXL raises this for a tensor that is on no IPU. Here every tensor is on one."""


class Unsupported(Error, NotImplementedError):
    """A part of PopXL that ipusim does not run."""


class UnsupportedName(Unsupported, AttributeError):
    """A name that ipusim lacks. `hasattr` is false for it."""


def missing(owner: str, name: str) -> NoReturn:
    """Refuses an attribute of the module or class `owner`."""
    raise UnsupportedName(
        f"ipusim does not have {owner}.{name}; it runs only histograms, selections, casts, abs and views"
    )


def refused(name: str) -> Callable[..., NoReturn]:
    """A method that says that it needs `ops.NAME`."""

    def method(*_: object) -> NoReturn:
        missing("popxl.ops", name)

    return method


def only_defaults(function: str, **arguments: object) -> None:
    """Refuses each of the `arguments` that was given."""
    for name, value in arguments.items():
        if value is not None:
            raise Unsupported(f"ipusim does not support the argument `{name}` of popxl.{function}")
