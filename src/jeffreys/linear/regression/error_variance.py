"""Weights for a regression whose errors have unequal spreads, from a log-linear model of their variance.

The variance is fitted to the residuals of the model with every term, by approximate restricted maximum likelihood
(Smyth 2002), so that all subsets of the terms share one set of weights.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np
from scipy import special

from jeffreys.linear.least_squares import QRFactor
from jeffreys.numerics.blocks import Floats

SHOWN_AT = 0.003
"""The chance that equal spreads are taken for unequal ones, shared among all the directions that are tried."""
SUSPECTED_AT = 0.25
"""The more lenient level, shared among the slopes, for spreads that if ignored would do a `SERIOUS_ERROR`."""
SERIOUS_ERROR = 1.38
"""With a standard error this many times too small, a 95% interval covers 84%. Chance alone seldom suggests so much."""
_NOTICED_AT = 0.05
"""The level of the tests that lead only to a closer look, or to a note."""
GROUP_SUSPECTED_AT = 0.2
"""The level of the tests of single groups, shared among them. A small noisy group is noticed as in the t test."""
TOLERATED_ERROR = 1.15
"""Spreads are pooled unless that puts a slope's standard error this many times off. A 95% interval then covers 91%."""
FITTED = "the fitted value"
_LARGEST_LOG_WEIGHT = 11.5
"""No row counts for over 100,000 typical ones, so that a group without any spread leaves the fit well posed."""
_CAUTION = 2
"""A variance is raised by this times the variance of its log, 2/df. That stretches a normal deviate z as Student's t
would, by (z² + 1)/4 times as much, at the z of about 2.7 where evidence becomes strong."""
_ROWS_SPENT = 10
"""Fitted weights flatter the fit. Giving up about this many rows for each direction offsets that in simulation."""
_ROWS_FOR_A_DIRECTION = 10
_FEW_ROWS = 500
"""With more, a quick test has the power to find any unequal spreads that matter."""
_MOST_DIRECTIONS = 12
_TOLERATED_SKEW = 0.2
"""A slope this skewed has about twice the normal chance of passing z = 2.7 on its long side."""
_NEGLIGIBLE = 0.1
"""A direction that moves the variances by less than 10% would show only in a huge sample, and change nothing."""
_MOST_STEPS = 50
_SETTLED = 1e-4


class Spreads(NamedTuple):
    weights: Floats
    """Each row's inverse variance, scaled to a mean of 1."""
    sources: list[str]
    """The terms with which the spread changes."""
    rows: int
    """How many rows the likelihood counts for, once the weights have been fitted to them."""


class _Fit(NamedTuple):
    log_variance: Floats
    excess: Floats
    """Each squared residual over its variance, less its expectation."""
    freedom: Floats
    """That expectation, 1 − leverage."""
    gain: float
    """Twice the restricted log likelihood."""


def unequal_spreads(columns: Floats, qr_factor: QRFactor, terms: Sequence[str], forced: bool) -> Spreads | None:
    """The rows' weights, or None where one spread will do.

    Args:
        columns: The standardised design, transposed, with the response last.
        qr_factor: Its decomposition.
        terms: The term of each predictor.
        forced: Whether to weight the rows even if the residuals do not ask for it.
    """
    predictors, response = columns[:-1], columns[-1]
    df = qr_factor.n - len(columns)
    fitted = np.linalg.solve(qr_factor.r[:-1, :-1], qr_factor.r[:-1, -1]) @ predictors
    if not forced and df < _ROWS_FOR_A_DIRECTION:
        return None
    if not forced and qr_factor.n > _FEW_ROWS and _is_plainly_even(predictors, fitted, response - fitted, df):
        return None
    directions, sources = _directions(predictors, fitted, terms)
    design = np.vstack([np.full(qr_factor.n, qr_factor.n**-0.5), np.linalg.inv(qr_factor.r[:-1, :-1]).T @ predictors])
    shares = _influences(predictors, qr_factor) ** 2
    is_group = np.array([np.all((row == row.min()) | (row == row.max())) for row in directions])
    chosen: list[int] = []
    fit = _weighted_fit(design, response, np.zeros(qr_factor.n))
    while len(chosen) < np.clip(df // _ROWS_FOR_A_DIRECTION, 1, _MOST_DIRECTIONS):
        best = int(_scores(directions, directions[chosen], fit).argmax())
        wider = _maximised(design, response, directions[[*chosen, best]], fit)
        # Heavy tails alone would raise the likelihood ratio, by this factor.
        tails = max(1, wider.excess @ wider.excess / (2 * wider.freedom @ wider.freedom))
        p_value = special.chdtrc(1, np.maximum(0, wider.gain - fit.gain) / tails)
        errors = _error_ratios(shares, wider.log_variance - fit.log_variance)
        if is_group[best]:
            is_suspected = p_value < GROUP_SUSPECTED_AT / is_group.sum() and errors.max() > TOLERATED_ERROR
        else:
            is_suspected = p_value < SUSPECTED_AT / len(predictors) and errors.max() > SERIOUS_ERROR
        if not (p_value * len(directions) < SHOWN_AT or is_suspected or (forced and not chosen)):
            break
        if chosen and np.std(wider.log_variance - fit.log_variance) < _NEGLIGIBLE:
            break
        chosen, fit = [*chosen, best], wider
    if not forced and abs(np.log(_error_ratios(shares, fit.log_variance))).max() <= np.log(TOLERATED_ERROR):
        return None
    weights = np.exp(-fit.log_variance - _CAUTION * _uncertainty(directions[chosen], fit.freedom))
    rows = len(columns) + min(df, max(2, round(df / (1 + _ROWS_SPENT * len(chosen) / df))))
    return Spreads(weights / weights.mean(), list(dict.fromkeys(sources[index] for index in chosen)), rows)


def _is_plainly_even(predictors: Floats, fitted: Floats, residuals: Floats, df: int) -> bool:
    """A quick test, with no sorting, of whether squared residuals follow any column or its square (Koenker 1981)."""
    squares = residuals**2
    squares -= squares.mean()
    largest, n = 0.0, len(squares)
    for column in (*predictors, fitted):
        for values in (column, column * column):
            size = values @ values
            if (spread := size - values.sum() ** 2 / n) > _SETTLED * size:
                largest = max(largest, (values @ squares) ** 2 / spread)
    return not (largest and special.chdtrc(1, df * largest / (squares @ squares)) * len(predictors) < _NOTICED_AT)


def _directions(predictors: Floats, fitted: Floats, terms: Sequence[str]) -> tuple[Floats, list[str]]:
    """What the log variance may follow: each column's normal scores, which no outlier sways, and their size."""
    candidates = list(zip(terms, predictors, strict=True))
    for term in dict.fromkeys(terms):
        if len(own := [column for name, column in candidates if name == term]) > 1:
            # A factor's reference level has no column of its own.
            candidates.append((term, np.all([column == column.min() for column in own], axis=0)))
    if len(predictors) > 1:
        candidates.append((FITTED, fitted))
    directions, sources = [], []
    for term, column in candidates:
        _, which, ties = np.unique(column, return_inverse=True, return_counts=True)
        scores = special.ndtri((ties.cumsum() - (ties - 1) / 2) / (len(column) + 1))[which]
        for values in (scores,) if len(ties) == 2 else (scores, abs(scores)):
            if np.ptp(values) > _SETTLED:
                directions.append((values - values.mean()) / values.std())
                sources.append(term)
    return np.array(directions), sources


def _weighted_fit(design: Floats, response: Floats, log_variance: Floats) -> _Fit:
    root = np.exp(-log_variance / 2)
    rows, scaled = design * root, response * root
    r = np.linalg.cholesky(rows @ rows.T)  # well conditioned, as the design is orthonormal and the weights bounded
    basis = np.linalg.inv(r) @ rows
    squares, df = (scaled - basis @ scaled @ basis) ** 2, len(response) - len(design)
    freedom = np.maximum(1 - np.einsum("kn,kn->n", basis, basis), 0)
    gain = -log_variance.sum() - 2 * np.log(abs(r.diagonal())).sum() - df * np.log(squares.sum())
    return _Fit(log_variance, squares * df / squares.sum() - freedom, freedom, gain)


def _scores(directions: Floats, chosen: Floats, fit: _Fit) -> Floats:
    """How much of the residuals' size each direction explains, beyond the `chosen` ones."""
    basis = np.linalg.qr(chosen.T)[0]
    sizes = fit.excess - basis @ (fit.excess @ basis)
    left = len(sizes) - ((directions @ basis) ** 2).sum(axis=1)
    return cast(Floats, (directions @ sizes) ** 2 / np.where(left > _SETTLED * len(sizes), left, np.inf))


def _maximised(design: Floats, response: Floats, directions: Floats, fit: _Fit) -> _Fit:
    """The best log variances along these directions, by Fisher scoring with a step that halves if it overshoots."""
    directions, reach = np.vstack([np.ones(len(response)), directions]), 1.0
    for _ in range(_MOST_STEPS):
        information = (directions * fit.freedom) @ directions.T
        step = reach * np.linalg.lstsq(information, directions @ fit.excess)[0][1:] @ directions[1:]
        moved = fit.log_variance + step / max(1, abs(step).max() / 2)
        moved = np.clip(moved - moved.mean(), -_LARGEST_LOG_WEIGHT, _LARGEST_LOG_WEIGHT)
        if abs(moved - fit.log_variance).max() < _SETTLED:
            break
        trial = _weighted_fit(design, response, moved)
        fit, reach = (trial, reach) if trial.gain > fit.gain else (fit, reach / 2)
    return fit


def _uncertainty(directions: Floats, freedom: Floats) -> Floats:
    """The sampling variance of each row's fitted log variance, which is at most that of one degree of freedom."""
    directions = np.vstack([np.ones(len(freedom)), directions])
    solved = np.linalg.pinv((directions * freedom) @ directions.T) @ directions
    return cast(Floats, 2 * np.minimum(np.einsum("kn,kn->n", directions, solved), 1))


def _influences(predictors: Floats, qr_factor: QRFactor) -> Floats:
    """For each unweighted slope, how it depends on each row's response, as a unit vector."""
    inverse = np.linalg.inv(qr_factor.r[:-1, :-1])
    return cast(Floats, inverse / np.linalg.norm(inverse, axis=1)[:, None] @ (inverse.T @ predictors))


def skewed_slopes(columns: Floats, plain: QRFactor, terms: Sequence[str]) -> list[str]:
    """The terms whose slopes rest on so few rows that they inherit the skew of the errors, where those show one."""
    predictors = columns[:-1]
    residuals = columns[-1] - np.linalg.solve(plain.r[:-1, :-1], plain.r[:-1, -1]) @ predictors
    squares = residuals * residuals
    skew = abs(squares @ residuals) / plain.n / squares.mean() ** 1.5
    if not (skew > _TOLERATED_SKEW and special.chdtrc(1, plain.n * skew**2 / 6) < _NOTICED_AT):
        return []
    influences = _influences(predictors, plain)
    inherited = skew * abs(np.vecdot(influences * influences, influences))
    return list(dict.fromkeys(terms[index] for index in np.flatnonzero(inherited > _TOLERATED_SKEW).tolist()))


def _error_ratios(shares: Floats, log_variance: Floats) -> Floats:
    """Each unweighted slope's true standard error under these variances, over the pooled one."""
    variance = np.exp(log_variance)
    return cast(Floats, np.sqrt(shares @ variance / variance.mean()))
