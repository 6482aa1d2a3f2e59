"""Many tests at once: the share of true nulls, and the discoveries at a false discovery rate."""

from typing import Protocol, cast, runtime_checkable

import numpy as np
from scipy import special

from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.hypothesis.discoveries.result import Discoveries
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.numerics.blocks import Floats
from jeffreys.numerics.roots import find_root


@runtime_checkable
class HoldsTests(Protocol):
    """A result with a batch of tests inside it, such as an experiment."""

    @property
    def evidence(self) -> Evidence: ...


@runtime_checkable
class KnowsNulls(Protocol):
    """What `learn_prior` gives."""

    @property
    def null_share(self) -> float: ...


def discoveries(
    evidence: Evidence | HoldsTests, *, fdr: float = 0.05, prior: KnowsNulls | float | None = None
) -> Discoveries:
    """The tests of a batch that can be declared real, at a Bayesian false discovery rate.

    Each H0 is true with probability π0, so the Bayes factors give π0 the likelihood Π(π0 + (1 − π0)·BF10). Its
    estimate is the posterior mode under a Beta(2, 2) prior. The discoveries are the most tests, taken in order of
    BF10, whose mean P(H0 | data, π0) is at most `fdr`.

    On its own that rate holds only if the true effects follow the prior. Two bounds from the p-values keep it when
    they do not: π0 is at least twice the share of p-values above 1/2, and the nulls expected among k discoveries from
    m tests, π0·m·(their largest p), are at most `fdr`·k.

    Args:
        evidence: The result of a test with `by=`, on arrays of statistics, or of `experiment`. Untested groups do
            not count.
        fdr: The expected share of true nulls among the discoveries.
        prior: π0 where it is known, in place of its estimate: a number, or the result of `learn_prior`.

    Examples:
        >>> found = jf.discoveries(jf.ttest_from_stats([0.3, 4.9, -1.1, 2.1, -3.8, 0.6], 30))
        >>> found.index, round(found.null_share, 2)
        (array([1, 4]), 0.57)

    References:
        Newton, Noueiry, Sarkar and Ahlquist (2004), doi:10.1093/biostatistics/5.2.155;
        Storey (2002), doi:10.1111/1467-9868.00346.
    """
    given, evidence = evidence, evidence.evidence if isinstance(evidence, HoldsTests) else evidence
    if not isinstance(evidence, Evidence) or not np.ndim(evidence.log_bf10):
        raise InputError("Discoveries need many tests: run a test with by, or on arrays of statistics.")
    fdr = checks.single("fdr", checks.probability("fdr", fdr))
    tested = np.flatnonzero(~np.isnan(evidence.log_bf10))
    if not tested.size:
        raise InputError("None of these tests could be run, so there is nothing to discover. See their notes.")
    order = tested[np.argsort(-evidence.log_bf10.ravel()[tested])]
    log_bf, p = (np.ravel(values)[order] for values in (evidence.log_bf10, evidence.p_value))
    known = prior.null_share if isinstance(prior, KnowsNulls) else prior
    share = _null_share(log_bf, p) if known is None else checks.single("prior", checks.probability("prior", known))
    local_fdr, q_value = evidence.p_null(share), np.full(evidence.log_bf10.shape, np.nan)
    q_value.flat[order] = _q_values(log_bf, local_fdr.ravel()[order], share * len(p) * np.fmax.accumulate(p))
    found = Discoveries(evidence, fdr, share, local_fdr, q_value, known is None)
    options = f"fdr={fdr!r}" + ("" if known is None else f", prior={share!r}")
    object.__setattr__(found, "call", f"jf.discoveries({getattr(given, 'call', 'evidence')}, {options})")
    for name in ("source", "file_notes", "exclusion"):
        object.__setattr__(found, name, getattr(given, name))
    return found


def _null_share(log_bf: Floats, p: Floats) -> float:
    """The π0 that equals (Σ P(H0 | data, π0) + 1)/(m + 2), or its lower bound."""
    m = len(log_bf)

    def excess(log_odds: Floats) -> Floats:
        return cast(Floats, (special.expit(log_odds - log_bf).sum() + 1) / (m + 2) - special.expit(log_odds))

    # One-sided and discrete tests can have too many large p-values, so tests with evidence for H1 cap the bound.
    least = min(2 * np.count_nonzero(p > 0.5), np.count_nonzero(log_bf < np.log(3))) / (m + 1)
    low, high = special.logit(np.array([[max(least, 0.5 / (m + 2))], [(m + 1.5) / (m + 2)]]))
    return float(least if excess(low) <= 0 else special.expit(find_root(excess, low, high, tolerance=1e-10))[0])


def _q_values(log_bf: Floats, local_fdr: Floats, false_by_p: Floats) -> Floats:
    """For tests in falling order of evidence, the least rate of any list that holds each."""
    rate = np.fmax(local_fdr.cumsum(), false_by_p) / np.arange(1, len(log_bf) + 1)
    rate[:-1][log_bf[:-1] == log_bf[1:]] = np.inf  # a list cannot end between equal tests
    return np.minimum.accumulate(rate[::-1])[::-1]
