"""Summary statistics in, the natural log of BF10 out.

These functions broadcast like NumPy ufuncs. NaN in gives NaN out, and an impossible value raises `InputError`.
"""

from jeffreys.hypothesis.binomial.kernel import binomial
from jeffreys.hypothesis.contingency.kernel import contingency
from jeffreys.hypothesis.correlation.kernel import correlation
from jeffreys.hypothesis.meta.kernel import meta
from jeffreys.hypothesis.proportions.kernel import proportions
from jeffreys.hypothesis.ttest.kernel import t
from jeffreys.hypothesis.ttest.welch import welch
from jeffreys.hypothesis.ztest.kernel import z
from jeffreys.linear.regression.kernel import regression

__all__ = ["binomial", "contingency", "correlation", "meta", "proportions", "regression", "t", "welch", "z"]
