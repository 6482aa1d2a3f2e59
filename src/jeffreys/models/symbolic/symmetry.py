"""How a model's parameters follow its data when those are moved or stretched."""

from functools import lru_cache

import numpy as np

from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import X
from jeffreys.models.symbolic.program import Program
from jeffreys.numerics.blocks import Floats

_PROBES = 200  # points at which a symmetry must hold, far more than there are parameters to fit
_EXACT = 1e-7
"""The relative misfit that rounding errors in the derivatives can explain."""


def scale_of(density: Density) -> str | None:
    """The one positive parameter that carries the unit of x and is no location, if the family has one."""
    shifts, powers = _symmetries(density)
    if powers is None:
        return None
    held = (powers != 0) & (True if shifts is None else shifts == 0)
    axes = [axis for axis, is_held in zip(density.space.axes, held, strict=True) if is_held and axis.low >= 0]
    return axes[0].name if len(axes) == 1 else None


def unit_powers(density: Density) -> Floats | None:
    """The power of c by which each parameter grows when x becomes c·x, if the family allows that."""
    return _symmetries(density)[1]


@lru_cache(maxsize=32)
@np.errstate(all="ignore")
def _symmetries(density: Density) -> tuple[Floats | None, Floats | None]:
    """Solve ∂f/∂x + Σ shift·∂f/∂θ = 0, and ∂(x·f)/∂x + Σ power·θ·∂f/∂θ = 0."""
    space = density.space
    if density.discrete or (density.given and density.design is None):
        return None, None
    x, values = density.probes(_PROBES, 1.0)
    slopes = Program([X, *density.symbols], [density.log.diff(symbol) for symbol in (X, *space.symbols)])
    along_x, *scores = np.broadcast_arrays(*slopes(x, *values), x)[:-1]
    usable = np.isfinite(density.log_at(x, values) + along_x + sum(scores))
    return _solved(np.array(scores), along_x, usable), _solved(values[: len(space)] * scores, 1 + x * along_x, usable)


def _solved(columns: Floats, constant: Floats, usable: Floats) -> Floats | None:
    """The multiples of `columns`, in halves, that cancel `constant` at every usable point."""
    if np.count_nonzero(usable) < 3 * len(columns):
        return None
    size = 1 + abs(columns).sum(axis=0) + abs(constant)
    matrix, wanted = (columns / size).T[usable], -(constant / size)[usable]
    multiples = np.round(2 * np.linalg.lstsq(matrix, wanted)[0]) / 2
    return multiples if abs(matrix @ multiples - wanted).max() < _EXACT else None
