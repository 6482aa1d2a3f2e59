"""Matrices, partial correlations and Kendall's τ, against single tests, least squares, SciPy and mpmath."""

import pickle

import duckdb
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import jeffreys as jf

rng = np.random.default_rng(8)
TABLE = pd.DataFrame(rng.standard_t(3, (150, 4)) @ rng.normal(size=(4, 4)), columns=[*"abcd"])
TABLE = TABLE.assign(far=1e9 + TABLE.a.round(), twin=2 * TABLE.a + 1e-7 * TABLE.b, site=rng.choice([*"pq"], 150))
GAPS = TABLE.mask(rng.random(TABLE.shape) < 0.1)
NAMES = ["a", "b", "c", "d", "far", "twin"]


@pytest.mark.parametrize("method", ["pearson", "kendall"])
@pytest.mark.parametrize("table", [TABLE, GAPS])
@pytest.mark.parametrize("columns", [(NAMES,), (NAMES[:2], NAMES[1:]), ("twin", NAMES[:2])])
@pytest.mark.parametrize("by", [None, "site"])
def test_each_cell_of_a_matrix_is_the_single_test(method, table, columns, by):
    found = jf.correlation(*columns, data=table, method=method, by=by).to_frame()
    for row in found[found.note == ""].itertuples():
        single = jf.correlation(row.x, row.y, data=table[table.site == row.site] if by else table, method=method)
        assert (row.n, row.dropped) == (single.n, single.dropped)
        assert (row.log_bf10, row.log_p_value) == pytest.approx((single.log_bf10, single.log_p_value), 1e-7)
    assert (found.note != "").sum() == (found.site.isna().sum() if by else 0)


def test_a_matrix_names_the_pairs_that_cannot_be_tested():
    table = pd.DataFrame({"a": [1, 2, 4, 3, 9.0], "b": [0.1, 0.1, 0.1, 0.1, 7], "c": [2, 1, 5, 4, None], "d": 1.0})
    found = jf.correlation(table.assign(e=[np.inf, 1, 2, 3, 4])).to_frame().set_index(["x", "y"])
    assert list(found.index[found.note == ""]) == [("a", "b"), ("a", "c")]
    assert "constant" in found.note["b", "c"]
    assert jf.correlation(table.to_numpy()).log_bf10[0] == pytest.approx(found.log_bf10["a", "b"])


def test_a_matrix_is_described_and_drawn():
    found = pickle.loads(pickle.dumps(jf.correlation(NAMES[:3], data=GAPS)))
    expected = GAPS[NAMES[:3]].agg(["count", "mean", "std"]).T.to_numpy()
    assert found.descriptives()[["n", "mean", "sd"]].to_numpy() == pytest.approx(expected)
    drawn = jf.plot(found).axes[0].images[0].get_array()
    assert drawn[1, 0] == pytest.approx(GAPS.a.corr(GAPS.c))


@pytest.mark.parametrize("engine", [lambda d: d, lambda d: pl.from_pandas(d).lazy(), lambda d: duckdb.from_df(d)])
def test_a_partial_correlation_is_that_of_residuals_on_fewer_rows(engine):
    def expected(rows):
        rows = rows[["a", "b", "c", "d"]].dropna().to_numpy()
        design = np.c_[np.ones(len(rows)), rows[:, 2:]]
        r = np.corrcoef((rows[:, :2] - design @ np.linalg.lstsq(design, rows[:, :2])[0]).T)[0, 1]
        return jf.logbf.correlation(r, len(rows) - 2)

    options = {"data": engine(GAPS), "given": ["c", "d"], "robust": False}
    assert jf.correlation("a", "b", **options).log_bf10 == pytest.approx(expected(GAPS))
    assert jf.correlation(["a", "b"], **options).log_bf10 == pytest.approx([expected(GAPS)])
    by_site = jf.correlation("a", "b", by="site", **options).log_bf10[:2]
    assert by_site == pytest.approx([expected(GAPS[GAPS.site == site]) for site in "pq"])
    with pytest.raises(jf.InputError, match="follows from 'c'"):
        jf.correlation("a", "b", data=engine(GAPS), given=["c", "2 * c + 1"])
    with pytest.raises(jf.InputError, match="follow from the given"):
        jf.correlation("c - d", "b", **options)


@pytest.mark.parametrize("alternative", ["two-sided", "greater", "less"])
def test_tau_and_its_p_value_are_scipys(alternative):
    rng, sizes = np.random.default_rng(1), [3, 4, 9, 16, 17, 33, 34, 100, 257, 1000, 40_000]
    for digits in (12, 1, 0):
        x, y = (3 * rng.normal(size=(2, sum(sizes))) + rng.normal(size=sum(sizes))).round(digits)
        by = rng.permutation(np.repeat(sizes, sizes))
        found = jf.correlation(x, y, by=by, method="kendall", alternative=alternative)
        expected = np.array([stats.kendalltau(x[by == n], y[by == n], alternative=alternative) for n in sizes])
        assert np.c_[found.statistic, found.p_value] == pytest.approx(expected, rel=1e-9, abs=1e-300)


@pytest.mark.parametrize(("n", "weight"), [(3, 9), (12, 0.5), (40, 99), (300, -0.2), (5000, 0.3)])
@pytest.mark.parametrize("kappa", [0.001, 1, 7])
@pytest.mark.parametrize(("alternative", "low"), [("two-sided", -1), ("greater", 0)])
def test_the_bayes_factor_of_tau_is_its_integral(n, weight, kappa, alternative, low):
    x, noise = np.random.default_rng(n).normal(size=(2, n))
    found = jf.correlation(x, weight * x + noise, method="kendall", kappa=kappa, alternative=alternative)
    z = found.statistic * n * (n - 1) / 2 / np.sqrt(n * (n - 1) * (2 * n + 5) / 18)

    def integrand(u):
        """With 1 − |τ| = |u|^7 the prior has no pole."""
        gap = abs(u) ** 7
        shift = 1.5 * mpmath.sign(u) * (1 - gap) * n**0.5
        return mpmath.exp(z * shift - shift**2 / 2) * mpmath.sinpi(gap / 2) ** (2 / kappa - 1) * 7 * u**6

    knots = np.r_[0, np.linspace(0.001, 1, 40) ** (1 / 7)]
    area = sum(
        mpmath.quad(integrand, list(sign * knots), method="gauss-legendre") * sign for sign in (1, -1)[: 1 - low]
    )
    total = (1 - low) * mpmath.beta(1 / kappa, 0.5) / mpmath.pi
    assert found.log_bf10 == pytest.approx(float(mpmath.log(area / total)), rel=1e-8, abs=1e-8)


def test_a_rank_correlation_is_a_test_like_the_others():
    found = jf.correlation("a", "b", data=GAPS, method="kendall")
    assert found.history.log_bf10[-1] == pytest.approx(found.log_bf10)
    assert found.posterior.logpdf(0) + found.log_bf10 == pytest.approx(found.test.prior.logpdf(np.float64(0)))
    assert "τ" in pickle.loads(pickle.dumps(found)).apa()
    with pytest.raises(jf.InputError, match="constant"):
        jf.correlation([1, 1, 1], [1, 2, 3], method="kendall")


def test_heavy_ties_count_as_fewer_pairs():
    x, y = np.random.default_rng(3).integers(0, 2, (2, 900))
    assert jf.correlation(x, y, method="kendall").effective_n == pytest.approx(400, rel=0.02)  # 1/n against 4/(9n)
    assert jf.correlation(x, y, method="kendall", robust=False).effective_n == 900


@pytest.mark.parametrize("n", [10, 20, 50])
def test_normal_samples_nearly_always_get_the_exact_test(n):
    x, y = np.random.default_rng(n).normal(size=(2, 4000 * n))
    assert np.mean(jf.correlation(x, x + y, by=np.arange(4000 * n) // n).effective_n < n) < 0.01
