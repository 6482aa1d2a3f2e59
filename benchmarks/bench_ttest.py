"""t and z tests, and the paradox."""

import sys

import pandas as pd
from harness import JEFFREYS, Case, peak_megabytes, peer, process_seconds, r_seconds, seconds

import jeffreys as jf

SCRIPT = """
import pandas as pd, pingouin as pg
wide = pd.read_csv('examples/sleep.csv').pivot(index='id', columns='drug', values='extra')
print(pg.ttest(wide.drug1, wide.drug2, paired=True))
"""


def other_priors(rng, setup, t, n):
    """Interval nulls, informed priors, unequal variances and meta-analysis."""
    both = (
        "for (i in 1:100) for (k in c(TRUE, FALSE)) ttest.tstat(t[i], n[i], nullInterval = c(-.1, .1), complement = k)"
    )
    in_r, interval = ("R BayesFactor", r_seconds("BayesFactor", setup, both, 100)), {"null_interval": (-0.1, 0.1)}
    yield Case("`logbf.t`, 2e4 interval nulls", seconds(lambda: jf.logbf.t(t, n, **interval), t.size), *in_r, 20)
    yield Case("`logbf.t`, one interval null", seconds(lambda: jf.logbf.t(t[0], n[0], **interval)), *in_r, 2)
    informed = {"location": 0.35, "scale": 0.102, "prior_df": 3}
    yield Case("`logbf.t`, 2e4 informed priors", seconds(lambda: jf.logbf.t(t, n, **informed), t.size))
    yield Case("`logbf.t`, one informed prior", seconds(lambda: jf.logbf.t(t[0], n[0], **informed)))
    groups = t[:1000], n[:1000], n[1000:2000], rng.lognormal(0, 0.5, 1000)
    yield Case("`logbf.welch`, 1,000 tests", seconds(lambda: jf.logbf.welch(*groups), 1000))
    yield Case("`logbf.welch`, one call", seconds(lambda: jf.logbf.welch(2.2, 20, 45, 1.7)))
    studies = t.reshape(-1, 5), n.reshape(-1, 5)
    in_r = (
        "R BayesFactor",
        r_seconds("BayesFactor", setup, "for (i in 0:19) meta.ttestBF(t[5*i + 1:5], n[5*i + 1:5])", 20),
    )
    yield Case(
        "`logbf.meta`, 4,000 sets of 5 studies", seconds(lambda: jf.logbf.meta(*studies), t.size // 5), *in_r, 20
    )
    yield Case(
        "`meta`, 5 studies with one effect", seconds(lambda: jf.meta(t[:5], n[:5], model="fixed").bf10), *in_r, 2
    )
    se = n[:20] ** -0.5
    estimate = rng.normal(0.2, (se**2 + 0.04) ** 0.5)
    setup = f"y <- c{tuple(estimate.tolist())}; se <- c{tuple(se.tolist())}"
    in_r = "R bayesmeta", r_seconds("bayesmeta", setup, "bayesmeta(y, se, tau.prior = 'Jeffreys')"), 100
    for name, given in {
        "estimates, Jeffreys prior": {"estimate": estimate, "se": se, "prior": "jeffreys"},
        "estimates, four models": {"estimate": estimate, "se": se},
        "t statistics, four models": {"t": estimate / se, "n1": n[:20]},
    }.items():
        yield Case(f"`meta` printed, 20 {name}", seconds(lambda given=given: str(jf.meta(**given))), *in_r)
    reported = {"mean1": t / 10, "sd1": rng.lognormal(0, 0.5, t.size), "n1": n, "mean2": 0, "sd2": 1, "n2": n[::-1]}
    yield Case("2e4 t tests that each choose their model", seconds(lambda: jf.ttest_from_stats(**reported), t.size))


def cases(rng):
    pg = peer("pingouin")
    t, n = rng.normal(0, 2.5, 10**6), rng.integers(5, 1000, 10**6)
    some = list(zip(t[:300].tolist(), n[:300].tolist(), strict=True))
    each = "pingouin", pg and seconds(lambda: [pg.bayesfactor_ttest(*pair) for pair in some], len(some))
    yield Case("`logbf.t`, 1e6 tests, each with its own n", seconds(lambda: jf.logbf.t(t, n), t.size), *each, 500)
    ours = seconds(lambda: jf.logbf.t(t, n, n[::-1]), t.size)
    yield Case("`logbf.t`, 1e6 two-sample tests, each with its own sizes", ours, *each, 500)
    yield Case("`logbf.t`, 1e6 tests with one n", seconds(lambda: jf.logbf.t(t, 40), t.size), *each, 1000)
    yield Case("`logbf.t`, one call", seconds(lambda: [jf.logbf.t(*pair) for pair in some], len(some)), *each, 2)

    setup = f"set.seed({rng.integers(1e6)}); t <- rnorm(300, 0, 2.5); n <- sample(5:999, 300)"
    in_r = r_seconds("BayesFactor", setup, "for (i in 1:300) ttest.tstat(t[i], n[i], nullInterval = c(0, Inf))", 300)
    ours = seconds(lambda: jf.logbf.t(t[: 10**5], n[: 10**5], alternative="greater"), 10**5)
    yield Case("`logbf.t`, 1e5 one-sided tests", ours, "R BayesFactor", in_r, 100)
    ours = seconds(lambda: [jf.logbf.t(*pair, alternative="greater") for pair in some], len(some))
    yield Case("`logbf.t`, one one-sided call", ours, "R BayesFactor", in_r, 2)
    many_t, many_n = rng.normal(0, 2.5, 10**7), rng.integers(5, 1000, 10**7)
    extra = peak_megabytes(lambda: jf.logbf.t(many_t, many_n)) - many_t.nbytes / 1e6
    ours = seconds(lambda: jf.logbf.t(many_t, many_n), 10**7)
    yield Case("`logbf.t`, 1e7 tests", ours, *each, 100, f"{extra:.0f} MB beyond inputs and output")
    extra = peak_megabytes(lambda: str(jf.ttest_from_stats(many_t, many_n)))
    ours = seconds(lambda: str(jf.ttest_from_stats(t, n)), t.size)
    yield Case("1e6 t tests, run and printed", ours, remark=f"1e7 take {extra:.0f} MB beyond their inputs")
    yield Case("`logbf.z`, 1e6 tests", seconds(lambda: jf.logbf.z(t, n), t.size))

    yield from other_priors(rng, setup, t[:20_000], n[:20_000])

    x, y = rng.normal(0.3, 1, 30), rng.normal(0, 1, 30)
    whole = "pingouin", pg and seconds(lambda: pg.ttest(x, y))
    yield Case("`ttest(x, y).bf10`, 30 + 30 values", seconds(lambda: jf.ttest(x, y).bf10), *whole, 10)
    yield Case("the same, printed with its posterior", seconds(lambda: str(jf.ttest(x, y))), *whole, 2)
    frame = pd.DataFrame({"y": [*x, *y], "arm": ["a"] * 30 + ["b"] * 30})
    theirs = pg and seconds(lambda: pg.ttest(frame.y[frame.arm == "a"], frame.y[frame.arm == "b"]))
    ours = seconds(lambda: jf.ttest("y", data=frame, group="arm").bf10)
    yield Case("the same from a pandas frame", ours, "pingouin", theirs, 2)
    big_x, big_y = rng.normal(size=(2, 10**6))
    theirs = pg and seconds(lambda: pg.ttest(big_x, big_y))
    yield Case("`ttest`, 1e6 + 1e6 values", seconds(lambda: jf.ttest(big_x, big_y).bf10), "pingouin", theirs, 2)
    yield Case("`ztest`, 30 values", seconds(lambda: jf.ztest(x, sd=1).bf10))

    draws = r_seconds("BayesFactor", "x <- rnorm(30)", "ttestBF(x, posterior = TRUE, iterations = 10000)")
    sampler = "R BayesFactor, 10,000 draws", draws, 2
    yield Case("one posterior interval", seconds(lambda: jf.ttest(x).posterior.interval()), *sampler)
    few = t[:5000], n[:5000]
    yield Case(
        "5,000 posterior intervals", seconds(lambda: jf.ttest_from_stats(*few).posterior.interval(), 5000), *sampler
    )
    yield Case("one flip scale", seconds(lambda: jf.ttest_from_stats(2.5, 10**5).paradox.flip_scale))
    yield Case("5,000 flip scales", seconds(lambda: jf.ttest_from_stats(*few).paradox.flip_scale, 5000))
    yield Case("`paradox.p_null`, 1e6 values", seconds(lambda: jf.paradox.p_null(t, n, "robert"), t.size))
    yield Case("`paradox.calibrate`", seconds(jf.paradox.calibrate))

    script = pg and process_seconds(sys.executable, "-c", SCRIPT)
    ours = process_seconds(
        JEFFREYS, "ttest", "examples/sleep.csv", "--value", "extra", "--group", "drug", "--pair", "id"
    )
    yield Case("`jeffreys ttest FILE`", ours, "a pandas and pingouin script", script, 4)
    for words in ("ttest --t 2.5 --n 100000", "ztest --z 2 --n 50", "paradox", "calibrate", "--help"):
        yield Case(f"`jeffreys {words}`", process_seconds(JEFFREYS, *words.split()))
