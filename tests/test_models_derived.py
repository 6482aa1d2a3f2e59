"""Quantities, population quantiles, predictions and the check of fit."""

import pickle

import numpy as np
import pytest
from scipy import special, stats
from test_models_data import LEVELS, LINEAR, agrees, line, share_below

import jeffreys as jf

X = np.array([4.2, 5.9, 3.1, 6.4, 5.0, 4.7, 5.5, 3.8])
MEAN, SD, N = X.mean(), X.std(ddof=1), len(X)


@pytest.fixture(scope="module")
def normal():
    return jf.family("normal").posterior(X)


def percentile(q):
    """Its posterior is a noncentral t, as for a tolerance limit."""
    return MEAN + SD / N**0.5 * stats.nct.ppf(LEVELS, N - 1, special.ndtri(q) * N**0.5)


def test_a_formula_that_can_replace_a_parameter_is_exact(normal):
    agrees(normal[f"mu + {special.ndtri(0.9)}*sigma"], percentile(0.9))
    assert normal["sigma**2"].mean() == pytest.approx((N - 1) * SD**2 / (N - 3), rel=1e-6)


def test_any_other_formula_is_sampled(normal):
    share = normal["Phi((6 - mu)/sigma)"]
    assert share.cdf(0.9) == pytest.approx(1 - normal[f"mu + {special.ndtri(0.9)}*sigma"].cdf(6), abs=2e-3)
    assert share.mean() == pytest.approx(normal.predictive().cdf(6), abs=1e-3)
    assert 0 < share.icdf(1e-6) < share.icdf(1 - 1e-6) < 1
    with pytest.raises(jf.AccuracyError, match="no mean"):
        normal["sigma/(mu - 5)**2 + mu"].mean()


@pytest.mark.parametrize(
    ("text", "message"), [("log(mu - 5)", "undefined"), ("2 + 2", "not vary"), ("mu/s", "unknown")]
)
def test_a_bad_formula_is_refused(normal, text, message):
    with pytest.raises(jf.InputError, match=message):
        normal[text]


@pytest.mark.parametrize("q", [0.001, 0.5, 0.99])
def test_population_quantiles(normal, q):
    agrees(normal.quantile(q), percentile(q), 5e-3)


def test_a_quantile_without_a_closed_form():
    posterior = jf.family("half_cauchy").posterior(X)
    agrees(posterior.quantile(0.8), posterior["scale"].icdf(LEVELS) * np.tan(0.4 * np.pi), 1e-2)


def test_the_normal_predictive_is_students_t(normal):
    truth, predictive = stats.t(N - 1, MEAN, SD * (1 + 1 / N) ** 0.5), normal.predictive()
    agrees(predictive, truth.ppf(LEVELS), 1e-3)
    assert predictive.pdf([3, 5]) == pytest.approx(truth.pdf([3, 5]), rel=2e-3)
    assert predictive.mean() == pytest.approx(MEAN, abs=2e-3)


def test_the_poisson_predictive_is_negative_binomial():
    truth, predictive = stats.nbinom(9.5, 3 / 4), jf.family("poisson").posterior([2, 4, 3]).predictive()
    assert predictive.pdf([0, 2.5, 6]) == pytest.approx(truth.pmf([0, 2.5, 6]), abs=1e-8)
    assert predictive.cdf([-1, 2.5, 6]) == pytest.approx(truth.cdf([-1, 2.5, 6]), abs=1e-8)
    assert predictive.icdf(LEVELS).tolist() == truth.ppf(LEVELS).tolist()
    assert predictive.mean() == pytest.approx(truth.mean())


def test_a_prediction_at_a_covariate():
    z = np.arange(N, dtype=float)
    posterior, fit = line().posterior({"y": X, "z": z}, value="y"), stats.linregress(z, X)
    spread = fit.stderr * np.sqrt(N * z.var() * (1 + 1 / N) + (10 - z.mean()) ** 2)
    agrees(posterior.predictive(at={"z": 10}), stats.t.ppf(LEVELS, N - 2, fit.intercept + 10 * fit.slope, spread), 3e-3)
    with pytest.raises(jf.InputError, match="one value for each of 'z'"):
        posterior.predictive()


def test_the_reference_prior_of_a_standardised_mean():
    x = X - 4.5
    posterior = jf.family("normal").posterior(x, interest="mu/sigma")

    def log_weight(d):  # Bernardo (1979)
        return stats.nct.logpdf(x.mean() / stats.sem(x), N - 1, d * N**0.5) - np.log(2 + d * d) / 2

    assert posterior["mu/sigma"].cdf(0.5) == pytest.approx(share_below(log_weight, 0.5, -2, 3), abs=1e-6)
    assert posterior.to_frame().parameter.tolist() == ["mu", "sigma", "mu/sigma"]


def test_the_parameter_to_replace_is_the_one_that_gives_a_product():
    prior = jf.family("gamma").prior("reference", interest="shape/rate")
    truth = [np.sqrt(special.polygamma(1, a) - 1 / a) / rate for a, rate in ((0.5, 2), (4, 0.3))]
    assert prior.pdf(shape=0.5, rate=2) / prior.pdf(shape=4, rate=0.3) == pytest.approx(truth[0] / truth[1])
    with pytest.raises(jf.InputError, match="reparametrize"):
        jf.family("normal").prior("reference", interest="mu**2 + mu*sigma**2 + sigma")


def test_the_check_is_uniform_under_the_model_with_censoring():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(100):
        life, end = rng.exponential(size=150), rng.uniform(0, 3, 150)
        p_values.append(jf.family("exponential").posterior(np.minimum(life, end), event=life < end).check().p_value)
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_poor_fit_is_said():
    rng = np.random.default_rng(1)
    z, life = rng.normal(size=80), rng.weibull(3, 80)
    poor = [
        jf.family("poisson").posterior(rng.negative_binomial(1, 0.1, 80)),
        jf.family("exponential").posterior(np.minimum(life, 1), event=life < 1),
        line().posterior({"z": z, "y": rng.normal(z**2)}, value="y"),
    ]
    for posterior in poor:
        assert posterior.check().is_poor
        assert "fits these data poorly" in str(posterior)
        assert "poorly" in posterior.conclusion()
    assert "poorly" not in str(jf.family("weibull").posterior(life))


def test_the_picture_of_censored_data_is_kaplan_and_meier():
    seen = X < 5.2
    lines = jf.plot(jf.family("weibull").posterior(X - 2 * ~seen, event=seen), "data").axes[0].get_lines()
    (steps,) = (each for each in lines if each.get_label() == "Kaplan–Meier")
    truth = stats.ecdf(stats.CensoredData(X[seen], right=X[~seen] - 2)).sf
    assert steps.get_ydata() == pytest.approx(truth.evaluate(steps.get_xdata()))


def test_every_kind_of_data_has_a_report_and_pickles(tmp_path):
    counts = jf.family("poisson").reparametrize({"rate": "exp(a + b*z)"}, params=LINEAR, given=["z"])
    for posterior in [
        counts.posterior({"z": X, "y": np.round(X)}, value="y").summary(predictive=True, at={"z": 4}),
        jf.family("exponential").posterior(X, upper=X + 1, group=list("ab") * 4).summary(quantiles=[0.1]),
    ]:
        jf.report(posterior, tmp_path / "report.html")
        assert posterior.plots()["data"].caption in (tmp_path / "report.html").read_text(encoding="utf-8")
        assert str(pickle.loads(pickle.dumps(posterior))) == str(posterior)
