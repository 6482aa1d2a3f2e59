"""The errors that the library raises."""

from typing import Self


class JeffreysError(Exception):
    """The base of every error that `jeffreys` raises."""


class InputError(JeffreysError, ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


class NoPosteriorError(JeffreysError):
    """The base of the two errors that narrower bounds on a model's parameters may cure.

    Attributes:
        bounds: Where a posterior was refused, bounds with which it is given, for `Model.posterior`. Otherwise None.
    """

    bounds: dict[str, tuple[float, float]] | None = None

    def with_bounds(self, bounds: dict[str, tuple[float, float]]) -> Self:
        """This error, with bounds that work."""
        keyword = ", ".join(f"{name!r}: ({low!r}, {high!r})" for name, (low, high) in bounds.items())
        flag = " ".join(f"{name}={low!r}:{high!r}" for name, (low, high) in bounds.items())
        error = type(self)(
            f"{self} If you know that the parameters lie within them, use bounds={{{keyword}}}, or in a command "
            f"--bounds {flag}. The result may depend on them."
        )
        error.bounds = bounds
        return error


class ImproperError(NoPosteriorError):
    """A prior or posterior has no finite integral where one is needed."""


class AccuracyError(NoPosteriorError):
    """A computation could not certify its result, so none is returned."""
