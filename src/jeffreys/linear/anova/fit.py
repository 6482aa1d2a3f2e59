"""Choose the method that a design allows, and compare its models."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.anova import classical, quadrature
from jeffreys.linear.anova.layout import Layout, Scales
from jeffreys.linear.anova.products import products_of
from jeffreys.linear.anova.sampling import log_bayes_factors
from jeffreys.linear.anova.strata import strata_of
from jeffreys.numerics.blocks import Floats, Mask

_TOLERANCE, _LARGE_TOLERANCE = 0.00025, 0.0025
"""The standard error of a sampled log Bayes factor: four are 0.1%, or in a large or hard design 1%."""
_MANY_MODELS = 19  # those of three crossed factors


class BayesFactors(NamedTuple):
    """Each model's log Bayes factor against the first, with its standard error, and the F tests where there are any."""

    log_bf: Floats
    error: Floats
    orthogonal: bool
    tests: Floats | None


def fit(layout: Layout, models: Mask, scales: Scales, seed: int, tolerance: float | None) -> BayesFactors:
    """Quadrature if the design is orthogonal, and quasi-Monte Carlo if not."""
    strata = strata_of(layout)
    if strata:
        priors = scales.priors([*layout.fixed, *layout.random])
        if (marginals := quadrature.log_marginals(strata, priors, models)) is not None:
            return BayesFactors(marginals - marginals[0], np.zeros(len(models)), True, classical.of_strata(strata))
    products = products_of(layout)
    tests = classical.of_strata(strata) if strata else classical.of_products(layout, products)

    def sampled(tolerance: float, *, is_bent: bool) -> BayesFactors:
        found = log_bayes_factors(layout, products, models, scales, seed, tolerance, is_bent=is_bent)
        return BayesFactors(*found, strata is not None, tests)

    is_large = len(models) > _MANY_MODELS or len(layout.random_factors) > 1
    if tolerance is not None or is_large or layout.has_scarce_slopes:
        return sampled(tolerance or _LARGE_TOLERANCE, is_bent=layout.has_scarce_slopes)
    with suppress(AccuracyError):
        return sampled(_TOLERANCE, is_bent=False)
    return sampled(_LARGE_TOLERANCE, is_bent=True)
