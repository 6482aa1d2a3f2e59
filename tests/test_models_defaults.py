"""Draws of several posteriors, angles, and the reference priors of one parameter that moves the support."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from support import close

import jeffreys as jf

INF = np.inf
POISSON = jf.family("poisson")


@pytest.mark.parametrize(("second", "seed"), [(10, None), (10, 7), (12, None)])
def test_draws_of_two_posteriors_are_independent(second, seed):
    a, b = (POISSON.posterior([k]).sample(20_000, seed=seed)["rate"] for k in (12, second))
    assert np.mean(a > b) == pytest.approx(stats.beta.sf(0.5, 12.5, second + 0.5), abs=0.015)


def test_draws_can_be_repeated():
    def drawn(seed):
        return POISSON.posterior([3, 4]).sample(5, seed=seed)["rate"].tolist()

    assert drawn(1) == drawn(1) != drawn(2)
    rng = np.random.default_rng(0)
    assert drawn(np.random.default_rng(0)) == drawn(rng) != drawn(rng)
    posterior = POISSON.posterior([271, 828])
    script = "import jeffreys as jf; print(jf.family('poisson').posterior([271, 828]).sample(1)['rate'][0])"
    again = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert posterior.sample(1)["rate"][0] == posterior.sample(1)["rate"][0] == float(again)


@pytest.mark.parametrize(("direction", "kappa", "n"), [(np.pi, 6, 20), (-3.1, 400, 500), (1, 0.5, 8)])
def test_a_direction_has_its_von_mises_posterior_in_any_unit(direction, kappa, n):
    x = np.random.default_rng(0).vonmises(direction, kappa, n)
    density = f"exp({kappa}*cos((x-hour)*pi/12))/(24*besseli(0,{kappa}))"
    posterior = jf.Model(density, x=(-12, 12), params={"hour": (-12, 12)}).posterior(x * 12 / np.pi)
    total = np.exp(1j * x).sum()
    centre, hour = np.angle(total) * 12 / np.pi, posterior["hour"]
    offsets = np.linspace(-1, 1, 200_001) * min(np.pi, 12 / np.sqrt(kappa * abs(total)))
    mass = np.exp(kappa * abs(total) * (np.cos(offsets) - 1))
    half = np.interp(0.975, (mass.cumsum() - mass / 2) / mass.sum(), offsets) * 12 / np.pi
    assert posterior.angles == ("hour",)
    assert [hour.mean(), hour.median(), *hour.interval()] == close([centre, centre, centre - half, centre + half], 1e-5)
    assert hour.cdf([-INF, centre + half, INF]) == close([0, 0.975, 1], 1e-5)
    assert hour.pdf(centre + 24) == close(hour.pdf(centre), 1e-7)
    assert np.mean(abs(posterior.sample(4000)["hour"] - centre) < half) == pytest.approx(0.95, abs=0.015)


@pytest.mark.parametrize(("kappa", "n"), [(6, 20), (300, 2000)])
def test_turning_the_data_turns_the_posterior(kappa, n):
    x = np.random.default_rng(1).vonmises(0, kappa, n)
    here, there = (jf.family("von_mises").posterior(angles) for angles in (x, x % (2 * np.pi) - np.pi))
    assert np.sin(np.subtract(here["mu"].interval(), there["mu"].interval())) == close([0, 0], 1e-7)
    assert there["kappa"].interval() == close(here["kappa"].interval(), 1e-6)


def test_a_bounded_parameter_is_not_an_angle_for_that_alone():
    half_turn = jf.Model("exp(cos(x-mu))/(2*pi*besseli(0,1))", x=(-np.pi, np.pi), params={"mu": (0, np.pi)})
    assert half_turn.posterior([1, 0, 1]).angles == jf.family("bernoulli").posterior([1, 0, 1]).angles == ()


@pytest.mark.parametrize(
    ("density", "x", "truth"),
    [
        ("t*exp(-t*(x-t))", ("t", INF), lambda t: t),
        ("exp(-(x-t)/sqrt(t))/sqrt(t)", ("t", INF), lambda t: t**-0.5),
        ("t/x*(t/x)**t", ("t", INF), lambda t: 1),
        ("1/t", ("t", "2*t"), lambda t: 1 / t),
        ("1/t", ("3+t", "3+2*t"), lambda t: 1 / t),
        ("1/2", ("t-1", "t+1"), lambda t: 1),
        ("1/(t**2+t)", ("-t", "t**2"), lambda t: (2 * t + 1) / (t * t + t)),
    ],
)
def test_reference_priors_of_one_parameter_that_moves_the_support(density, x, truth):
    prior = jf.Model(density, x=x, params={"t": (0, INF)}).prior("reference")
    assert prior.logpdf(t=4.0) - prior.logpdf(t=1.5) == close(np.log(truth(4.0) / truth(1.5)))


def test_two_bounds_that_move_one_way_without_a_group_are_refused():
    with pytest.raises(jf.InputError, match="no reference prior"):
        jf.Model("1/(t**2-t)", x=("t", "t**2"), params={"t": (1, INF)}).prior("reference")
