"""The test of Kendall's τ (van Doorn, Ly, Marsman and Wagenmakers 2018)."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import gammaln, log_ndtr, xlogy

from jeffreys import checks
from jeffreys.data.in_memory import Rows
from jeffreys.data.summary import UNKEYED, Source
from jeffreys.hypothesis import base
from jeffreys.hypothesis.base import Description
from jeffreys.hypothesis.correlation import concordance, pairs
from jeffreys.hypothesis.correlation.concordance import EXACT_UP_TO, Concordance
from jeffreys.hypothesis.correlation.matrix import Pairs
from jeffreys.hypothesis.correlation.test import CorrelationEvidence, StretchedBeta
from jeffreys.hypothesis.evidence import History
from jeffreys.hypothesis.tally import Tally, blanked, reasons
from jeffreys.numerics import special
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.numerics.concave import find_peak, widening_edges
from jeffreys.numerics.special import log_cosh
from jeffreys.results import words
from jeffreys.results.display import plain
from jeffreys.results.distribution import Link, Tabulated, half_line

_WIDEST = 1e6
"""A wider prior piles so much at τ = ±1 that a likelihood which is negligible there could still matter."""
_LOOKS = 60
"""Each point of the history ranks its rows anew."""


@dataclass(frozen=True)
class Yoked(StretchedBeta):
    """The prior on τ under which ρ = sin(πτ/2), as for normal data, is a stretched beta."""

    def name(self) -> str:
        return f"sin(πτ/2) ~ stretched beta of width κ = {words.setting(self.kappa, 'kappa')}"

    def _log_shape(self, effect: Floats) -> Floats:
        cosine = np.sin(np.pi / 2 * np.maximum(1 - abs(effect), 0))
        return np.asarray(xlogy(2 / self.kappa - 1, cosine) + np.log(np.pi / 2), float)


@dataclass(frozen=True)
class KendallTest(base.Test):
    """τ_b·n(n − 1)/2 over its standard deviation without ties is taken as N(1.5·τ·√n, 1)."""

    prior: Yoked
    fit: pairs.Fit
    """Its `r` is τ_b."""
    counts: Concordance
    contrast: str

    def describe(self) -> Description:
        setting, name = (self.contrast, *self.prior.hypotheses(), str(self.prior)), "rank correlation"
        return Description("Rank correlation test (Kendall)", *setting, "τ", "τ", name, unit="pair", scale_name="κ")

    def worth(self, n: float) -> str:
        """Why `n` pairs count as fewer, or "" if they do not."""
        return f"many ties, so the pairs count as {words.number(float(self.fit.n))} untied ones" * bool(self.fit.n < n)

    def scale_curve(self) -> base.ScaleCurve:
        return base.ScaleCurve(partial(_log_bf, self.prior.side), (self.fit.r, self.fit.n), _WIDEST)

    def scale_range(self) -> tuple[Floats, Floats]:
        return 2 / self.fit.n, 2 * np.sin(np.pi / 2 * self.fit.r) ** 2

    def statistic(self) -> Floats:
        return self.fit.r

    def estimate(self) -> Floats:
        return self.fit.r

    def standard_error(self) -> Floats:
        return 1 / (1.5 * np.sqrt(self.fit.n))

    def posterior(self) -> Tabulated:
        return _posterior(self.prior.side, self.prior.kappa, self.fit.r, self.fit.n)

    @np.errstate(all="ignore")
    def log_p_value(self) -> Floats:
        """Exact for untied pairs that are few or all but in order, and otherwise normal with Kendall's variance."""
        (n, score, x_twos, _, y_twos, _), side = self.counts, self.prior.side
        score = score * side if side else abs(score)
        against, untied = (n * (n - 1) / 2 - score) / 2, x_twos + y_twos == 0
        tail = choose(
            untied & (against <= 1), against * np.log(n) - gammaln(n + 1), log_ndtr(-score / _sd(self.counts))
        )
        if np.any(few := untied & (n <= EXACT_UP_TO)):
            at = tuple(np.where(few, count, 0).astype(np.intp) for count in (n, against))
            tail = choose(few, np.log(concordance.exact_tails()[at]), tail)
        return np.minimum(tail + special.LOG_2 * (not side), 0) + 0 * self.fit.r


def _sd(counts: Concordance) -> Floats:
    """The SD of the score under H0, given the ties: a part from the untied twos, and one from the threes."""
    n, _, x_twos, x_threes, y_twos, y_threes = counts
    twos = n * (n - 1) / 2
    threes = twos * (n - 2) / 3
    return np.sqrt(
        (twos - x_twos) * (twos - y_twos) / twos + 2 / 3 * (threes - x_threes) * (threes - y_threes) / threes
    )


@np.errstate(all="ignore")
def analyse(side: int, kappa: Floats, robust: bool, found: Pairs) -> tuple[KendallTest, Tally]:
    """The test of each pair in each group."""
    checks.within("kappa", kappa, 0, _WIDEST)
    counts = concordance.of_pairs(found.values, found.first, found.second, found.sizes)
    rows = found.per_test(found.values.shape[1] if found.sizes is None else found.sizes)
    unkeyed = found.per_test(found.unkeyed)
    if not found.is_matrix and found.sizes is None:
        counts, rows, unkeyed = Concordance(*(count[0] for count in counts)), rows[0], unkeyed[0]
    n, twos = counts.n, counts.n * (counts.n - 1) / 2
    faults = [(unkeyed, UNKEYED), (n < 3, pairs.TOO_FEW)]
    for name, tied in zip("xy" if found.is_matrix else found.columns, (counts.x_twos, counts.y_twos), strict=True):
        faults.append((tied == twos, f"The values of {name!r} are constant, so they have no correlation."))
    note, failed = reasons(faults)
    untied = np.sqrt((twos - counts.x_twos) * (twos - counts.y_twos))
    tau = np.clip(counts.score / untied, -1, 1)
    inflation = (_sd(counts) / untied * twos) ** 2 / (twos * (2 * n + 5) / 9)
    fit = pairs.Fit(*blanked(failed, n, tau, 1 - tau * tau, inflation)).discounted(robust)
    tally = Tally(n * ~unkeyed, rows - n * ~unkeyed, 0, found.keys(), note)
    return KendallTest(Yoked(side, "τ", kappa), fit, counts, found.contrast), tally


def evidence(side: int, kappa: Floats, robust: bool, found: Pairs, source: Source) -> CorrelationEvidence:
    """The result for the two columns that were `found` in `source`."""
    test, tally = analyse(side, kappa, robust, found)
    if found.sizes is not None:
        return CorrelationEvidence.of(test, replace(tally, samples=pairs.described(source, "xy")))
    rows = partial(Rows, dict(zip("xy", found.values, strict=True)), dict(zip("xy", found.columns, strict=True)))
    tally = replace(tally, samples=pairs.samples(rows().reduce(pairs.SUMMARY)[0], rows()))
    history = partial(_history, side, kappa, robust, found)
    return CorrelationEvidence(test, tally, plain(test.log_bf10()), history, row_source=rows)


def _history(side: int, kappa: Floats, robust: bool, found: Pairs) -> History:
    values = found.values[:, ~np.isnan(found.values).any(axis=0)]
    sizes = np.unique(np.geomspace(3, values.shape[1], _LOOKS).round().astype(int))
    looks = (replace(found, values=values[:, :size], is_matrix=True) for size in sizes)
    log_bf10 = np.concatenate([analyse(side, kappa, robust, look)[0].log_bf10() for look in looks])
    return History(sizes[~np.isnan(log_bf10)].astype(float), log_bf10[~np.isnan(log_bf10)])


def _tau(w: Floats) -> Floats:
    """The integrals run over w = atanh ρ, in which the prior is a power of cosh w."""
    return 4 / np.pi * np.arctan(np.tanh(w / 2))


def _w(tau: Floats) -> Floats:
    return 2 * np.arctanh(choose(abs(tau) == 1, tau, np.tan(np.pi / 4 * tau)))


def _log_slope(w: Floats) -> Floats:
    return math.log(2 / np.pi) - log_cosh(w)


def _likelihood(tau: Floats, n: Floats) -> tuple[Floats, Floats]:
    """The centre and the precision of the normal likelihood of τ."""
    return tau * np.sqrt((2 * n - 2) / (2 * n + 5)), 2.25 * n


def _derivatives(w: Floats, centre: Floats, precision: Floats, power: Floats) -> tuple[Floats, Floats]:
    slope, rho = np.exp(_log_slope(w)), np.tanh(w)
    pull = precision * slope * (centre - _tau(w))
    return pull - power * rho, precision * slope**2 + power * (1 - rho * rho) + abs(pull * rho)


def _kernel(w: Floats, peak: Floats, centre: Floats, precision: Floats, power: Floats) -> Floats:
    """The log likelihood is measured from the peak, so that no large terms cancel."""
    top = _tau(peak)
    step = _tau(w) - top
    return precision * step * (centre - top - step / 2) - power * log_cosh(w)


def _edges(side: int, peak: Floats, *shape: Floats) -> list[Floats]:
    slope, curvature = _derivatives(peak, *shape)
    return widening_edges(_kernel, peak, 1 / (np.sqrt(curvature) + abs(slope) / 4 + 0.5), side, peak, *shape)


def _posterior(side: int, kappa: Floats, tau: Floats, n: Floats) -> Tabulated:
    (centre, precision), power = _likelihood(tau, n), 2 / kappa
    far = _w(centre)
    peak = find_peak(
        _derivatives, far * precision / (precision + 2.5 * power), -abs(far), abs(far), centre, precision, power
    )
    args = peak * (side * peak >= 0), centre, precision, power
    return Tabulated(_kernel, partial(_edges, side), args, half_line(side), Link(_tau, _w, _log_slope))


def _log_bf(side: int, kappa: Floats, tau: Floats, n: Floats) -> Floats:
    posterior = _posterior(side, kappa, tau, n)
    peak, centre, precision, _ = posterior.args
    top = _tau(peak)
    prior = abs(side) * special.LOG_2 - special.log_beta_half(1 / kappa)
    return posterior.log_total() + precision * top * (centre - top / 2) + prior
