"""Posteriors and Bayes factors of typed models, against closed forms and one-dimensional quadrature."""

import json

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from support import CASES, close, command

import jeffreys as jf

INF = np.inf
REAL, POSITIVE, UNIT = (-INF, INF), (0, INF), (0, 1)
SAMPLE = np.array([4.2, 5.9, 3.1, 6.4, 5.0, 4.7])
LEVELS = np.array([0.025, 0.5, 0.975])
ENTRIES = json.loads((CASES / "posteriors.json").read_text())


def assert_quantiles(marginal, truth, tolerance=1e-6):
    assert marginal.icdf(LEVELS) == pytest.approx(truth, rel=0, abs=tolerance * np.ptp(truth))


def assert_density(marginal, log_density, low, high, points=()):
    """The marginal's quantiles hold their share of an unnormalised density."""
    quantiles = marginal.icdf(LEVELS)
    edges, top = np.unique([low, *quantiles, *points, high]), log_density(quantiles[1])
    parts = [
        integrate.quad(lambda t: np.exp(log_density(t) - top), *pair, epsabs=0, epsrel=1e-9)[0]
        for pair in zip(edges, edges[1:], strict=False)  # noqa: RUF007
    ]
    assert (np.cumsum(parts) / sum(parts))[np.isin(edges[1:], quantiles)] == close(LEVELS, 1e-7)


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry["name"])
def test_reference_table(entry):
    given, options = entry["model"], {"prior": entry["prior"], "order": entry.get("order")}
    model = jf.Model(given["density"], x=given["x"], params=given["params"], discrete=given["discrete"])
    if entry["proper"]:
        posterior = model.posterior(entry["data"], **options)
        for name, marginal in entry["marginals"].items():
            assert_quantiles(posterior[name], list(marginal["quantiles"].values()))
    else:
        with pytest.raises(jf.ImproperError, match="is improper: its integral diverges as"):
            model.posterior(entry["data"], **options)


@pytest.mark.parametrize(("prior", "df"), [("jeffreys", 6), ("reference", 5)])
def test_both_normal_inverse_chi_squared_posteriors(prior, df):
    model = jf.family("normal").reparametrize({"sigma": "sqrt(v)"}, params={"v": POSITIVE})
    posterior, squares = model.posterior(SAMPLE, prior=prior), 6 * SAMPLE.var()
    for name, truth in (
        ("mu", stats.t(df, SAMPLE.mean(), np.sqrt(squares / df / 6))),
        ("v", stats.invgamma(df / 2, scale=squares / 2)),
    ):
        at = truth.ppf([0.001, 0.3, 0.99])
        assert_quantiles(posterior[name], truth.ppf(LEVELS), 1e-8)
        assert posterior[name].cdf(at) == close(truth.cdf(at), 1e-8)
        assert posterior[name].logpdf(at) == close(truth.logpdf(at), 1e-6)
        assert posterior[name].mean() == close(truth.mean(), 1e-6)


def test_known_variance_gives_the_z_interval():
    posterior = jf.Model("phi((x-mu)/2)/2", x=REAL, params={"mu": REAL}).posterior(SAMPLE)
    assert posterior["mu"].interval() == close(stats.norm.interval(0.95, SAMPLE.mean(), 2 / 6**0.5))


@pytest.mark.parametrize("n", [2, 30, 100_000])
def test_weibull_shape(n):
    x = np.random.default_rng(n).weibull(1.7, n) * 40
    logs = np.log(x) - np.log(x).mean()
    marginal = jf.family("weibull").posterior(x)["shape"]
    ends = (0, INF) if n < 100 else (1.6, 1.8)
    assert_density(marginal, lambda k: (n - 2) * np.log(k) - n * special.logsumexp(k * logs), *ends)


@pytest.mark.parametrize("n", [2, 25])
def test_gamma_shape(n):
    x = np.random.default_rng(n).gamma(0.7, 3, n)

    def log_density(a):
        prior = np.log(special.polygamma(1, a) - 1 / a) / 2
        return special.gammaln(n * a) - n * special.gammaln(a) + a * np.log(x / x.sum()).sum() + prior

    assert_density(jf.family("gamma").posterior(x)["shape"], log_density, 0, 3000, [1, 10, 100])


def test_laplace_location_with_its_kinks():
    x = np.random.default_rng(0).laplace(3, 2, 21)
    posterior = jf.family("laplace").posterior(x)
    assert_density(posterior["mu"], lambda mu: -21 * np.log(abs(x - mu).sum()), -INF, INF, x)


def test_a_prior_with_a_kink():
    posterior = jf.family("normal").posterior(SAMPLE, prior="exp(-2*abs(mu-4.5))/sigma")
    assert_density(
        posterior["mu"], lambda mu: -3 * np.log(((SAMPLE - mu) ** 2).sum()) - 2 * abs(mu - 4.5), -INF, INF, [4.5]
    )


def test_a_spike_in_a_prior_is_not_taken_for_a_divergent_tail():
    assert jf.Model("phi(x-m)", x=REAL, params={"m": REAL}).prior("phi(m)/sqrt(abs(m))").proper is not False


@pytest.mark.parametrize(("prior", "place"), [("1/abs(m)", "0"), ("phi(m)/(2*m-3)**2", "1.5")])
def test_a_pole_far_from_the_data_is_found(prior, place):
    model = jf.Model("phi(x-m)", x=REAL, params={"m": REAL})
    assert model.prior(prior).proper is False
    with pytest.raises(jf.ImproperError, match=f"m → {place}"):
        model.posterior([9, 9.5] * 10, prior=prior)


def test_two_distant_modes():
    x = np.array([-500, -501, 800, 803])
    posterior = jf.Model("1/(pi*(1+(x-m)**2))", x=REAL, params={"m": REAL}).posterior(x)
    points = (x[:, None] + [-100, -10, 0, 10, 100]).ravel()
    assert_density(posterior["m"], lambda m: -np.log1p((x - m) ** 2).sum(), -INF, INF, points)


def test_cauchy_with_two_points_has_spikes_on_both():
    posterior = jf.family("cauchy").posterior([1.0, 2.0])
    assert posterior["mu"].median() == close(1.5, 1e-7)
    # Over mu, two Cauchy densities convolve to one of twice the scale.
    assert_quantiles(posterior["scale"], np.tan(np.pi * LEVELS / 2) / 2)


def test_both_ends_of_a_uniform():
    posterior = jf.Model("1/(b-a)", x=("a", "b"), params={"a": REAL, "b": REAL}).posterior(SAMPLE)
    assert_quantiles(posterior["b"], 3.1 + 3.3 * (1 - LEVELS) ** (-1 / 5))


def test_a_prior_may_be_negative_where_the_support_is_empty():
    model = jf.Model("1/(b-a)", x=("a", "b"), params={"a": REAL, "b": REAL})
    assert_quantiles(model.posterior(SAMPLE, prior="1/(b-a)")["b"], 3.1 + 3.3 * (1 - LEVELS) ** (-1 / 5))
    with pytest.raises(jf.InputError, match="must be positive"):
        model.prior("1/(a-b)")


@pytest.mark.parametrize(("n", "shift"), [(2, 0), (6, -7), (5000, 1e4)])
def test_a_uniform_by_centre_and_half_width(n, shift):
    x = np.random.default_rng(n).uniform(5, 9, n) + shift
    posterior = jf.Model("1/(2*h)", x=("c-h", "c+h"), params={"c": REAL, "h": POSITIVE}).posterior(x)
    assert_quantiles(posterior["h"], np.ptp(x) / 2 / stats.beta.isf(LEVELS, n - 1, 2))
    reach = np.ptp(x) / 2 * (0.05 ** (-1 / (n - 1)) - 1)
    assert_quantiles(posterior["c"], (x.min() + x.max()) / 2 + reach * np.array([-1, 0, 1]))


def test_a_uniform_by_start_and_width():
    model = jf.Model("1/w", x=("a", "a+w"), params={"a": REAL, "w": POSITIVE})
    posterior = model.posterior(SAMPLE)
    assert_quantiles(posterior["a"], 6.4 - 3.3 * LEVELS ** (-1 / 5))
    assert posterior["w"].mean() == close(3.3 * 6 / 4, 1e-6)
    draws = posterior.sample(4000)
    assert stats.kstest(3.3 / (draws["a"] + draws["w"] - 3.1), "beta", (5, 1)).pvalue > 0.001
    # The marginal likelihoods of m observations are 3.3**(1-m)/(m*(m-1)) and 4**-m*(4-3.3).
    assert model.test(SAMPLE, null={"w": 4}).bf10 == close((4 / 3.3) ** 4 * 2 / 30, 1e-7)
    with pytest.raises(jf.ImproperError, match="diverges as a → 2"):
        model.posterior([2.0, 2.0])
    with pytest.raises(jf.InputError, match="No values of the parameters"):
        jf.Model("1/w", x=("a", "a+w"), params={"a": REAL, "w": UNIT}).posterior(SAMPLE, prior="flat")


def test_a_uniform_with_a_relative_width():
    model = jf.Model("1/(2*c*h)", x=("c*(1-h)", "c*(1+h)"), params={"c": POSITIVE, "h": UNIT})
    marginal = model.posterior(SAMPLE, prior="1/c")["h"]
    assert_density(
        marginal, lambda h: np.log(((1 + h) / 6.4) ** 6 - ((1 - h) / 3.1) ** 6) - 6 * np.log(h), 3.3 / 9.5, 1
    )


def test_a_corner_that_floats_cannot_resolve_is_no_divergence():
    model = jf.Model("1/(2*h)", x=("c-h", "c+h"), params={"c": REAL, "h": POSITIVE})
    marginal = model.posterior([1.0], prior="phi(c)*exp(-h)")["c"]
    assert_density(marginal, lambda c: np.log(special.exp1(abs(c - 1))) - c * c / 2, -12, 12, [1])


def test_a_triangular_location_and_scale():
    model = jf.Model("(1-abs(x-c)/h)/h", x=("c-h", "c+h"), params={"c": REAL, "h": POSITIVE})
    posterior, (nodes, weights) = model.posterior(SAMPLE), special.roots_sh_legendre(8)

    def of_centre(c):  # a polynomial in 1/h
        t = nodes / abs(SAMPLE - c).max()
        return np.log(weights @ (t**6 / nodes * np.prod(1 - abs(SAMPLE - c)[:, None] * t, axis=0)))

    def of_width(h):  # a polynomial in c between the observations
        edges = np.unique(np.clip([-INF, *SAMPLE, INF], 6.4 - h, 3.1 + h))
        c = edges[:-1, None] + np.diff(edges)[:, None] * nodes
        return np.log(np.diff(edges) @ np.prod(1 - abs(SAMPLE[:, None, None] - c) / h, axis=0) @ weights / h**7)

    assert_density(posterior["c"], of_centre, -INF, INF, [*SAMPLE, 4.75])
    assert_density(posterior["h"], of_width, 1.65, INF, [*(SAMPLE[SAMPLE > 5] - 3.1), 1.7, 1.9, 2.2])


def test_extreme_values_with_three_parameters_in_a_bound():
    x = stats.genextreme.rvs(-0.2, 10, 2, 30, random_state=1)
    gev = "(1+k*(x-m)/s)**(-1/k-1)*exp(-(1+k*(x-m)/s)**(-1/k))/s"
    model = jf.Model(gev, x=("m-s/k", INF), params={"m": REAL, "s": POSITIVE, "k": (0, 0.5)})
    cut, (nodes, weights) = model.posterior(x, prior="1/s")["s"].median(), special.roots_sh_legendre(40)
    k, m = 0.5 * special.roots_sh_legendre(10)[0], np.linspace(5, 15, 70)
    halves = []
    for end in (0.8, 9):
        s = cut * (end / cut) ** nodes
        logs = stats.genextreme.logpdf(x[:, None, None, None], -k, m[:, None], s[:, None, None]).sum(axis=0)
        halves.append(abs(np.log(end / cut)) * weights @ np.exp(logs).sum(axis=1) @ special.roots_sh_legendre(10)[1])
    assert halves[0] / halves[1] == close(1, 1e-6)


@pytest.mark.parametrize(("rate", "n"), [(1e9, 3), (1e9, 500), (1e12, 20)])
def test_huge_counts(rate, n):
    x = np.random.default_rng(n).poisson(rate, n)
    truth = stats.norm.ppf(LEVELS) * np.sqrt(x.sum()) + (stats.norm.ppf(LEVELS) ** 2 - 1) / 3 + 0.5 + x.sum()
    assert_quantiles(jf.family("poisson").posterior(x)["rate"], truth / n)
    with mpmath.workdps(50):
        total = mpmath.mpf(int(x.sum()))

        def log_ratio(b):
            alternative = mpmath.loggamma(b * total + 0.5) - (b * total + 0.5) * mpmath.log(b * n)
            return alternative - b * (total * mpmath.log(rate) - n * rate)

        log_bf = float(log_ratio(1) - log_ratio(mpmath.mpf(1) / n))
    assert jf.family("poisson").test(x, null={"rate": rate}).log_bf10 == pytest.approx(log_bf, abs=1e-6)


def test_zero_inflated_poisson():
    """The chance of a zero is a parameter of its own, which leaves the rate a zero-truncated likelihood."""
    x = np.array([0] * 14 + [1, 1, 2, 2, 2, 3, 3, 4, 4, 5, 7])
    model = jf.Model(
        "w*0**x+(1-w)*a**x*exp(-a)/factorial(x)", x=POSITIVE, params={"w": UNIT, "a": POSITIVE}, discrete=True
    )

    def log_density(a):
        zero, nonzero = np.exp(-a), -np.expm1(-a)
        mean = a / nonzero
        prior = np.log(mean * (1 + a - mean) / a**2) / 2
        return 34 * np.log(a) - 11 * np.log(np.expm1(a)) + prior + stats.beta.logsf(zero, 14.5, 12)

    assert_density(model.posterior(x, prior="jeffreys")["a"], log_density, 0.01, 30)


def test_rounding_is_not_taken_for_impropriety():
    with pytest.raises(jf.AccuracyError, match="subtract a constant"):
        jf.family("normal").posterior(np.random.default_rng(0).normal(1e9, 1e-3, 100_000))


def test_training_grows_past_a_tail_that_is_too_heavy():
    model, options = jf.family("uniform"), {"null": {"theta": 25}, "prior": "theta**-0.01"}
    test = model.test(np.arange(1, 21), **options)
    assert (test.training, test.bf10) == (8, close((25 / 20) ** 12 * 7.01 / 19.01, 1e-8))
    with pytest.raises(jf.AccuracyError, match="larger training size"):
        model.test(np.arange(1, 21), training=1, **options)


def test_a_hurdle():
    density = "w*0**x+(1-w)*(1-0**x)*a**x/(factorial(x)*expm1(a))"
    model = jf.Model(density, x=POSITIVE, params={"w": UNIT, "a": POSITIVE}, discrete=True)
    assert_quantiles(model.posterior([0, 0, 0, 1, 2, 4, 4])["w"], stats.beta.ppf(LEVELS, 3.5, 4.5))


def test_three_and_four_parameters():
    """Each side of 0 has its own law, so that every marginal is known."""
    x = np.random.default_rng(4).normal(0.3, 1, 16)
    right, left = x[x > 0], -x[x < 0]
    above, below = (
        "(w*phi((log(abs(x))-m)/s)/(s*abs(x)))**((1+x/abs(x))/2)",
        "((1-w)*{0}*exp(-{0}*abs(x)))**((1-x/abs(x))/2)",
    )
    params = {"w": UNIT, "m": REAL, "s": POSITIVE}
    truths = {
        "w": stats.beta(len(right) + 1, len(left) + 1),
        "m": stats.t(len(right) - 1, np.log(right).mean(), stats.sem(np.log(right))),
        "r": stats.gamma(len(left), scale=1 / left.sum()),
    }
    three = jf.Model(f"{above}*{below.format(2)}", x=REAL, params=params).posterior(x, prior="1/s")
    four = jf.Model(f"{above}*{below.format('r')}", x=REAL, params=params | {"r": POSITIVE}).posterior(
        x, prior="1/(s*r)"
    )
    for posterior, tolerance in ((three, 1e-6), (four, 1e-3)):
        for name in set(posterior) & set(truths):
            assert_quantiles(posterior[name], truths[name].ppf(LEVELS), tolerance)


def test_a_prior_without_a_closed_form():
    x = np.random.default_rng(2).beta(2, 3, 12)
    model = jf.family("kumaraswamy")
    assert model.prior().formula is None
    known = (
        "sqrt(1+b/(b-2)*((digamma(b)-digamma(2))**2-trigamma(b)+trigamma(2))"
        "-(b*(digamma(b+1)-digamma(2))/(b-1))**2)/(a*b)"
    )
    bounded = jf.Model(model.density, x=UNIT, params={"a": POSITIVE, "b": (2.5, 400)})
    assert_quantiles(bounded.posterior(x, prior="jeffreys")["a"], bounded.posterior(x, prior=known)["a"].icdf(LEVELS))


@pytest.mark.parametrize(("n", "shape"), [(5, 2), (1000, 2), (200, 0.05), (100_000, 1.5)])
def test_lomax_is_improper_for_every_sample(n, shape):
    with pytest.raises(jf.ImproperError, match="diverges as shape → ∞"):
        jf.family("lomax").posterior(np.random.default_rng(n).pareto(shape, n), prior="1/(shape*scale)")


def test_improper_spikes_and_cliffs():
    x = np.random.default_rng(3).normal(size=40)
    for data, prior in ((x.round(1), "exp(-nu)/scale"), (x, "exp(-nu)/scale**2")):
        with pytest.raises(jf.ImproperError, match="scale → 0 with mu at the observation"):
            jf.family("student_t").posterior(data, prior=prior)
    skew = jf.Model("2*phi(x-m)*Phi(a*(x-m))", x=REAL, params={"m": REAL, "a": REAL})
    with pytest.raises(jf.ImproperError, match="a → ∞"):
        skew.posterior(x, prior="flat")


def test_means_that_do_not_exist():
    assert jf.family("weibull").posterior(np.random.default_rng(0).weibull(2, 300))["scale"].mean() == INF
    assert [
        marginal.mean() for marginal in map(jf.family("normal").posterior([1, 2.5]).__getitem__, ("mu", "sigma"))
    ] == [INF] * 2
    assert jf.family("uniform").posterior([3.0])["theta"].mean() == INF


def test_means_that_barely_exist():
    assert jf.family("uniform").posterior([3.0], prior="theta**-1.2")["theta"].mean() == close(18, 1e-7)
    assert jf.family("normal").posterior([1, 2, 6])["mu"].mean() == close(3, 1e-6)


def test_joint_draws():
    posterior = jf.family("normal").posterior(SAMPLE)
    draws = posterior.sample(20_000, seed=1)
    assert stats.kstest((draws["mu"] - SAMPLE.mean()) * 6**0.5 / draws["sigma"], "norm").pvalue > 0.001
    assert stats.kstest(6 * SAMPLE.var() / draws["sigma"] ** 2, "chi2", (5,)).pvalue > 0.001
    assert np.array_equal(posterior.sample(5, seed=2)["mu"], posterior.sample(5, seed=2)["mu"])
    assert posterior.sample(10, chains=3)["sigma"].shape == (3, 10)


def test_ordinary_and_fractional_bayes_factors():
    coin = jf.family("bernoulli").test([1] * 7 + [0] * 2, null={"p": 0.5})
    assert (coin.log_bf10, coin.fractional) == (close(special.betaln(7.5, 2.5) - np.log(np.pi / 512)), False)
    test, n, t = jf.family("normal").test(SAMPLE, null={"mu": 4}), 6, stats.ttest_1samp(SAMPLE, 4).statistic
    truth = special.betaln((n - 1) / 2, 0.5) - special.betaln(0.5, 0.5) + (n - 2) / 2 * np.log1p(t * t / (n - 1))
    assert (test.log_bf10, test.training) == (close(truth, 1e-8), 2)
    assert "fractional" in str(test)


def test_a_priors_constant_never_enters():
    for prior in ("1/rate", "exp(-rate)"):
        first, second = (jf.family("poisson").test([3, 1, 4], null={"rate": 1}, prior=c + prior) for c in ("", "1e9*"))
        assert first.log_bf10 == close(second.log_bf10)


def test_comparison_against_closed_forms():
    def log_q(b):
        m, logs = 6 * b, np.log(SAMPLE)
        exponential = special.gammaln(m) - m * np.log(b * SAMPLE.sum())
        lognormal = special.gammaln((m - 1) / 2) - (m - 1) / 2 * np.log(np.pi * m * logs.var()) - np.log(m) / 2
        return lognormal - b * logs.sum() - exponential

    comparison = jf.compare({"e": jf.family("exponential"), "l": jf.family("lognormal")}, SAMPLE)
    assert (comparison.log_bf10("l"), comparison.training) == (close(log_q(1) - log_q(2 / 6), 1e-8), 2)


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda: jf.family("gamma").posterior([1, np.nan, -2, -3]), "Row 3 .* -2, .* So is 1 other row"),
        (lambda: jf.family("gamma").posterior([1, 0, 2]), "Row 2 .* zero, infinite or undefined"),
        (lambda: jf.family("poisson").posterior([1, 2.5]), "Row 2 .* whole number"),
        (lambda: jf.family("uniform").posterior([1, -1]), "Row 2"),
        (lambda: jf.family("pareto").posterior([1, 2, -1]), "Row 3"),
        (lambda: jf.family("normal").posterior([1, INF]), "Row 2 .* not finite"),
        (lambda: jf.family("normal").posterior([]), "no observations"),
        (lambda: jf.family("normal").posterior([[1, 2], [3, 4]]), "one list"),
        (lambda: jf.family("normal").posterior("file.csv"), "name the column"),
        (lambda: jf.family("normal").posterior(SAMPLE, prior="jefreys"), "Did you mean 'jeffreys'"),
        (lambda: jf.family("normal").posterior(SAMPLE, prior="mu"), "must be positive"),
        (lambda: jf.family("normal").posterior(SAMPLE, order=["sd"]), "order"),
        (lambda: jf.family("normal").test(SAMPLE, null={"sigma": 0}), "no density at sigma = 0"),
        (lambda: jf.family("uniform").test(SAMPLE, null={"theta": 6}), "Row 4 .* impossible under H0"),
        (lambda: jf.family("normal").fisher(mu=0), "Give a value for 'sigma'"),
        (lambda: jf.family("weibul"), "Did you mean 'weibull'"),
        (lambda: jf.compare(["poisson", "gamma"], [1, 2, 3]), "Discrete and continuous"),
        (lambda: jf.family("poisson").reparametrize({"rate": "t"}, params={"t": REAL}), "outside its bounds"),
    ],
)
def test_bad_input(work, message):
    with pytest.raises(jf.InputError, match=message):
        work()


def test_files_frames_and_commands_agree(tmp_path):
    frame, path = pd.DataFrame({"id": range(7), "y": [*SAMPLE, np.nan]}), tmp_path / "y.csv"
    frame.to_csv(path, index=False)
    truth = jf.family("normal").posterior(frame.y).to_dict()
    assert (truth["n"], truth["dropped"]) == (6, 1)
    assert jf.family("normal").posterior(frame, value="y").to_dict() == truth
    typed = ["--density", "phi((x-mu)/sigma)/sigma", "--x", "-inf:inf", "--params", "mu=-inf:inf", "sigma=0:inf"]
    assert json.loads(command("posterior", path, "--value", "y", *typed, "--json").out) == truth
    assert command("posterior", path, "--value", "y", "--family", "normal", "--output", path).status == 2


def test_the_recorded_call_gives_the_result_again():
    result = jf.family("normal").test([1.0, 2.5, 2.0, 4.0], null={"mu": 0})
    assert eval(result.call, {"jf": jf}).log_bf10 == result.log_bf10
