"""Life tests in which few units fail."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special
from support import command

import jeffreys as jf

WEIBULL, LINE = jf.family("weibull"), (-np.inf, np.inf)


def life_test(units, failures):
    """Lifetimes from a test that stops just after so many failures."""
    hours = np.sort(1000 * np.random.default_rng(units).weibull(1.5, units))
    return pd.DataFrame({"hours": np.minimum(hours, hours[failures]), "failed": np.arange(units) < failures})


def log_bf10_of_shape(table, fraction):
    """The fractional Bayes factor against shape = 1, with the scale integrated out in closed form."""
    logs, events = np.log(table.hours / table.hours.max()).to_numpy(), table.failed.to_numpy()

    def log_marginal(shape, b):
        d = b * events.sum()
        powers = b * (shape - 1) * logs[events].sum() - d * np.log(b * np.exp(shape * logs).sum())
        return (d - 1) * np.log(shape) + powers + special.gammaln(d)

    def log_ratio(b):
        return np.log(integrate.quad(lambda k: np.exp(log_marginal(k, b) - log_marginal(1, b)) / k, 0, np.inf)[0])

    return log_ratio(1) - log_ratio(fraction)


@pytest.mark.parametrize(("units", "failures"), [(30, 20), (80, 10), (2000, 4)])
def test_the_training_fraction_is_a_share_of_the_failures(units, failures):
    table = life_test(units, failures)
    result = WEIBULL.test(table, value="hours", event="failed", null={"shape": 1})
    assert (result.training, result.n) == (2, units)
    assert f"b = 2/{failures} events" in str(result)
    assert result.log_bf10 == pytest.approx(log_bf10_of_shape(table, 2 / failures), abs=1e-6)


def test_units_withdrawn_at_once_leave_a_comparison_as_it_was():
    table = life_test(30, 20)
    more = pd.concat([table, pd.DataFrame({"hours": [0.0] * 500, "failed": False})])
    one, other = (jf.compare(["weibull", "lognormal"], t, value="hours", event="failed") for t in (table, more))
    assert one.log_bf10("lognormal") == pytest.approx(other.log_bf10("lognormal"), abs=1e-6)


def test_no_failure_is_named_as_the_cause():
    table = life_test(20, 8).assign(lot=["old"] * 12 + ["new"] * 8)
    columns = {"value": "hours", "event": "failed"}
    with pytest.raises(jf.ImproperError, match="every value with lot = new is right-censored") as caught:
        WEIBULL.posterior(table, **columns, group="lot", shared=["shape"])
    assert caught.value.bounds is None
    with pytest.raises(jf.ImproperError, match="every value is right-censored"):
        jf.family("exponential").test(table[12:], **columns, null={"rate": 0.001})
    rate = jf.family("exponential").posterior(table[12:], **columns, prior="exp(-100*rate)")["rate"]
    assert rate.mean() == pytest.approx(1 / (100 + table.hours[12:].sum()))


def test_the_condition_that_an_error_suggests_works():
    table = life_test(20, 8).assign(state=lambda t: np.where(t.failed, "F", "S"))
    with pytest.raises(jf.InputError, match="state == 'F'"):
        WEIBULL.posterior(table, value="hours", event="state")
    one, other = (WEIBULL.posterior(table, value="hours", event=event) for event in ("state == 'F'", "failed"))
    assert one["shape"].median() == other["shape"].median()


def test_compare_takes_bounds_in_a_command(tmp_path):
    life_test(20, 8).to_csv(path := tmp_path / "test.csv", index=False)
    options = "--value hours --event failed --families exponential weibull --bounds shape=0.5:5 --json"
    expected = jf.compare(["exponential", "weibull"], path, value="hours", event="failed", bounds={"shape": (0.5, 5)})
    assert json.loads(command("compare", str(path), *options.split()).out) == json.loads(expected.to_json())


def test_an_accelerated_test_is_drawn_in_logs_and_says_how_to_choose_a_stress():
    volts = np.repeat([1.0, 2, 3, 4], 6)
    table = {"volts": volts, "hours": np.exp(10 - 2 * volts) * np.random.default_rng(0).weibull(3, 24)}
    model = WEIBULL.reparametrize({"scale": "exp(a + b*volts)"}, params={"a": LINE, "b": LINE}, given=["volts"])
    posterior = model.posterior(table, value="hours")
    assert jf.plot(posterior, "data").axes[0].get_yscale() == "log"
    with pytest.raises(jf.InputError, match="--at volts="):
        posterior.quantile(0.1)


def test_the_survival_curves_of_groups_share_their_range():
    table = pd.concat([life_test(20, 8).assign(lot="early"), life_test(20, 18).assign(lot="late")])
    posterior = WEIBULL.posterior(table, value="hours", event="failed", group="lot", shared=["shape"])
    early, late = jf.plot(posterior, "data").axes
    assert early.get_xlim() == late.get_xlim()
