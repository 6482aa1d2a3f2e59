"""Find the terms along which the likelihood rises without end, so that maximum likelihood has no finite answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.numerics.blocks import Floats, Mask

_FEASIBLE = 1e-10  # the linear programme's tolerance
_CLEAR = 1e-7  # a margin well above that
_ROWS_AT_ONCE = 200
_WELL_CONDITIONED = 1e6  # beyond this condition number, rounding could decide the signs that the proof rests on


def overlaps(posterior: Penalised, signs: Floats) -> bool:
    """True proves that nothing separates the data. `signs` is ±1 where a row's likelihood rises to η = ±∞, else 0.

    The scores less their weighted regression on X sum to zero against every column. If they keep their signs, no
    direction can improve all rows at once (Stiemke's lemma). Near a finite maximum they do.
    """
    design, theta = posterior.design, np.zeros(len(posterior.design))
    for _ in range(8):
        local = posterior.local(theta)
        observed = local.second()[0]
        information = (design * observed) @ design.T
        if not np.linalg.cond(information) < _WELL_CONDITIONED:
            break
        step = np.linalg.solve(information, design @ local.score)
        change = signs * (step @ design)
        # The slack is for scores that have been rounded to zero; such rows have no part in the information.
        if np.all(change * observed <= abs(local.score) / 2 + 1e-13):
            return True
        theta += step
    return False


def separating_terms(columns: Floats, signs: Floats, terms: Sequence[str]) -> tuple[list[str], int]:
    """A set of terms, with none to spare, that separates all rows that can be separated; and how many those are.

    Args:
        columns: The transposed design, standardised and without the intercept.
        signs: As for `overlaps`.
        terms: The term of each column.
    """
    design = np.concatenate([np.ones((1, len(signs))), columns * np.sqrt(len(signs))]).T
    design /= np.linalg.norm(design, axis=1, keepdims=True)
    # A row that can gain in neither direction must stay where it is, so it is bounded on both sides.
    bounds = np.concatenate([design * np.where(signs, signs, 1)[:, None], -design[signs == 0]])
    owners, used = np.array([None, *terms]), np.ones(design.shape[1], bool)
    separated, direction = _separable(bounds, used)
    if not separated.any():
        return [], 0
    if not separated.all():
        # Only columns in a dependency among the other rows can take part.
        _, values, axes = np.linalg.svd(np.linalg.qr(bounds[~separated], mode="r"))
        used[1:] = np.linalg.norm(axes[np.count_nonzero(values > _CLEAR * values[0]) :], axis=0)[1:] > _CLEAR
    for term in dict.fromkeys(owners[1:][np.argsort(abs(direction[1:]), kind="stable")]):
        fewer = used & (owners != term)
        if (fewer != used).any() and _separable(bounds, fewer)[0].sum() >= separated.sum():
            used = fewer
    return list(dict.fromkeys(owners[1:][used[1:]])), int(separated.sum())


def _separable(bounds: Floats, used: Mask) -> tuple[Mask, Floats]:
    """The rows that a direction in the `used` columns can make positive while none is negative; and that direction."""
    bounds, separated, total = bounds[:, used], np.zeros(len(bounds), bool), np.zeros(np.count_nonzero(used))
    while not separated.all():
        # Rows already separated need no constraint: enough of the earlier direction would restore them.
        direction = _best_direction(bounds[~separated])
        gained = (bounds @ direction > _CLEAR) & ~separated
        if not gained.any():
            break
        separated |= gained
        total += direction * gained.sum()
    return separated, total


def _best_direction(bounds: Floats) -> Floats:
    """A linear programme (Konis 2007), solved on a few rows and then on those that its answer violates."""
    from scipy.optimize import linprog

    aim = bounds.sum(axis=0)
    chosen: Any = np.argsort(bounds @ aim)[:_ROWS_AT_ONCE]
    while True:
        options: Any = {"primal_feasibility_tolerance": _FEASIBLE, "presolve": False}
        answer = linprog(-aim, -bounds[chosen], np.zeros(len(chosen)), bounds=(-1, 1), options=options)
        if answer.x is None:
            raise AccuracyError("The check for separation failed. Look for extreme values of a predictor.")
        margins = bounds @ answer.x
        margins[chosen] = 0
        if margins.min() > -_FEASIBLE:
            return answer.x
        chosen = np.append(chosen, np.argsort(margins)[: min(_ROWS_AT_ONCE, np.count_nonzero(margins < 0))])
