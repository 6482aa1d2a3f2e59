"""Linear models with normal errors, whose Bayes factors are exact."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from jeffreys import checks
from jeffreys.data import design
from jeffreys.data.formula import Formula
from jeffreys.data.matrix import Coding, Reference, spread
from jeffreys.data.variables import rows_of, select
from jeffreys.errors import InputError
from jeffreys.linear.fitted import Predictor
from jeffreys.linear.least_squares import QRFactor, decompose, upper_factor
from jeffreys.linear.observed import MOST_DRAWN, Observed, describe, tabled
from jeffreys.linear.regression import error_variance, long_data, sandwich, subsets
from jeffreys.linear.regression.chains import Chains
from jeffreys.linear.regression.coefficients import PlainFits
from jeffreys.linear.regression.models import Averaged, LoadedModels, Models
from jeffreys.linear.regression.priors import Priors
from jeffreys.linear.regression.scores import Exploration
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.options import FileOptions
from jeffreys.results import apa, words


@dataclass(frozen=True, kw_only=True)
class NormalModels(Models):
    """All that they need of the rows is `qr_factor`."""

    qr_factor: QRFactor

    def score_all(self, keep: int) -> Exploration:
        return subsets.enumerate_subsets(self.qr_factor, self.space, self.prior, keep)

    def sampler(self, rng: np.random.Generator) -> Chains:
        return Chains(self.qr_factor, self.space, self.prior, rng)

    def log_bf(self, held: Mask) -> Floats:
        unexplained = np.array([self.qr_factor.unexplained(self.space.columns_of(model)) for model in held])
        return self.prior.log_bf(unexplained, self.space.sizes(held))

    def estimates(self, held: Mask) -> PlainFits:
        r, origin = self.qr_factor.r, (self.qr_factor.means / self.qr_factor.norms)[:-1]
        (slopes, variances), left = np.zeros((2, len(held), len(r))), np.ones(len(held))
        for models, columns in self.space.batches(held, lambda size: len(r) * (size + 1)):
            factors = upper_factor(r.T[np.pad(columns, ((0, 0), (0, 1)), constant_values=-1)].mT)
            inverse = np.linalg.inv(factors[:, :-1, :-1])
            inverse = np.concatenate([-origin[columns][:, None] @ inverse, inverse], axis=1)
            places = models[:, None], np.pad(columns + 1, ((0, 0), (1, 0)))
            slopes[places], variances[places] = (
                np.vecdot(inverse, factors[:, None, :-1, -1]),
                np.vecdot(inverse, inverse),
            )
            left[models] = np.minimum(factors[:, -1, -1] ** 2, 1)
        centre = np.zeros(len(held))
        return PlainFits(slopes, variances, centre, centre + 1 / self.prior.n, 1 - left, left, self.space.sizes(held))


def load(
    formula: Formula, data: Any, file: FileOptions, priors: Priors, equal_var: bool | None, reference: Reference
) -> LoadedModels:
    """The models of these data, with a sandwich covariance if their spreads are unequal.

    Where the data stay in their engine, `rows` are a sample of them, and only the factors are of all.
    """
    response = formula.response.name
    selected = select(data, [formula.response, *formula.variables.values()], file, [response])
    if long := design.of(formula, selected, reference):
        coding, qr_factor, n, dropped = long.coding, long_data.decompose(long), long.n, long.dropped
        size = max(long_data.SAMPLED_CELLS // len(long.origin), 2 * MOST_DRAWN)
        rows, even, counts = long.sample(long_data.whitener(long, qr_factor), size)
        table = tabled({name: long.figures[name] for name in selected.variables}, coding.levels)
    else:
        rows = rows_of(selected)
        even, counts = None, np.ones(rows.n)
        coding, n, dropped = Coding.of(formula, rows, reference), rows.n, rows.dropped
    prior, space, facts = priors.resolved(coding, n)
    matrix = coding.matrix(rows, values := rows.numbers[response])
    plain = decompose(matrix, [*coding.columns, response], [*coding.owners, response], has_response=True)
    if n < 4:
        raise InputError("There are too few rows: a slope's posterior has a variance only with 4 or more.")
    if not long:
        qr_factor, table = plain, describe(rows, response, values, formula.variables)
    unequal = None if equal_var else error_variance.unequal_spreads(matrix, plain, coding.owners, equal_var is not None)
    if unequal:
        whole = ((matrix.T * plain.norms + (plain.means - qr_factor.means)) / qr_factor.norms).T if long else matrix
        qr_factor = sandwich.factor(whole, qr_factor, unequal, counts)
        facts.append(("Spread", _spread_text(unequal)))
    caution, thin = "", error_variance.thinly_held_slopes(matrix, plain, coding.owners, not unequal)
    if skewed := error_variance.skewed_slopes(matrix, plain, coding.owners, unequal):
        caution = (
            f"The errors are skewed, and few rows decide the slope of {checks.listing(skewed)}, so the evidence may be "
            f"overstated. Model a transform such as log({response}), or give family if it is a count or has two values."
        )
    elif thin and equal_var is None:
        caution = (
            f"Very few rows decide the slope of {checks.listing(thin)}. If they are noisier than the rest, which so "
            "few cannot show, its interval is too short. Take the logarithm of a skewed predictor, or add such rows."
        )
    means, norms = qr_factor.means, qr_factor.norms
    models = NormalModels(
        space=space, prior=prior, units=norms[-1] / np.append(1, norms[:-1]), origin=means[-1], qr_factor=qr_factor
    )

    def averaged(found: Exploration) -> Averaged:
        coef = models.in_own_units(found.mean)
        predictor, slopes = Predictor(coding, coef[None]), coef[1:]
        fitted = means[-1] + slopes @ (plain.means - means)[:-1] + (slopes * plain.norms[:-1]) @ matrix[:-1]
        shares = unequal.over_pooled(counts) if unequal else 1
        sd = norms[-1] * abs(qr_factor.r[-1, -1]) * np.sqrt(shares / (n - len(means)))
        own = partial(predictor, data, file, formula.response) if long else spread(fitted, rows).copy
        return predictor, own, Observed.of(rows, table, apa.term(response), values, fitted, sd, even)

    return LoadedModels(models, n, dropped, facts, caution, not unequal, averaged)


def _spread_text(unequal: error_variance.Spreads) -> str:
    return (
        f"unequal: the errors' SD changes {words.number(unequal.ratio, 2)}-fold with {', '.join(unequal.sources)}"
        f"{'' if unequal.by_groups else ', from the quietest fifth of the rows to the noisiest'}, so the evidence and "
        "the intervals rest on sandwich standard errors (equal_var=True pools them)"
    )
