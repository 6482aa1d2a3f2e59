"""Newton's method with a trust region, for a batch of peaks, constrained peaks and profile limits of one posterior."""

from typing import NamedTuple, cast

import numpy as np

from jeffreys.linear.glm.penalised import Curvature, Penalised, Surface
from jeffreys.numerics.blocks import Floats, Mask

_CHEAP_HESSIAN = 1e5
"""Up to this many rows times columns cubed, the exact Hessian is used from the start."""
_ON_RIDGE = 0.05  # with less than this left to gain, a point may slide towards its limit
_APPROACH_STEPS = 4
_QUIET = 1e-7  # more rounding error than this in a log posterior could show in a limit's digits
_DIM, _BLIND = 1e-3, 0.1
"""As a lone row loses its weight, rounding hides the prior's fall, and the surface looks like a plateau. An ascent
stops at the first rounding error, to go on in other coordinates, and takes no step to the second."""
_MOST_WHITENINGS = 4
_LIMIT_TOLERANCE = 2e-5
"""The last step to a limit is at most this many standard errors. What then remains is of the order of its square."""


class Level(NamedTuple):
    """The log posterior at its peak, which is at the origin, and the signed root of twice the drop to a limit."""

    top: float
    root: float
    slides: Mask
    """Which ascents of the batch look for a limit."""


class Ends(NamedTuple):
    """Where each ascent of a batch ended."""

    theta: Floats
    value: Floats
    prior_curvature: Floats
    noise: Floats
    converged: Mask

    def overwrite(self, row: int, other: "Ends", other_row: int) -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[row] = theirs[other_row]


def ascend(
    posterior: Penalised,
    starts: Floats,
    normals: Floats,
    *,
    level: Level | None = None,
    tolerance: float = 1e-8,
    radius: float = 3,
    steps: int = 300,
    rough: bool = False,
) -> Ends:
    """Climb from each start without moving along its normal, which is a unit vector or zero.

    Args:
        posterior: Its coordinates should be roughly in standard errors.
        starts: One row for each ascent.
        normals: For each ascent, the direction in which it is held fixed.
        level: With this, some also slide along their normals until the best value there has dropped to the level.
        tolerance: An ascent ends with a step that promises to gain less than half of this.
        radius: The least length allowed for the first step.
        steps: When to give up.
        rough: Whether to make do with a curvature that is cheap and always concave, but slow to finish.
    """
    count, size = starts.shape
    ends = Ends(starts.copy(), np.empty(count), np.empty(count), np.empty(count), np.zeros(count, bool))
    running, trial, theta = np.arange(count), starts, starts
    reach, inside = np.maximum(radius, _length(starts)), np.zeros(count)
    restarted, here = np.ones(count, bool), None
    patience = 0 if is_cheap(posterior) else 4 + size // 4
    for step in range(steps):
        kind: Curvature = "rough" if rough else "exact" if step >= patience and posterior.power else "information"
        there = posterior.surface(trial, kind)
        here = there if here is None else here
        better = (there.value >= here.value - np.minimum(here.noise, there.noise)) & ~_is_noisy(there, _BLIND)
        better |= restarted
        stride = _length(trial - theta)
        if better.all():
            reach, theta, here = np.maximum(reach, 2 * stride), trial, there
        else:
            reach = np.where(better, np.maximum(reach, 2 * stride), np.minimum(reach, stride) / 4)
            theta, here = np.where(better[:, None], trial, theta), _either(better, there, here)
        move, tangent, gain = _newton(here, normals, reach, is_concave=kind != "exact" or _is_concave(here))
        done, value = gain < tolerance + 100 * np.minimum(here.noise, 1e-3) ** 2, here.value + gain / 2
        trial, restarted = theta + move, np.zeros(len(theta), bool)
        if level:
            distance = np.vecdot(theta, normals)
            inside = np.where(here.value > level.top - level.root**2 / 2, np.maximum(inside, distance), inside)
            slide, is_near = _slide(level, value, np.vecdot(here.gradient, tangent), distance, inside, here.noise)
            slides = level.slides[running]
            restarted = slides & better & (gain < _ON_RIDGE)
            trial += (slide * restarted)[:, None] * tangent
            done &= (is_near & better) | ~slides
        converged = done & ~(lost := is_lost(here))
        if lost.any():
            done, trial, value = done | lost, np.where(lost[:, None], theta, trial), np.where(lost, here.value, value)
        if done.any():
            finished = running[done]
            for field, found in zip(ends, (trial, value, here.prior_curvature, here.noise, converged), strict=True):
                field[finished] = found[done]
            if len(finished) == len(running):
                return ends
            going = ~done
            running, trial, theta, normals = running[going], trial[going], theta[going], normals[going]
            reach, inside, restarted = reach[going], inside[going], restarted[going]
            here = Surface(*(part[going] for part in here))
    assert here is not None
    ends.theta[running], ends.value[running] = theta, here.value
    ends.prior_curvature[running], ends.noise[running] = here.prior_curvature, here.noise
    return ends


def is_lost(points: Surface | Ends) -> Mask:
    """Whether rounding hides the way on from each point."""
    return _is_noisy(points, _DIM)


def _is_noisy(points: Surface | Ends, allowed: float) -> Mask:
    """Whether the rounding error exceeds what is `allowed`, which grows with a very large log posterior."""
    return points.noise > allowed * (1 + 1e-6 * abs(points.value))


def is_cheap(posterior: Penalised) -> bool:
    """Whether the exact Hessian costs so little that every step should use it."""
    return posterior.design.size * len(posterior.design) ** 2 <= _CHEAP_HESSIAN


def approach(posterior: Penalised, starts: Floats, normals: Floats, level: Level) -> Floats:
    """Better starts for `ascend`, from steps that need no matrix for each point. `posterior` is `bent`.

    The prior's change is taken as ½ Σ h (log w − log w₀), with each row's leverage h held at its value at the origin,
    plus the quadratic that the bend adds. Each step solves its problem for the curvature at the origin.
    """
    assert posterior.bend is not None
    design, centre = posterior.design, posterior.local(np.zeros(starts.shape[1]))
    shares = posterior.power * centre.weight * np.einsum("kn,kn->n", design, design)
    stiffness = shares * (1 - shares / posterior.power) * centre.slope**2
    curvature = posterior.bend @ posterior.bend
    inverse = np.linalg.inv(curvature)
    across = normals @ inverse
    theta, length = starts, np.vecdot(across, normals)
    with np.errstate(all="ignore"):
        for _ in range(_APPROACH_STEPS):
            rise, gradient = -centre.log_likelihood, np.zeros(theta.shape)
            for rows in posterior.blocks(len(theta)):
                local, shift = posterior.local(theta, rows), theta @ design[:, rows]
                prior = np.log(local.weight / centre.weight[rows]) @ shares[rows] + shift**2 @ stiffness[rows] / 2
                rise = rise + local.log_likelihood + prior
                gradient += (local.score + shares[rows] * local.slope + stiffness[rows] * shift) @ design[:, rows].T
            peak = theta + gradient @ inverse
            height = rise + np.vecdot(gradient, peak - theta) / 2
            to_level = np.sqrt((level.root**2 + 2 * height) / length)
            before = theta
            theta = (
                peak + np.where(level.slides, to_level, np.vecdot(starts - peak, normals) / length)[:, None] * across
            )
        return np.where((_length(theta - before) < _ON_RIDGE)[:, None], theta, starts)


def finish(posterior: Penalised, starts: Floats, normals: Floats, level: Level | None = None) -> Ends:
    """`ascend` to full accuracy. Where the information is far from the identity, go on in coordinates that suit it."""
    ends = ascend(posterior, starts, normals, level=level)
    for row in np.flatnonzero(~ends.converged | _is_noisy(ends, _QUIET)).tolist():
        moved, basis, theta = posterior, np.eye(starts.shape[1]), ends.theta[row]
        for _ in range(_MOST_WHITENINGS):
            step = moved.whitened(theta)[1].T
            moved, basis = moved.moved(np.zeros(len(step)), step), basis @ step
            rise, normal = np.linalg.slogdet(basis)[1], normals[row, None] @ basis
            own = level and Level(level.top + rise, level.root, level.slides[row, None])
            again = ascend(moved, np.linalg.solve(step, theta)[None], normal / _length(normal), level=own)
            theta = again.theta[0]
            if not is_lost(again)[0]:
                break
        ends.overwrite(row, again._replace(theta=again.theta @ basis.T, value=again.value - rise), 0)
    return ends


def _is_concave(here: Surface) -> bool:
    """Whether the surface is clearly concave at every point, in coordinates that are roughly in standard errors."""
    try:
        np.linalg.cholesky(here.curvature - 0.01 * np.eye(here.gradient.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True


def _either(chosen: Mask, first: Surface, second: Surface) -> Surface:
    return Surface(*(np.where(chosen, a.T, b.T).T for a, b in zip(first, second, strict=True)))


def _length(vectors: Floats) -> Floats:
    return cast(Floats, np.sqrt(np.vecdot(vectors, vectors)))


def _newton(here: Surface, normals: Floats, reach: Floats, is_concave: bool) -> tuple[Floats, Floats, Floats]:
    """The step within the constraint; the ridge's direction across it; and twice the gain that a full step promises."""
    stiffness = abs(here.curvature).max(axis=(1, 2))[:, None]
    pull = (here.curvature @ normals[..., None])[..., 0]
    own = np.vecdot(pull, normals)[:, None]
    pull -= own * normals
    gradient = here.gradient - np.vecdot(here.gradient, normals)[:, None] * normals
    # The curvature across the normal, with the normal as one more axis that nothing pushes along.
    cut = normals[:, :, None] * (pull + (own - stiffness) / 2 * normals)[:, None]
    curvature = here.curvature - cut - cut.transpose(0, 2, 1)
    if is_concave:
        curvature += 1e-14 * stiffness[..., None] * np.eye(normals.shape[1])
        steps = np.linalg.solve(curvature, np.stack([gradient, pull], axis=-1))
        gain = abs(np.vecdot(gradient, steps[..., 0]))
        steps[..., 0] *= (reach / np.maximum(reach + 1e-100, _length(steps[..., 0])))[:, None]
    else:
        curvatures, axes = np.linalg.eigh(curvature)
        curvatures = np.maximum(abs(curvatures), 1e-15 * stiffness)  # uphill, whichever way the surface bends
        slopes, coupling = (np.stack([gradient, pull], axis=1) @ axes).transpose(1, 0, 2)
        bounded = slopes / np.maximum(curvatures, abs(slopes) / (reach + 1e-100)[:, None])
        steps = axes @ np.stack([bounded, coupling / np.maximum(curvatures, 1e-6 * stiffness)], axis=-1)
        gain = np.vecdot(slopes, slopes / curvatures)
    steps -= normals[..., None] * (normals[:, None] @ steps)
    return steps[..., 0], normals - steps[..., 1], gain


def _slide(
    level: Level, value: Floats, slope: Floats, distance: Floats, inside: Floats, noise: Floats
) -> tuple[Floats, Mask]:
    """Newton's step on the signed root, which is nearly linear; kept beyond `inside`, the farthest point above."""
    root = np.sqrt(2 * np.maximum(level.top - value, 1e-12))
    slide = (level.root - root) * root / np.maximum(-slope, 1e-12)
    is_near = (abs(slide) < _LIMIT_TOLERANCE * min(1, level.root) + noise / level.root) & (root > level.root / 2)
    slide = np.where(root > level.root / 100, np.clip(slide, -distance / 2, distance), distance)
    return np.where((distance + slide > inside) | is_near | (slide > 0), slide, (inside - distance) / 2), is_near
