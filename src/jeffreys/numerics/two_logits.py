"""Two binomial samples with logits β ± ψ/2: the marginal density of ψ, and that of the log risk ratio.

ψ has a normal prior about zero. β has either such a prior too, or the Jeffreys prior of a baseline logit β + lean·ψ,
which is the likelihood of a third sample: half a success and half a failure. With no priors at all, ψ is the difference
of the logits of two beta variables. Every log density is measured from an `Anchor` near its peak, so that it is small
where it matters.
"""

from functools import partial, reduce
from operator import add
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys.numerics.blocks import ONE, ZERO, Floats, elementwise, patch, scalar
from jeffreys.numerics.concave import find_peak, log_falling_area, widening_edges
from jeffreys.numerics.logistic import bell_width, below_tangent, log_bell_area, score
from jeffreys.numerics.quadrature import log_integral_line, log_integral_positive

BLOCK = 2048
_WIDEST_LOGIT = 60.0
_WIDEST_DIFFERENCE = scalar(400)
"""These bracket the searches for a peak, far beyond the logits that 1e15 trials can give."""
_LEAST_ROOT = 1e-30
"""Roots of a log risk ratio that are nearer to zero stand for the limit there."""


class Arms(NamedTuple):
    """Successes and failures of each sample, and the priors."""

    s1: Floats
    f1: Floats
    s2: Floats
    f2: Floats
    beta_precision: Floats
    psi_precision: Floats
    baseline_trials: Floats = ZERO
    """1 for the Jeffreys prior on the baseline, and else 0. It is one number for a whole batch."""
    lean: Floats = ZERO
    """The baseline's place between the two logits: 1/2 at the first sample's, and −1/2 at the second's."""

    def samples(self, beta: Floats, psi: Floats) -> list[Floats]:
        """The trials and the logit of one sample after another."""
        half = psi / 2
        arms = [self.s1 + self.f1, beta + half, self.s2 + self.f2, beta - half]
        return [*arms, self.baseline_trials, beta + self.lean * psi] if self.baseline_trials else arms


class Anchor(NamedTuple):
    """A point on the ridge of the joint density."""

    beta: Floats
    psi: Floats
    tilt: Floats
    """dβ/dψ along the ridge."""
    slope: Floats
    """Of the ridge's log height."""
    curvature: Floats


def log_area(*arms: Floats) -> Floats:
    """log ∫ f(ψ)/f(0) dψ, where f is the marginal density of ψ."""
    top = _summit(Arms(*arms))
    width = 1 / np.sqrt(top.curvature)
    area = patch(0 * width, width <= 2, partial(log_integral_line, log_marginal), 0 * width, width, *top, *arms)
    area = patch(area, width > 2, _log_area_of_plateau, *top, *arms)
    return area - log_marginal(-top.psi, *top, *arms)


def log_area_against(*arms: Floats) -> tuple[Floats, Floats]:
    """The log area over the half line that the data contradict, and a number with the sign of the other half."""
    null = _ridge(ZERO, Arms(*arms))
    area = log_falling_area(_toward, abs(null.slope), null.curvature, np.copysign(1.0, -null.slope), *null, *arms)
    return area - log_marginal(ZERO, *null, *arms), null.slope


def _log_area_of_plateau(*args: Floats) -> Floats:
    """Empty cells leave a cliff on one side and a wide prior on the other, so each side gets its own scale."""
    precision = _unpacked(args)[1].psi_precision
    reach = 50 + 8 / np.sqrt(precision + (precision == 0))
    return np.logaddexp(*(log_integral_positive(_outward, ONE, reach, side, *args) for side in (ONE, -ONE)))


def _outward(u: Floats, log_u: Floats, direction: Floats, *args: Floats) -> Floats:
    return log_u + _toward(u, direction, *args)


def _toward(distance: Floats, direction: Floats, *args: Floats) -> Floats:
    return log_marginal(direction * distance, *args)


def anchored(side: int, *arms: Floats) -> tuple[Floats, ...]:
    """The arguments of the densities below, for ψ on one `side` of zero or on both."""
    samples = Arms(*arms)
    psi = _summit(samples).psi
    return (*_ridge(psi * (side * psi >= 0), samples), *arms)


def log_psi_density(psi: Floats, *args: Floats) -> Floats:
    """The unnormalised log density of ψ."""
    return log_marginal(psi - args[1], *args)


def psi_edges(side: int, *args: Floats) -> list[Floats]:
    """Where to begin tabulating it."""
    anchor, _ = _unpacked(args)
    return widening_edges(log_psi_density, anchor.psi, _width(anchor), side, *args)


def log_marginal(step: Floats, *args: Floats) -> Floats:
    """The log marginal likelihood at ψ = anchor + `step`, with the baseline integrated out."""
    return elementwise(_log_marginal, step, *args)


def _log_marginal(step: Floats, *args: Floats) -> Floats:
    anchor, arms = _unpacked(args)
    psi = anchor.psi + step
    beta = _best_beta(anchor.beta + anchor.tilt * step, psi, arms)
    slope, curvature = _beta_derivatives(beta, psi, *arms)
    spread = log_bell_area(slope, curvature, arms.beta_precision, *arms.samples(beta, psi))
    return _log_joint(beta - anchor.beta, step, anchor, arms) + spread


def _log_joint(shift: Floats, step: Floats, anchor: Anchor, arms: Arms) -> Floats:
    """The log density at β = anchor + `shift` and ψ = anchor + `step`, less that at the anchor."""
    beta_slope, psi_slope, *_ = _gradient(anchor.beta, anchor.psi, arms)
    height = shift * (beta_slope - arms.beta_precision * shift / 2) + step * (psi_slope - arms.psi_precision * step / 2)
    samples, moves = arms.samples(anchor.beta, anchor.psi), arms.samples(shift, step)[1::2]
    return height - reduce(add, map(below_tangent, samples[::2], samples[1::2], moves))


def _unpacked(args: tuple[Floats, ...]) -> tuple[Anchor, Arms]:
    return Anchor(*args[:5]), Arms(*args[5:])


def _width(anchor: Anchor) -> Floats:
    return 1 / (np.sqrt(anchor.curvature) + abs(anchor.slope) / 4)


def _gradient(beta: Floats, psi: Floats, arms: Arms) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The joint log density's slopes in β and ψ, and the information of each sample and of the baseline's prior."""
    half = psi / 2
    slope1, error1, information1 = score(arms.s1, arms.f1, beta + half)
    slope2, error2, information2 = score(arms.s2, arms.f2, beta - half)
    beta_slope = (slope1 + slope2) + (error1 + error2)
    psi_slope = ((slope1 - slope2) + (error1 - error2)) / 2 - arms.psi_precision * psi
    if not arms.baseline_trials:
        return beta_slope - arms.beta_precision * beta, psi_slope, information1, information2, arms.beta_precision
    pull = np.tanh((beta + arms.lean * psi) / 2) / 2
    return beta_slope - pull, psi_slope - arms.lean * pull, information1, information2, 0.25 - pull * pull


def _beta_derivatives(beta: Floats, psi: Floats, *arms: Floats) -> tuple[Floats, Floats]:
    slope, _, first, second, baseline = _gradient(beta, psi, Arms(*arms))
    return slope, first + second + baseline


def _best_beta(guess: Floats, psi: Floats, arms: Arms) -> Floats:
    limit = abs(psi) / 2 + _WIDEST_LOGIT
    return find_peak(_beta_derivatives, guess, -limit, limit, psi, *arms)


def _observed(successes: Floats, failures: Floats) -> tuple[Floats, Floats]:
    """A sample's logit and its information, both finite."""
    return np.log((successes + 0.5) / (failures + 0.5)), 1 / (1 / (successes + 0.5) + 1 / (failures + 0.5))


def _ridge(psi: Floats, arms: Arms) -> Anchor:
    (logit1, weight1), (logit2, weight2) = _observed(arms.s1, arms.f1), _observed(arms.s2, arms.f2)
    guess = (weight1 * (logit1 - psi / 2) + weight2 * (logit2 + psi / 2)) / (weight1 + weight2 + arms.beta_precision)
    beta = _best_beta(guess, psi, arms)
    beta_slope, psi_slope, first, second, baseline = _gradient(beta, psi, arms)
    total = first + second + baseline + 1e-300
    tilt = ((second - first) / 2 - arms.lean * baseline) / total
    shared = first * (0.5 - arms.lean) ** 2 + second * (0.5 + arms.lean) ** 2
    curvature = (first * second + baseline * shared) / total + arms.psi_precision
    return Anchor(beta, psi + 0 * beta, tilt, psi_slope + tilt * beta_slope, curvature)


def _ridge_derivatives(psi: Floats, *arms: Floats) -> tuple[Floats, Floats]:
    point = _ridge(psi, Arms(*arms))
    return point.slope, point.curvature


def _summit(arms: Arms) -> Anchor:
    (logit1, weight1), (logit2, weight2) = _observed(arms.s1, arms.f1), _observed(arms.s2, arms.f2)
    guess = (logit1 - logit2) / (1 + arms.psi_precision * (1 / weight1 + 1 / weight2))
    return _ridge(find_peak(_ridge_derivatives, guess, -_WIDEST_DIFFERENCE, _WIDEST_DIFFERENCE, *arms), arms)


def psi_of_log_ratio(log_ratio: Floats, beta: Floats) -> tuple[Floats, Floats]:
    """The ψ at which log(p1/p2) is λ = `log_ratio`, given β, and its slope in β: ψ = λ + 2·asinh(e^β·sinh(λ/2))."""
    size = abs(log_ratio)
    with np.errstate(divide="ignore"):
        log_sinh = beta + size / 2 + np.log(-np.expm1(-size) / 2)
    sinh, sign = np.exp(np.minimum(log_sinh, 30.0)), np.copysign(2.0, log_ratio)
    return log_ratio + sign * (np.arcsinh(sinh) + np.maximum(log_sinh - 30, 0)), sign * sinh / np.sqrt(1 + sinh * sinh)


def signed_square(root: Floats) -> Floats:
    """The log risk ratio at a `root`, the coordinate in which it is tabulated.

    Under the Jeffreys prior its density has a pole at zero if no trial failed, and a cusp if few did. The density of
    its root has neither.
    """
    return root * abs(root)


def signed_root(log_ratio: Floats) -> Floats:
    """The inverse of `signed_square`."""
    return np.copysign(np.sqrt(abs(log_ratio)), log_ratio)


def log_square_slope(root: Floats) -> Floats:
    """The log slope of `signed_square`."""
    return cast(Floats, np.log(2 * np.maximum(abs(root), _LEAST_ROOT)))


def log_root_density(root: Floats, *args: Floats) -> Floats:
    """The unnormalised log density of the signed root of log(p1/p2). β must have a proper prior."""
    log_ratio = np.copysign(np.maximum(root * root, _LEAST_ROOT**2), root)
    return _log_ratio_density(log_ratio, *args) + log_square_slope(root)


def root_edges(side: int, *args: Floats) -> list[Floats]:
    """Where to begin tabulating it."""
    anchor, arms = _unpacked(args)
    logit1, logit2 = anchor.beta + anchor.psi / 2, anchor.beta - anchor.psi / 2
    q1, q2 = special.expit(-logit1), special.expit(-logit2)
    along = (q1 + q2) / 2 + anchor.tilt * (q1 - q2)
    across = (q1 - q2) / np.sqrt(_beta_derivatives(anchor.beta, anchor.psi, *arms)[1])
    width = np.hypot(along * np.minimum(_width(anchor), 2.0), across)
    centre = special.log_expit(logit1) - special.log_expit(logit2)
    # The height at the centre decides how far the tails reach, so it is kept off the pole.
    centre = np.copysign(np.maximum(abs(centre), width / 4), side or centre)
    edges = [signed_root(edge) for edge in widening_edges(_log_ratio_density, centre, width, side, *args)]
    return [*edges, *(np.clip(end, edges[-2], edges[-1]) for end in (-_LEAST_ROOT, _LEAST_ROOT))]


def _log_ratio_density(log_ratio: Floats, *args: Floats) -> Floats:
    return elementwise(_log_area_at_ratio, log_ratio, *args)


def _log_area_at_ratio(log_ratio: Floats, *args: Floats) -> Floats:
    anchor, arms = _unpacked(args)
    limit = abs(log_ratio) + _WIDEST_LOGIT - 2 * np.log(_LEAST_ROOT)
    beta = find_peak(_derivatives_at_ratio, anchor.beta, -limit, limit, log_ratio, *arms)
    curvature = _derivatives_at_ratio(beta, log_ratio, *arms)[1]
    width = bell_width(curvature, arms.beta_precision)
    return log_integral_line(_log_joint_at_ratio, beta - anchor.beta, width, log_ratio, *args)


def _derivatives_at_ratio(beta: Floats, log_ratio: Floats, *arms: Floats) -> tuple[Floats, Floats]:
    """Along the curve of one risk ratio."""
    samples = Arms(*arms)
    psi, turn = psi_of_log_ratio(log_ratio, beta)
    beta_slope, psi_slope, first, second, baseline = _gradient(beta, psi, samples)
    priors = baseline * (1 + samples.lean * turn) ** 2 + samples.psi_precision * turn * turn
    curvature = first * (1 + turn / 2) ** 2 + second * (1 - turn / 2) ** 2 + priors
    # log(dψ/dλ) rises with β where the rates are high, until the curve turns.
    straight = 1 - turn * turn / 4
    stretch = special.expit(beta - abs(psi) / 2) * straight
    # Where the curve's own curvature flattens the density it is left out, which keeps the curvature positive.
    bent = np.maximum(-psi_slope * turn * straight, 0) + stretch * turn * turn / 2
    return beta_slope + turn * psi_slope + stretch, curvature + bent


def _log_joint_at_ratio(shift: Floats, log_ratio: Floats, *args: Floats) -> Floats:
    anchor, arms = _unpacked(args)
    beta = anchor.beta + shift
    psi = psi_of_log_ratio(log_ratio, beta)[0]
    # dψ/dλ is 2/(q1 + q2).
    failing = np.logaddexp(special.log_expit(-beta - psi / 2), special.log_expit(psi / 2 - beta))
    return _log_joint(shift, psi - anchor.psi, anchor, arms) - failing
