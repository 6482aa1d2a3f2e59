"""Whether a regression's errors have unequal spreads that matter, by a log-linear model of their variance.

The variance is fitted to the residuals of the model with every term, by approximate restricted maximum likelihood
(Smyth 2002).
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
_CURVED_AT = 0.02
"""The chance that a straight mean is taken for a curved one, shared among the slopes."""
GROUP_SUSPECTED_AT = 0.2
"""The level of the tests of single groups, shared among them. A small noisy group is noticed as in the t test."""
TOLERATED_ERROR = 1.15
"""Spreads are pooled unless that puts a slope's standard error this many times off. A 95% interval then covers 91%."""
_BORDERLINE = 6, 30
"""In twice the log likelihood ratio: from about p = 0.01 to far beyond strong evidence."""
_STRONG = 10
"""Twice the log likelihood ratio at which a default Bayes factor passes 10."""
_PRICE_OF_A_DIRECTION = 2.5
"""In twice the log likelihood: about what a Bayes factor charges for one more parameter. It rises with the number of
slopes, each of which gives chance another try."""
_FITTED = "the fitted value"
_LARGEST_LOG_WEIGHT = 11.5
"""No row counts for over 100,000 typical ones, so that a group without any spread leaves the fit well posed."""
_ROWS_FOR_A_DIRECTION = 10
_LEAST_DF = 5
"""Fewer residuals than this can be made to follow any pattern."""
_FEW_ROWS = 500
"""With more, a quick test has the power to find any unequal spreads that matter."""
_MOST_DIRECTIONS = 12
_FINALISTS = 4
"""Where spreads differ widely a few residuals rule the quick scores, so this many directions are fitted in full."""
_TOLERATED_SKEW = 0.2
"""A slope this skewed has about twice the normal chance of passing z = 2.7 on its long side."""
_FEWEST_HOLDERS = 4
"""Where a slope rests on fewer rows in effect, errors that fan out leave its 95% interval under 90% in simulation."""
_ROWS_FOR_A_TREND = 30
"""Variances that were fitted to this many rows show well enough how little those few can be trusted."""
_NEGLIGIBLE = 0.1
"""A direction that moves the variances by less than 10% would show only in a huge sample, and change nothing."""
_MOST_STEPS = 50
_SETTLED = 1e-3  # a change in the log variances that ends their fit
_CONSTANT = 1e-4  # a direction that varies less, for its size, adds nothing


class Spreads(NamedTuple):
    variances: Floats
    """Each row's error variance, up to a factor."""
    tails: float
    """See `_Fit.tails`."""
    skew: float
    """The skewness of the errors, each in units of its own spread."""
    sources: list[str]
    """The terms with which the spread changes."""
    ratio: float
    """The ratio of the errors' SD in the noisiest and the quietest rows: whole groups, or else fifths."""
    by_groups: bool

    def over_pooled(self, counts: Floats) -> Floats:
        """Each row's variance over the mean of all, where each row stands for `counts` of them."""
        return self.variances / np.average(self.variances, weights=counts)


class _Fit(NamedTuple):
    log_variance: Floats
    excess: Floats
    """Each squared residual over its variance, less its expectation."""
    freedom: Floats
    """The expectation of each squared residual over its variance: 1 − leverage."""
    gain: float
    """Twice the restricted log likelihood."""
    residuals: Floats
    """Each residual over its row's SD."""

    @property
    def squares(self) -> float:
        return float(self.residuals @ self.residuals)

    @property
    def tails(self) -> float:
        """How many times more the squared residuals vary than normal ones, and so every estimate of a variance."""
        return max(1, float(self.excess @ self.excess / (2 * self.freedom @ self.freedom)))


def unequal_spreads(columns: Floats, qr_factor: QRFactor, terms: Sequence[str], forced: bool) -> Spreads | None:
    """The rows' spreads, or None where one spread will do.

    Args:
        columns: The standardised design, transposed, with the response last.
        qr_factor: Its decomposition.
        terms: The term of each predictor.
        forced: Whether to take them as unequal even if the residuals do not show it.
    """
    predictors, response = columns[:-1], columns[-1]
    df = qr_factor.n - len(columns)
    fitted = np.linalg.solve(qr_factor.r[:-1, :-1], qr_factor.r[:-1, -1]) @ predictors
    if not forced and df < _LEAST_DF:
        return None
    if not forced and qr_factor.n > _FEW_ROWS and _is_plainly_even(predictors, fitted, response - fitted, df):
        return None
    model = _VarianceModel(columns, qr_factor, fitted, terms)
    forced = forced or model.is_curved()
    while len(model.chosen) < np.clip(df // _ROWS_FOR_A_DIRECTION, 1, _MOST_DIRECTIONS) and model.widen(forced):
        pass
    errors = _error_ratios(model.influences**2, model.fit.log_variance)
    matters = forced or abs(np.log(errors)).max() > np.log(TOLERATED_ERROR)
    if qr_factor.n <= _FEW_ROWS:
        # A sample of skewed errors mostly lacks the large ones, and so understates the harm.
        least_error = 1 if _skew(response - fitted) else SERIOUS_ERROR
        for slope in model.borderline():
            matters |= terms.count(terms[slope]) == 1 and model.challenge(terms[slope], slope, least_error)
    return model.spreads() if matters else None


class _VarianceModel:
    """The log variance as a sum of the `chosen` ones among the `directions`, each of which has its source in a term."""

    def __init__(self, columns: Floats, qr_factor: QRFactor, fitted: Floats, terms: Sequence[str]) -> None:
        predictors, self.response, n = columns[:-1], columns[-1], qr_factor.n
        self.directions, self.sources = _directions(predictors, fitted, terms)
        self.is_group = np.array([np.all((row == row.min()) | (row == row.max())) for row in self.directions])
        self.design = np.vstack([np.full(n, n**-0.5), np.linalg.inv(qr_factor.r[:-1, :-1]).T @ predictors])
        self.influences = _influences(predictors, qr_factor)
        self.chosen, self.fit = list[int](), _weighted_fit(self.design, self.response, np.zeros(n))

    def _with(self, direction: int, design: Floats, start: _Fit) -> _Fit:
        both = list(dict.fromkeys([*self.chosen, direction]))
        return _maximised(design, self.response, self.directions[both], start)

    def is_curved(self) -> bool:
        """Whether the residuals bend along a predictor. Its ends then have large ones, and decide its slope."""
        fit, df = self.fit, len(self.response) - len(self.design) - 1
        bends = self.influences**2
        bends -= bends @ self.design.T @ self.design
        sizes = np.vecdot(bends, bends)
        sizes = np.where(sizes > _CONSTANT / len(self.response), sizes, np.inf)  # two values cannot bend
        shares = (bends @ fit.residuals) ** 2 / sizes / fit.squares
        p_values = special.betaincc(0.5, df / 2, np.minimum(shares, 1))
        errors = _error_ratios(self.influences**2, np.log(fit.residuals**2 / (fit.freedom + _CONSTANT) + 1e-300))
        return bool(np.any((p_values * len(bends) < _CURVED_AT) & (errors > TOLERATED_ERROR)))

    def widen(self, forced: bool) -> bool:
        """Add the best direction, if the residuals ask for one."""
        fit, chosen = self.fit, self.chosen
        best, *runners_up = np.argsort(-_scores(self.directions, self.directions[chosen], fit))[:_FINALISTS].tolist()
        wider = self._with(best, self.design, fit)
        change = wider.log_variance - fit.log_variance
        p_value = special.chdtrc(1, np.maximum(0, wider.gain - fit.gain) / wider.tails)
        error = _error_ratios(self.influences**2, change).max()
        if self.is_group[best]:
            is_suspected = p_value < GROUP_SUSPECTED_AT / self.is_group.sum() and error > TOLERATED_ERROR
        else:
            is_suspected = p_value < SUSPECTED_AT / len(self.influences) and error > SERIOUS_ERROR
        is_shown = is_suspected or p_value * len(self.directions) < SHOWN_AT
        if not (is_shown and change.std() >= _NEGLIGIBLE if chosen else is_shown or forced):
            return False
        fits = {best: wider} | {at: self._with(at, self.design, fit) for at in runners_up if at not in chosen}
        best, self.fit = max(fits.items(), key=lambda pair: pair[1].gain)
        chosen.append(best)
        return True

    def borderline(self) -> list[int]:
        """The slopes whose evidence a change of variances could make or undo."""
        weighted, slopes = self.design * np.exp(-self.fit.log_variance), self.influences @ self.design.T
        solved = slopes @ np.linalg.inv(weighted @ self.design.T)
        explained = (solved @ (weighted @ self.response)) ** 2 / np.vecdot(solved, slopes)
        evidence = (len(self.response) - len(slopes)) * np.log1p(explained / self.fit.squares)
        return list(np.flatnonzero((evidence > _BORDERLINE[0]) & (evidence < _BORDERLINE[1])))

    def challenge(self, term: str, slope: int, least_error: float) -> bool:
        """Adopt variances under which the data are nearly as likely without this term's slope, if there are any.

        A few noisy rows at the end of a predictor pull the line to themselves, and its residuals then hide their noise.
        A direction that is not yet chosen must put the slope's standard error `least_error` times off.
        """
        fit, influence = self.fit, self.influences[slope]
        others = np.linalg.svd((self.design @ influence)[None])[2][1:] @ self.design
        without, df = _weighted_fit(others, self.response, fit.log_variance), len(self.response) - len(others)
        evidence = df * np.log(without.squares / fit.squares)
        best, found = max(0, evidence * df / (df + _LEAST_DF) - _STRONG), None  # few rows overstate a likelihood ratio
        for direction in np.flatnonzero((np.array(self.sources) == term) & ~self.is_group).tolist():
            wider, is_new = self._with(direction, others, without), direction not in self.chosen
            gain = wider.gain - without.gain - is_new * (_PRICE_OF_A_DIRECTION + 2 * np.log(len(others)))
            error = _error_ratios(influence**2, wider.log_variance - fit.log_variance)
            if gain > best and error > (least_error if is_new else 1):
                best, found = gain, ([direction] * is_new, wider.log_variance)
        if found:
            self.chosen, self.fit = self.chosen + found[0], _weighted_fit(self.design, self.response, found[1])
        return bool(found)

    def spreads(self) -> Spreads:
        variances, by_groups = np.exp(self.fit.log_variance), bool(self.is_group[self.chosen].all())
        # A line carried out to the two most extreme rows would suggest a far wider range than the data show.
        ordered, ends = np.sort(variances), 1 if by_groups else -(-len(variances) // 5)
        ratio = float(np.sqrt(ordered[-ends:].sum() / ordered[:ends].sum()))
        sources = list(dict.fromkeys(self.sources[index] for index in self.chosen))
        return Spreads(variances, self.fit.tails, _skew(self.fit.residuals), sources, ratio, by_groups)


def _is_plainly_even(predictors: Floats, fitted: Floats, residuals: Floats, df: int) -> bool:
    """A quick test, with no sorting, of whether squared residuals follow any column or its square (Koenker 1981)."""
    squares = residuals**2
    squares -= squares.mean()
    largest, n = 0.0, len(squares)
    for column in (*predictors, fitted):
        for values in (column, column * column):
            size = values @ values
            if (spread := size - values.sum() ** 2 / n) > _CONSTANT * size:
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
        candidates.append((_FITTED, fitted))
    directions, sources = [], []
    for term, column in candidates:
        _, which, ties = np.unique(column, return_inverse=True, return_counts=True)
        scores = special.ndtri((ties.cumsum() - (ties - 1) / 2) / (len(column) + 1))[which]
        for values in (scores,) if len(ties) == 2 else (scores, abs(scores)):
            if np.ptp(values) > _CONSTANT:
                directions.append((values - values.mean()) / values.std())
                sources.append(term)
    return np.array(directions), sources


def _weighted_fit(design: Floats, response: Floats, log_variance: Floats) -> _Fit:
    root = np.exp(-log_variance / 2)
    rows, scaled = design * root, response * root
    r = np.linalg.cholesky(rows @ rows.T)  # well conditioned, as the design is orthonormal and the weights bounded
    basis = np.linalg.inv(r) @ rows
    residuals, df = scaled - basis @ scaled @ basis, len(response) - len(design)
    squares = residuals * residuals
    freedom = np.maximum(1 - np.einsum("kn,kn->n", basis, basis), 0)
    gain = -log_variance.sum() - 2 * np.log(abs(r.diagonal())).sum() - df * np.log(squares.sum())
    return _Fit(log_variance, squares * df / squares.sum() - freedom, freedom, gain, residuals)


def _scores(directions: Floats, chosen: Floats, fit: _Fit) -> Floats:
    """How much of the residuals' size each direction explains, beyond the `chosen` ones."""
    basis = np.linalg.qr(chosen.T)[0]
    sizes = fit.excess - basis @ (fit.excess @ basis)
    left = len(sizes) - ((directions @ basis) ** 2).sum(axis=1)
    return cast(Floats, (directions @ sizes) ** 2 / np.where(left > _CONSTANT * len(sizes), left, np.inf))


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


def _influences(predictors: Floats, qr_factor: QRFactor) -> Floats:
    """For each slope, how it depends on each row's response, as a unit vector."""
    inverse = np.linalg.inv(qr_factor.r[:-1, :-1])
    return cast(Floats, inverse / np.linalg.norm(inverse, axis=1)[:, None] @ (inverse.T @ predictors))


def skewed_slopes(columns: Floats, qr_factor: QRFactor, terms: Sequence[str], unequal: Spreads | None) -> list[str]:
    """The terms whose slopes rest on so few rows that they inherit the skew of the errors, where those show one."""
    predictors, sds = columns[:-1], np.sqrt(unequal.variances) if unequal else 1
    slopes = np.linalg.solve(qr_factor.r[:-1, :-1], qr_factor.r[:-1, -1])
    if not (skew := unequal.skew if unequal else _skew(columns[-1] - slopes @ predictors)):
        return []
    parts = _influences(predictors, qr_factor) * sds
    inherited = skew * abs(np.vecdot(parts**2, parts)) / np.vecdot(parts, parts) ** 1.5
    return list(dict.fromkeys(terms[index] for index in np.flatnonzero(inherited > _TOLERATED_SKEW).tolist()))


def thinly_held_slopes(columns: Floats, qr_factor: QRFactor, terms: Sequence[str], is_pooled: bool) -> list[str]:
    """The terms whose slopes rest on too few rows for the residuals to show those rows' spread."""
    if not is_pooled and qr_factor.n >= _ROWS_FOR_A_TREND:
        return []
    shares = _influences(columns[:-1], qr_factor) ** 2
    rows = 1 / np.vecdot(shares, shares)
    return list(dict.fromkeys(terms[index] for index in np.flatnonzero(rows < _FEWEST_HOLDERS).tolist()))


def _skew(residuals: Floats) -> float:
    """The size of their skewness, or 0 if it is slight or could be chance."""
    squares = residuals * residuals
    skew = float(abs(squares @ residuals) / len(squares) / squares.mean() ** 1.5)
    return skew if skew > _TOLERATED_SKEW and special.chdtrc(1, len(squares) * skew**2 / 6) < _NOTICED_AT else 0


def _error_ratios(shares: Floats, log_variance: Floats) -> Floats:
    """Each slope's true standard error under these variances, over the pooled one."""
    variance = np.exp(log_variance)
    return cast(Floats, np.sqrt(shares @ variance / variance.mean()))
