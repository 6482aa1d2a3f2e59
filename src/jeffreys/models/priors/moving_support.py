"""The reference prior where the support of x moves with the parameters."""

from collections.abc import Iterator

import numpy as np
import sympy

from jeffreys.errors import InputError
from jeffreys.models.priors.derive import split
from jeffreys.models.symbolic.density import Density
from jeffreys.models.symbolic.functions import Expr, F, X
from jeffreys.models.symbolic.parameters import Space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.symbolic.terms import Factor
from jeffreys.numerics.blocks import Floats


@np.errstate(all="ignore")
def moving_reference(density: Density) -> list[Factor]:
    """The reference prior where the support moves: the right Haar measure of a location or scale family.

    The family may be one of log x, as Pareto's is. With one parameter and a support that only grows or only shrinks,
    the prior is otherwise |E[score]| (Ghosal and Samanta 1997), which is what the moving bounds sweep in: their speed
    times the density there.
    """
    space, values = density.space, density.ordinary_values(5)
    for in_logs, location, scale in _frames(density):
        moving = [part for part in (location, scale) if part.free_symbols]
        if len(space) <= 2 and _standardises(density, values, in_logs, location, scale):
            slopes = sympy.Matrix([[part.diff(symbol) for symbol in space.symbols] for part in moving])
            if not (slopes.is_square or _is_group(slopes, space, values)):
                continue
            volume = slopes.det() if slopes.is_square else slopes[-1, 0]
            if (prior := _positive(volume / scale, space, values)) is not None:
                return split(prior, space)
    if len(space) == 1:
        ends = [(end, side) for end, side in ((density.low, -1), (density.high, 1)) if end.free_symbols]
        speeds = [side * end.diff(space.symbols[0]) for end, side in ends]
        heights = [density.expression.xreplace({X: end}) for end, _ in ends]
        swept = sympy.Add(*(speed * height for speed, height in zip(speeds, heights, strict=True)))
        is_nested = len(ends) == 1 or np.all(Program(space.symbols, [sympy.Mul(*speeds)])(*values)[0] > 0)
        if is_nested and (prior := _positive(swept, space, values)) is not None:
            return split(prior, space)
    raise InputError(
        "The support moves with the parameters, and this is not a location or scale family, so no reference prior is "
        "known. Give a prior as a formula, or the flat prior."
    )


def _is_group(slopes: sympy.Matrix, space: Space, values: Floats) -> bool:
    """Whether one parameter moves a location and a scale in proportion, which makes it a scale about a fixed point."""
    if len(space) > 1:
        return False
    ratios = Program(space.symbols, [slopes[0, 0] / slopes[1, 0]])(*values)[0]
    return bool(np.ptp(ratios) <= 1e-8 * abs(ratios).max())


def _frames(density: Density) -> Iterator[tuple[bool, Expr, Expr]]:
    """Candidates for a location and a scale, of x or of log x."""
    half = sympy.S.Half
    for in_logs in (False, True):
        ends = [F.log(end) if in_logs else end for end in (density.low, density.high) if not end.is_infinite]
        widths = [ends[1] - ends[0]] if len(ends) == 2 else []
        widths += [sympy.S.One, *(symbol**e for symbol in density.space.symbols for e in (1, -1, half, -half))]
        yield from ((in_logs, ends[0], width) for width in widths)


def _standardises(density: Density, values: Floats, in_logs: bool, location: Expr, scale: Expr) -> bool:
    start, unit = Program(density.space.symbols, [location, scale])(*values)
    y = start + unit * np.array([[0.07], [0.31], [0.58], [0.93]]) * (-1 if density.low.is_infinite else 1)
    logs = density.log_at(np.exp(y) if in_logs else y, values) + np.log(unit) + y * in_logs + 0 * values[0]
    return bool(np.all(np.ptp(logs, axis=1) < 1e-9))


def _positive(expression: Expr, space: Space, values: Floats) -> Expr | None:
    """The expression without its constant, and with the sign that makes it positive."""
    if expression == 0 or expression.has(sympy.nan, sympy.zoo):
        return None
    varying = sympy.factor(expression).as_independent(*space.symbols, as_Add=False)[1]
    found = Program(space.symbols, [varying])(*values)[0]
    sign = np.sign(np.ravel(found)[0])
    return int(sign) * varying if np.all(np.isfinite(found) & (sign * found > 0)) else None
