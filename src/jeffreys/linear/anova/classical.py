"""The classical F test of each fixed term, as a row of F, its df and the error's. F is NaN without an exact test."""

from collections.abc import Mapping

import numpy as np
from scipy import special

from jeffreys.linear.anova.layout import ROUNDING_SHARE, Layout, Term
from jeffreys.linear.anova.products import Products
from jeffreys.linear.anova.scores import FTest
from jeffreys.linear.anova.spread import TermSpread
from jeffreys.linear.anova.strata import Strata
from jeffreys.numerics.blocks import Floats
from jeffreys.results.display import Columns


def reported(layout: Layout, tests: Floats | None, spreads: Mapping[Term, TermSpread]) -> Columns:
    """The tests to report, with Greenhouse and Geisser's ε and the effect sizes of the ordinary tests."""
    plain = np.full((len(layout.fixed), 3), np.nan) if tests is None else tests.copy()
    rows, epsilon = plain.copy(), np.full(len(plain), np.nan)
    for index, term in enumerate(layout.fixed):
        if (spread := spreads.get(term)) and spread.complete:
            epsilon[index] = spread.epsilon
            plain[index] = spread.pooled if tests is None or spread.unpooled else plain[index]
            rows[index] = spread.unpooled or plain[index] * [1, spread.epsilon, spread.epsilon]
    if tests is None and np.isnan(rows).all():
        return {}
    shown, (f, df, error_df) = FTest(*rows.T), plain.T
    return shown._asdict() | {
        "p_value": special.fdtrc(shown.df, shown.error_df, shown.f),
        "epsilon": epsilon,
        "partial_eta_squared": f * df / (f * df + error_df),
        "partial_omega_squared": np.maximum(0, (f - 1) * df / (f * df + error_df + 1)),
    }


def of_strata(strata: Strata) -> Floats:
    """Each term against the stratum that has the same variance when the term's effects are zero."""
    fixed = strata.fixed
    same = (strata.loads[:fixed, None, fixed:] == strata.loads[None, fixed:, fixed:]).all(axis=2)
    errors = same @ strata.shares[fixed:]
    # Where each subject's shares add up to a constant, a term and its error are both made of rounding.
    error_df = np.where(errors > ROUNDING_SHARE, same @ strata.df[fixed:], np.nan)
    f = strata.shares[:fixed] / strata.df[:fixed] / (errors / error_df)
    return np.column_stack([f, strata.df[:fixed], error_df])


def of_products(layout: Layout, products: Products) -> Floats | None:
    """Without random factors, each term given all the others: type III sums of squares."""
    if layout.random:
        return None
    inverse = np.linalg.inv(products.dense[:-1, :-1])
    estimates = inverse @ products.dense[:-1, -1]
    error_df = layout.n - len(estimates)
    variance = (products.dense[-1, -1] - estimates @ products.dense[:-1, -1]) / error_df
    columns = [products.columns[term] for term in layout.fixed]
    squares = np.array([estimates[c] @ np.linalg.solve(inverse[np.ix_(c, c)], estimates[c]) for c in columns])
    df = np.array([len(c) for c in columns], float)
    return np.column_stack([squares / df / variance, df, np.full(len(df), error_df)])
