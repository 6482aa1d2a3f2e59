"""Integrals over five to twelve parameters, against closed forms."""

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from scipy import special, stats

import jeffreys as jf
from jeffreys.errors import ImproperError
from jeffreys.integrate.coordinates import Axis, Box
from jeffreys.integrate.integral import Integral
from jeffreys.integrate.log_density import LogDensity
from jeffreys.integrate.terms import Term

LEVELS = np.array([0.025, 0.5, 0.975])
LINE, POSITIVE = (-np.inf, np.inf), (0, np.inf)


@dataclass
class Written(Term):
    space: Box
    function: Any

    def log(self, u):
        return self.function(np.array(self.space.values(u)))

    def noise(self, u):
        return 1e-14 * abs(self.log(u))


def integral_of(function, bounds):
    space = Box([Axis(f"p{index}", *pair) for index, pair in enumerate(bounds)])
    return Integral(LogDensity(space, [Written(space, function)], 30))


def regression(rows, columns, seed=0, offset=0):
    """A normal regression under 1/σ: the integral, each parameter's distribution and the log total."""
    rng = np.random.default_rng(seed)
    design = np.c_[np.ones(rows), rng.normal(size=(rows, columns - 1)) + rng.normal(size=(rows, 1)) + offset]
    y = design @ rng.normal(size=columns) + 3 * rng.normal(size=rows)
    best, (squares,), *_ = np.linalg.lstsq(design, y)
    df, inverse = rows - columns, np.linalg.inv(design.T @ design)
    truths = [stats.t(df, b, np.sqrt(squares / df * v)).ppf for b, v in zip(best, inverse.diagonal(), strict=True)]
    truths.append(lambda q: np.sqrt(squares / stats.chi2(df).isf(q)))
    total = (np.linalg.slogdet(2 * np.pi * inverse)[1] - df * np.log(squares / 2)) / 2 + special.gammaln(df / 2)

    def log(p):
        return -(rows + 1) * np.log(p[-1]) - (((y[:, None] - design @ p[:-1]) / p[-1]) ** 2).sum(axis=0) / 2

    return integral_of(log, [LINE] * columns + [POSITIVE]), truths, total - np.log(2)


def worst_miss(integral, truths):
    misses = []
    for index, truth in enumerate(truths):
        margin = integral.margin(index)
        found = margin.axis.value(margin.to_u(margin.table.icdf(LEVELS)))
        misses.append(abs(found - truth(LEVELS)).max() / np.ptp(truth(LEVELS)))
    return max(misses)


def agrees(integral, truths, total):
    integral.require_proper()
    assert worst_miss(integral, truths) < min(0.01, 5 * integral.quantile_error)
    assert abs(integral.log_total() - total) < min(0.01, 5 * integral.log_total_error)


@pytest.mark.parametrize(
    ("rows", "columns", "offset"), [(30, 6, 0), (200, 11, 0), (15, 11, 0), (7, 4, 0), (40, 5, 2000)]
)
def test_a_regression_has_its_t_intervals(rows, columns, offset):
    agrees(*regression(rows, columns, offset=offset))


def test_a_funnel_with_cauchy_tails_has_its_integral():
    integral, _, total = regression(12, 11)
    assert integral.log_total() == pytest.approx(total, abs=5 * integral.log_total_error)


def test_six_funnels_at_once():
    sizes = np.array([4, 5, 6, 8, 12, 20])[:, None]

    def log(p):
        return (-(sizes + 1) * np.log(p[6:]) - (sizes - 1 + sizes * p[:6] ** 2) / (2 * p[6:] ** 2)).sum(axis=0)

    truths = [stats.t(n - 1, 0, n**-0.5).ppf for n in sizes.ravel()]
    truths += [lambda q, n=n: np.sqrt((n - 1) / stats.chi2(n - 1).isf(q)) for n in sizes.ravel()]
    half = (sizes - 1) / 2
    total = np.sum(np.log(np.pi / 2 / sizes) / 2 + special.gammaln(half) - half * np.log(half))
    agrees(integral_of(log, [LINE] * 6 + [POSITIVE] * 6), truths, total)


def test_skewed_and_bounded_parameters():
    parts = [stats.gamma(0.5), stats.gamma(2), stats.beta(0.5, 9.5), stats.beta(3, 1.5), stats.laplace(), stats.t(3)]
    bounds = [part.support() for part in parts]
    integral = integral_of(lambda p: sum(part.logpdf(row) for part, row in zip(parts, p, strict=True)), bounds)
    agrees(integral, [part.ppf for part in parts], 0)
    assert [integral.mean(index) for index in range(6)] == pytest.approx([part.mean() for part in parts], abs=0.02)


def test_two_modes_keep_their_shares_and_the_gap_between_them():
    def log(p):
        return np.logaddexp(*(np.log(w) + stats.norm.logpdf(p, at).sum(axis=0) for w, at in ((0.7, 3.5), (0.3, -3.4))))

    integral = integral_of(log, [LINE] * 5)
    margin, x = integral.margin(2), np.linspace(-6, 6, 25)
    truth = 0.7 * special.ndtr(x - 3.5) + 0.3 * special.ndtr(x + 3.4)
    assert margin.table.cdf(margin.to_z(x)) == pytest.approx(truth, abs=0.005)
    assert integral.log_total() == pytest.approx(0, abs=0.01)


def test_draws_follow_the_joint_distribution():
    integral, truths, _ = regression(12, 5)
    drawn = np.array(integral.target.space.values(integral.sample.draws(20_000, np.random.default_rng(0)).T))
    for row, truth in zip(drawn, truths, strict=True):
        assert (row[:, None] < truth(LEVELS)).mean(axis=0) == pytest.approx(LEVELS, abs=0.012)
    assert len(np.unique(drawn[0])) == 20_000
    # Given σ a coefficient is normal, which the margins alone do not show.
    assert stats.kurtosis((drawn[0] - truths[0](0.5)) / drawn[-1]) == pytest.approx(0, abs=0.15)


def test_a_mean_that_does_not_exist_is_infinite():
    integral = integral_of(lambda p: -1.8 * np.log1p(p[0]) - (p[1:] ** 2).sum(axis=0) / 2, [POSITIVE] + [LINE] * 4)
    assert integral.mean(0) == np.inf


def test_one_flat_direction_among_many_is_refused():
    integral = integral_of(lambda p: -np.log1p(p[0]) - (p[1:] ** 2).sum(axis=0) / 2, [POSITIVE] + [LINE] * 6)
    with pytest.raises(ImproperError, match="p0 → ∞"):
        integral.require_proper()


@pytest.mark.parametrize("rows", [8, 120])
def test_a_model_with_many_groups_reports_its_error_and_has_smooth_densities(rows):
    x = np.random.default_rng(rows).normal(size=(4, rows))
    data = {"y": x.ravel(), "arm": np.repeat(list("abcd"), rows)}
    posterior = jf.family("normal").posterior(data, value="y", group="arm")
    for number, row in enumerate(x, 1):
        found, truth = posterior[f"mu_{number}"], stats.t(rows - 1, row.mean(), stats.sem(row))
        assert found.icdf(LEVELS) == pytest.approx(truth.ppf(LEVELS), abs=0.01 * np.ptp(truth.ppf(LEVELS)))
        at = truth.ppf(np.linspace(0.05, 0.95, 50))
        assert found.pdf(at) == pytest.approx(truth.pdf(at), rel=0.05)
    assert 0 < posterior.error <= 0.0025
    assert "standard errors are at most" in str(posterior)
    assert posterior.sample(50, chains=2)["sigma_4"].shape == (2, 50)


def test_the_answer_is_the_same_every_time():
    first, second = (regression(30, 4)[0] for _ in range(2))
    assert first.log_total() == second.log_total()
    table = pickle.loads(pickle.dumps(first.margin(1).table))
    assert table.icdf(0.3) == second.margin(1).table.icdf(0.3)
