"""`jf.learn_prior`: the typical lift and the share of nulls, from past experiments."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from jeffreys.errors import InputError
from jeffreys.hypothesis.ztest.kernel import log_bf
from jeffreys.numerics.blocks import Floats, scalar
from jeffreys.options import FileOptions, Reported
from jeffreys.results import words
from jeffreys.results.call import records_call
from jeffreys.results.display import Columns, Result, View

FEWEST_EXPERIMENTS = 20
_HALF_CHI2 = special.chdtri(1, 0.05) / 2
"""A 95% interval holds the values whose profile log likelihood is within this of its peak."""
_LEAST_GAIN = special.chdtri(2, 0.01) / 2
"""The gain in log likelihood over no lifts at all that two more parameters give by chance under once in 100 times."""
_WIDEST_INTERVAL = 10
"""A scale that is open by more than this factor leaves a Bayes factor open by a whole grade."""
_GRID = 25
_LARGEST_LOG_LIFT, _ERROR_RANGE = 100, 1e12
"""Far beyond any experiment, and small enough for the likelihood to stay in range."""


@dataclass(frozen=True, repr=False, eq=False)
class LearntPrior(Result):
    """How past experiments turned out. As a number it is the typical lift, so it is accepted wherever `lift` is."""

    scale: float
    """The standard deviation of the log lift, among the experiments that had one."""
    null_share: float
    """The share of experiments without a lift."""
    scale_interval: tuple[float, float]
    """The 95% profile-likelihood interval."""
    null_share_interval: tuple[float, float]
    n: int
    dropped: int

    @property
    def lift(self) -> float:
        """The typical lift, exp(scale) − 1."""
        return float(np.expm1(self.scale))

    def __float__(self) -> float:
        return self.lift

    def cdf(self, lift: ArrayLike) -> Floats:
        """The distribution function of the real lifts. With `icdf`, it lets `jf.design` take this as the effect."""
        with np.errstate(divide="ignore"):
            return np.asarray(special.ndtr(np.log1p(np.maximum(np.asarray(lift, float), -1.0)) / self.scale))

    def icdf(self, q: ArrayLike) -> Floats:
        """The quantiles of the real lifts."""
        return np.asarray(np.expm1(self.scale * special.ndtri(np.asarray(q, float))))

    def columns(self) -> Columns:
        names = "scale_low", "scale_high", "null_share_low", "null_share_high"
        ends = dict(zip(names, (*self.scale_interval, *self.null_share_interval), strict=True))
        return {name: getattr(self, name) for name in ("lift", "scale", "null_share", "n", "dropped")} | ends

    def view(self) -> View:
        lifts = [words.number(100 * np.expm1(scale)) for scale in (self.scale, *self.scale_interval)]
        facts = [
            ("Data", words.rows_used(self.n, "experiment", self.dropped)),
            ("Typical lift", "{}%, 95% interval [{}%, {}%]".format(*lifts)),
            ("No lift in", "{:.1%}, 95% interval [{:.1%}, {:.1%}]".format(self.null_share, *self.null_share_interval)),
        ]
        return View("Prior learnt from past experiments", facts)

    def conclusion(self) -> str:
        return (
            f"An estimated {self.null_share:.0%} of these experiments had no lift. In the others it was typically "
            f"{words.number(100 * self.lift)}%, up or down."
        )


@records_call
def learn_prior(
    log_lifts: Reported, standard_errors: Reported, *, data: Any = None, **file: Unpack[FileOptions]
) -> LearntPrior:
    """The typical lift and the share of nulls, from past experiments. Give them all, the failures too.

    It maximises Π(π0·N(0, se²) + (1 − π0)·N(0, se² + scale²)). It refuses fewer than 20 experiments, estimates that
    chance alone could give, and those that leave the scale open by a factor of 10.

    Args:
        log_lifts: Each experiment's observed log(mean of the arm/mean of the control), which is the column log_lift of
            `experiment`. With `data`, the name of their column.
        standard_errors: Their standard errors.
        data: A path or a frame.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> prior = jf.learn_prior("log_lift", "standard_error", data="examples/past.csv")
        >>> round(prior.lift, 3), round(prior.null_share, 2)
        (0.036, 0.71)

    References:
        Deng (2015), doi:10.1145/2740908.2742563.
    """
    from jeffreys.data import table

    columns = table.load(data, {"log_lifts": log_lifts, "standard_errors": standard_errors}, {}, file).rows()
    if len(columns) < 2:
        raise InputError("Give both log_lifts and standard_errors.")
    complete = ~np.isnan(columns["log_lifts"]) & ~np.isnan(columns["standard_errors"])
    estimates, errors = columns["log_lifts"][complete], columns["standard_errors"][complete]
    if not np.all((abs(estimates) < _LARGEST_LOG_LIFT) & (errors > 1 / _ERROR_RANGE) & (errors < _ERROR_RANGE)):
        raise InputError(
            "Each standard error must be finite and above 0, and each log lift between -100 and 100. A lift of 5% is "
            "log(1.05) = 0.0488."
        )
    if len(errors) < FEWEST_EXPERIMENTS:
        raise InputError(
            f"A prior needs at least {FEWEST_EXPERIMENTS} past experiments, and these are {len(errors)}. Until there "
            "are more, give a typical lift yourself."
        )
    return LearntPrior(*_fit(estimates, errors), len(errors), int(np.count_nonzero(~complete)))


def _fit(estimates: Floats, errors: Floats) -> tuple[float, float, tuple[float, float], tuple[float, float]]:
    """The likelihood is concave in the share, which is profiled out. Over the log scale it may have several peaks."""
    from scipy import optimize

    z, precision = estimates / errors, errors**-2

    def mixture(log_scale: float) -> tuple[Floats, Floats, float]:
        """The likelihoods under H0 and H1, each relative to the larger, and the log of the product of those."""
        evidence = log_bf(0, scalar(np.exp(log_scale)), z, precision)
        larger = np.maximum(evidence, 0)
        return np.exp(-larger), np.exp(evidence - larger), float(larger.sum())

    def height(share: float, null: Floats, real: Floats, offset: float) -> float:
        return float(np.log(real + share * (null - real)).sum()) + offset

    def profile(log_scale: float) -> tuple[float, float]:
        null, real, offset = mixture(log_scale)
        gap, ends = null - real, (0.5 / len(z), 1 - 0.5 / len(z))  # a share of 0 or 1 would overrule any later data

        def slope(share: float) -> float:
            return float((gap / (real + share * gap)).sum())

        share = ends[0] if slope(ends[0]) <= 0 else ends[1] if slope(ends[1]) >= 0 else optimize.brentq(slope, *ends)
        return height(share, null, real, offset), share

    def peak(function: Any, low: float, high: float) -> Any:
        return optimize.minimize_scalar(lambda x: -function(x), bounds=(low, high), options={"xatol": 1e-7})

    grid = np.linspace(np.log(errors.min() / 30), np.log(30 * np.hypot(estimates, errors).max()), _GRID)
    top = int(np.argmax([profile(point)[0] for point in grid]))
    best = peak(lambda x: profile(x)[0], grid[max(top - 1, 0)], grid[min(top + 1, _GRID - 1)]).x
    gain, share = profile(best)
    if gain < _LEAST_GAIN:
        raise InputError(
            "These estimates vary no more than their standard errors explain, so they say nothing of how large a real "
            "lift is. Add more or larger experiments, or give a typical lift yourself."
        )

    def end(function: Any, inside: float, limit: float) -> float:
        def excess(x: float) -> float:
            return float(function(x) - gain + _HALF_CHI2)

        return limit if excess(limit) >= 0 else float(optimize.brentq(excess, inside, limit, xtol=1e-5))

    low, high = (end(lambda x: profile(x)[0], best, limit) for limit in (grid[0], grid[-1]))
    if high - low > np.log(_WIDEST_INTERVAL):
        raise InputError(
            f"These experiments leave the typical lift open, from {np.expm1(np.exp(low)):.2%} to "
            f"{np.expm1(min(np.exp(high), 10)):.2%}. Add more of them, or give a typical lift yourself."
        )

    def at_share(fixed: float) -> float:
        return float(-peak(lambda x: height(fixed, *mixture(x)), low, high).fun)

    shares = (end(at_share, share, limit) for limit in (1e-12, 1 - 1e-12))
    return (
        float(np.exp(best)),
        share,
        (float(np.exp(low)), float(np.exp(high))),
        (round(next(shares), 6), round(next(shares), 6)),
    )
