"""Linear models with normal errors, whose Bayes factors are exact."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jeffreys import checks
from jeffreys.data.formula import Formula
from jeffreys.data.matrix import Coding, spread
from jeffreys.data.variables import load_rows
from jeffreys.errors import InputError
from jeffreys.linear.least_squares import QRFactor, decompose, upper_factor, weighted
from jeffreys.linear.observed import Observed, describe
from jeffreys.linear.regression import error_variance, subsets
from jeffreys.linear.regression.chains import Chains
from jeffreys.linear.regression.coefficients import Estimates
from jeffreys.linear.regression.models import Loaded, Models, Predictor
from jeffreys.linear.regression.priors import Priors
from jeffreys.linear.regression.scores import Exploration
from jeffreys.numerics.blocks import Floats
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

    def log_bf(self, held: NDArray[np.bool_]) -> Floats:
        unexplained = np.array([self.qr_factor.unexplained(self.space.columns_of(model)) for model in held])
        return self.prior.log_bf(unexplained, self.space.sizes(held))

    def estimates(self, held: NDArray[np.bool_]) -> Estimates:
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
        return Estimates(slopes, variances, centre, centre + 1 / self.prior.n, 1 - left, left, self.space.sizes(held))


def load(formula: Formula, data: Any, file: FileOptions, priors: Priors, equal_var: bool | None) -> Loaded:
    """The models of these data, with the rows weighted if their spreads are unequal."""
    response = formula.response.name
    rows = load_rows(data, [formula.response, *formula.variables.values()], file, numbers=[response])
    coding, values = Coding.of(formula, rows), rows.numbers[response]
    prior, space, facts = priors.resolved(coding, rows.n)
    matrix = coding.matrix(rows, values)
    plain = qr_factor = decompose(matrix, [*coding.columns, response], [*coding.owners, response], has_response=True)
    if rows.n < 4:
        raise InputError("There are too few rows: a slope's posterior has a variance only with 4 or more.")
    unequal = None if equal_var else error_variance.unequal_spreads(matrix, plain, coding.owners, equal_var is not None)
    if unequal:
        qr_factor, prior = weighted(matrix, plain, unequal.weights), replace(prior, n=unequal.rows, df=unequal.rows - 1)
        facts.append(("Spread", _spread_text(unequal)))
    notes = []
    if skewed := error_variance.skewed_slopes(matrix, plain, coding.owners):
        notes.append(
            f"The errors are skewed, and few rows decide the slope of {checks.listing(skewed)}, so the evidence may be "
            f"overstated. Model a transform such as log({response}), or give family if it is a count or has two values."
        )
    means, norms = qr_factor.means, qr_factor.norms
    models = NormalModels(
        space=space, prior=prior, units=norms[-1] / np.append(1, norms[:-1]), origin=means[-1], qr_factor=qr_factor
    )

    def averaged(found: Exploration) -> tuple[Predictor, Observed]:
        slopes = models.in_own_units(found.mean)[1:]
        fitted = means[-1] + slopes @ (plain.means - means)[:-1] + (slopes * plain.norms[:-1]) @ matrix[:-1]
        sd = norms[-1] * abs(qr_factor.r[-1, -1]) / np.sqrt((rows.n - len(means)) * (unequal.weights if unequal else 1))
        table = describe(rows, response, values, formula.variables)
        seen = Observed.of(rows, table, apa.term(response), values, fitted, sd)
        return partial(_predict, coding, means, slopes, spread(fitted, rows)), seen

    weights = spread(unequal.weights, rows) if unequal else None
    return Loaded(models, coding, rows.n, rows.dropped, facts, notes, weights, averaged)


def _spread_text(unequal: error_variance.Spreads) -> str:
    ratio = np.sqrt(unequal.weights.max() / unequal.weights.min())
    return (
        f"unequal: the errors' SD changes {words.number(ratio)}-fold with {', '.join(unequal.sources)}, so rows are "
        f"weighted by their inverse variance and count as {unequal.rows:,} (equal_var=True pools them)"
    )


def _predict(coding: Coding, means: Floats, slopes: Floats, fitted: Floats, data: Any, file: FileOptions) -> Floats:
    if data is None:
        checks.file_options(file, data)
        return fitted.copy()
    rows = coding.new_rows(data, file)
    return spread(means[-1] + slopes @ (coding.matrix(rows) - means[:-1, None]), rows)
