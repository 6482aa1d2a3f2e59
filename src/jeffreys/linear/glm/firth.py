"""The posterior mode of a generalised linear model under the Jeffreys prior, with profile limits and tests.

The work is done in coordinates that are centred on the mode and whitened by the information there, so the origin
and unit of a covariate cannot matter.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.glm.ascent import Ends, Level, approach, ascend, finish, is_cheap
from jeffreys.linear.glm.peaks import Peaks, explore, scattered
from jeffreys.linear.glm.penalised import MANY_COLUMNS, Penalised, Restricted
from jeffreys.numerics.blocks import ZERO, Floats
from jeffreys.results.progress import progress

ONE_PEAK = 1.2
"""No other peak is looked for below this `prior_curvature`. An empty cell gives 1; rival peaks begin near 1.8."""
_MOST_STARTS = 64
_WORK_IN_A_BATCH = 1e9
_HIGHER = 1e-6  # a smaller gain in the log posterior may be the same peak, reached more exactly
_ELSEWHERE = 0.05  # peaks that are fewer standard errors apart are one
_ROUGHNESS = 0.2  # how far a roughly placed peak's log posterior may be below its true height
_RIVALS_AS_STARTS = 4
_MOST_RIVALS = 100
_MOST_ROUNDS = 20
_AT_PEAK = 1e-9  # the length of a gradient, in standard errors, that no printed digit could show
_FARTHER = 1e-3  # in standard errors; a rival peak that lies this far beyond a limit extends it
_DRIFT = 0.25  # a finite maximum of the likelihood is nearly reached in one step; separated rows go on by about 1


@dataclass(frozen=True)
class Mode:
    """A posterior whose peak is at the origin, with the identity as its information there.

    The coefficients at the point φ are `coef + basis @ φ`.
    """

    posterior: Penalised
    coef: Floats
    basis: Floats
    top: float
    flat: Floats
    """The point at which only the intercept is not zero, and fits the overall rate."""
    rivals: Floats
    """The other local peaks that were found, the highest first."""
    heights: Floats = ZERO
    """The log posterior at each of those."""

    @cached_property
    def se(self) -> Floats:
        """From the inverse of the Fisher information."""
        largest = abs(self.basis).max(axis=1)
        return cast(Floats, largest * np.linalg.norm(self.basis / largest[:, None], axis=1))


def find_mode(posterior: Penalised, basis: Floats, intercept: float) -> Mode:
    """The highest peak. The columns, the constant first, are orthonormal over the user's rows, which may be merged.

    `basis` takes their coefficients to the user's.
    """
    size, n = len(posterior.design), posterior.design[0, 0] ** -2
    flat = np.append(intercept * np.sqrt(n), np.zeros(size - 1))
    spread = np.sqrt(posterior.local(flat[None]).weight.sum() / n)
    free = np.zeros((1, size))
    rough = Mode(posterior.moved(flat, np.eye(size) / spread), basis @ flat, basis / spread, np.nan, free[0], free[:0])
    found = ascend(rough.posterior, free, free, tolerance=1e-9, radius=2 * spread * np.sqrt(n))
    return _summit(rough, found.theta[0])


def _summit(mode: Mode, point: Floats) -> Mode:
    """The peak near `point`, or the highest that can be found from there, with the lower ones as its `rivals`."""
    for _ in range(_MOST_ROUNDS):
        mode = _centred(mode, point)
        rivals, heights = _other_peaks(mode)
        mode = replace(mode, rivals=rivals, heights=heights)
        if not np.any(heights > mode.top + _HIGHER):
            return mode
        mode, point = _demoted(mode), rivals[0]
    raise _failure("The search for the highest peak")


def _demoted(mode: Mode) -> Mode:
    """With its own peak among the rivals, ready to move to a higher one."""
    return replace(mode, rivals=np.concatenate([mode.rivals, np.zeros((1, len(mode.coef)))]))


def _centred(mode: Mode, point: Floats) -> Mode:
    """Whiten near a peak, reach it to full precision, and whiten there."""
    free = np.zeros((1, len(point)))
    for _ in range(_MOST_ROUNDS):
        mode, pull = _whitened(mode, point)
        if pull < _AT_PEAK:
            return mode
        peak = ascend(mode.posterior, free, free, tolerance=1e-16)
        point = peak.theta[0]
        if peak.converged[0]:
            return _whitened(mode, point)[0]
    raise _failure("The fit")


def _whitened(mode: Mode, point: Floats) -> tuple[Mode, float]:
    """With its origin at `point`; and the length of the gradient there."""
    there = mode.posterior.surface(point[None])
    spreads, axes = np.linalg.eigh(there.curvature[0])
    spreads = np.maximum(spreads, 1e-15 * spreads[-1])
    basis, inverse = (axes * spreads**power @ axes.T for power in (-0.5, 0.5))
    top = there.value[0] - np.log(spreads).sum() / 2
    coef, flat = mode.coef + mode.basis @ point, inverse @ (mode.flat - point)
    rivals, pull = (mode.rivals - point) @ inverse, float(np.linalg.norm(there.gradient @ basis))
    return Mode(mode.posterior.moved(point, basis), coef, mode.basis @ basis, top, flat, rivals), pull


def profile(mode: Mode, root: float, only: int | None = None) -> tuple[Mode, Floats, Floats]:
    """The highest mode met; the limits at which each profile has dropped by `root`²/2; and twice its drop at zero.

    With `only`, the other coefficients get NaN.
    """
    size, n = mode.posterior.design.shape
    batch = max(1, int(_WORK_IN_A_BATCH / (n * size * size)), 12 * (size <= 100))
    firsts = range(0, size, batch) if only is None else range(only, only + 1)
    for _ in range(_MOST_ROUNDS):
        limits, statistics = np.full((size, 2), np.nan), np.full(size, np.nan)
        posterior = mode.posterior if is_cheap(mode.posterior) else mode.posterior.bent()
        for start in progress(firsts, "Profiling coefficients"):
            part = slice(start, start + firsts.step)
            normals = mode.basis[part] / mode.se[part, None]
            outward = np.concatenate([-normals, normals])
            starts = _test_starts(mode, normals, mode.coef[part] / mode.se[part], start == 0)
            # Tests and limits climb together, since a small batch costs little more than one ascent.
            level = Level(mode.top, root, np.arange(3 * len(normals)) >= len(normals))
            starts, axes = np.vstack([starts, root * outward]), np.vstack([normals, outward])
            if size >= MANY_COLUMNS:
                starts = approach(posterior, starts, axes, level)
            both = finish(posterior, starts, axes, level=level)
            tests, ends = (Ends._make(field[rows] for field in both) for rows in (~level.slides, level.slides))
            tests = _converged(_highest(mode, tests, normals), "A test")
            if tests.value.max() > mode.top + _HIGHER:
                mode = _summit(_demoted(mode), tests.theta[tests.value.argmax()])
                break
            distances = np.vecdot(_limits(mode, ends, outward, root), outward).reshape(2, -1).T
            limits[part] = mode.coef[part, None] + distances * [-1, 1] * mode.se[part, None]
            statistics[part] = 2 * np.maximum(mode.top - tests.value, 0)
        else:
            return mode, limits, statistics
    raise _failure("The search for the highest peak")


def joint_statistic(mode: Mode, coefficients: list[int]) -> float:
    """Twice the drop of the log posterior when all these slopes are held at zero."""
    fixed, triangle = np.linalg.qr((mode.basis[coefficients] / mode.se[coefficients, None]).T)
    nearest = -fixed @ np.linalg.solve(triangle.T, (mode.coef / mode.se)[coefficients])
    whole = mode.posterior
    posterior = Restricted(whole.family, whole.design, whole.events, whole.trials, whole.offset, fixed=fixed.T)

    def best_from(points: Floats) -> Ends:
        starts = nearest + points - points @ fixed @ fixed.T
        ends = ascend(posterior, starts, np.zeros_like(starts))
        best = np.where(ends.converged, ends.value, -np.inf).argmax(0, keepdims=True)
        return _converged(Ends._make(field[best] for field in ends), "A test")

    best = best_from(np.vstack([nearest, mode.flat, mode.rivals[:_RIVALS_AS_STARTS]]))
    if best.prior_curvature[0] > ONE_PEAK and (bend := whole.prior_curvature(best.theta[0])) > ONE_PEAK:
        best = best_from(np.vstack([best.theta, best.theta + scattered(best.theta, mode.flat, _starts(bend))[:, 0]]))
    return float(2 * max(mode.top - best.value[0], 0))


def _test_starts(mode: Mode, normals: Floats, z: Floats, has_intercept: bool) -> Floats:
    starts, flat = -z[:, None] * normals, np.tile(mode.flat, (len(z), 1))
    if has_intercept:
        flat[0] = np.linalg.solve(mode.basis, -mode.coef)
    # Far out, the quadratic approximation can be a worse start than a model without slopes.
    far = np.flatnonzero(abs(z) > 1)
    if far.size:
        fits = mode.posterior.log_likelihood(np.concatenate([starts[far], flat[[0, -1]]]))
        worse = far[fits[:-2] < np.where(far == 0, fits[-2], fits[-1])]
        starts[worse] = flat[worse]
    return starts


def _limits(mode: Mode, ends: Ends, outward: Floats, root: float) -> Floats:
    """The outermost points above the level. They may lie on another ridge than the mode's, or beyond a rival peak."""
    points, open_ends, level = np.empty(outward.shape), np.arange(len(outward)), mode.top - root * root / 2
    peaks = np.concatenate([0 * outward[:1], mode.rivals[mode.heights > level]])
    farthest = peaks[(outward @ peaks.T).argmax(axis=1)]
    for _ in range(_MOST_ROUNDS):
        normals = outward[open_ends]
        best = _highest(mode, _converged(ends, "A limit")._replace(value=np.full(len(normals), level)), normals)
        is_short = np.vecdot(farthest[open_ends] - best.theta, normals) > _FARTHER
        points[open_ends] = np.where(is_short[:, None], farthest[open_ends], best.theta)
        open_ends = open_ends[is_short | (best.value > level + _HIGHER)]
        if not open_ends.size:
            return points
        sliding = Level(mode.top, root, np.ones(len(open_ends), bool))
        ends = finish(mode.posterior, points[open_ends], outward[open_ends], level=sliding)
    raise _failure("A limit")


def _other_peaks(mode: Mode) -> tuple[Floats, Floats]:
    """The distinct peaks among the known rivals and those found from afar, with their heights, best first."""
    origin, posterior = np.zeros((1, len(mode.coef))), mode.posterior
    prior_curvature, points = posterior.prior_curvature(origin[0]), mode.rivals
    if prior_curvature > ONE_PEAK or _drifts(posterior):
        known = Peaks(origin, np.array([mode.top]), np.zeros(1, np.intp))
        starts = 4 * _starts(prior_curvature) if prior_curvature > ONE_PEAK else 0
        found = explore(posterior, known, origin, origin[:0], mode.flat, starts, depth=3).theta
        points = np.concatenate([points, found])
    if not len(points):
        return points, np.zeros(0)
    # Many of the rough points lie on the flanks of the same few peaks.
    points = points[np.argsort(-posterior.surface(points).value, kind="stable")[:_MOST_RIVALS]]
    peaks, kept = ascend(posterior, points, np.zeros_like(points), tolerance=1e-5, steps=30), list[int]()
    for index in np.argsort(-peaks.value, kind="stable").tolist():
        if np.linalg.norm(np.concatenate([origin, peaks.theta[kept]]) - peaks.theta[index], axis=1).min() > _ELSEWHERE:
            kept.append(index)
    return peaks.theta[kept], peaks.value[kept]


def _starts(prior_curvature: float) -> int:
    return int(min(20 * prior_curvature, _MOST_STARTS))


def _drifts(posterior: Penalised) -> bool:
    """Whether the second step from the mode towards maximum likelihood still moves a row's η by much."""
    design = posterior.design
    local, whitener = posterior.whitened(design @ posterior.local(np.zeros(len(design))).score)
    return bool(abs(whitener @ (design @ local.score) @ whitener @ design).max() > _DRIFT)


def _highest(mode: Mode, ends: Ends, normals: Floats) -> Ends:
    """`ends`, or higher peaks under the same constraints."""
    prior_curvature = np.where(ends.converged, ends.prior_curvature, np.inf)
    for index in np.flatnonzero(ends.converged & (prior_curvature > ONE_PEAK)):
        prior_curvature[index] = mode.posterior.prior_curvature(ends.theta[index])
    suspects = np.flatnonzero((prior_curvature > ONE_PEAK) | (ends.value < mode.heights.max(initial=-np.inf)))
    if not suspects.size:
        return ends
    known = Peaks(ends.theta[suspects], ends.value[suspects], np.arange(len(suspects)))
    hints, starts = mode.rivals[:_RIVALS_AS_STARTS], _starts(prior_curvature.max())
    found = explore(mode.posterior, known, normals[suspects], hints, mode.flat, starts, depth=2)
    bar = np.where(ends.converged, ends.value + _HIGHER, -np.inf)
    # The values are rough, so a peak that seems a little lower may yet be higher.
    rivals = np.flatnonzero(found.value > bar[suspects[found.owner]] - _ROUGHNESS)
    if not rivals.size:
        return ends
    challenged = suspects[found.owner[rivals]]
    polished = finish(mode.posterior, found.theta[rivals], normals[challenged])
    result = Ends._make(map(np.copy, ends))
    for winner in np.argsort(polished.value, kind="stable"):
        if polished.value[winner] > bar[challenged[winner]]:
            result.overwrite(challenged[winner], polished, winner)
    return result


def _converged(ends: Ends, what: str) -> Ends:
    if not ends.converged.all():
        raise _failure(what)
    return ends


def _failure(what: str) -> AccuracyError:
    return AccuracyError(
        f"{what} did not converge. Look for extreme values of a predictor, merge levels that have only a row or two, "
        "or leave out a term that separates the outcomes."
    )
