"""Maximum likelihood for a batch of logistic or Poisson models, each with some of the columns of one design."""

from typing import NamedTuple, cast

import numpy as np

from jeffreys.errors import AccuracyError
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.numerics.blocks import Floats, Indices

_SETTLED = 1e-16
"""The squared distance from the maximum, in standard errors. The Wald statistic's error goes with its root."""
_ROUNDING = 1e-9
"""A share of the log likelihood by which it may seem to fall; and the squared distance at which steps may stall."""
_MOST_STEPS = 200
_WORKING_ARRAYS = 16
_MOST_PAIRED = 30
"""With more columns, the products of all their pairs cost more than those of each model's own."""


class Maxima(NamedTuple):
    """Models are on the first axis."""

    coef: Floats
    covariance: Floats
    log_likelihood: Floats
    information: Floats
    """The sum of the rows' weights."""
    means: Floats
    """The weighted mean of each column but the intercept's."""
    centre: Floats
    """The linear predictor at those means."""
    wald: Floats
    """The Wald statistic of all the slopes."""


class Likeliest:
    """Newton's method, started where the likelihood around the fit with every column puts each model's maximum."""

    def __init__(self, likelihood: Penalised, intercept: float) -> None:
        self.likelihood, size = likelihood, len(likelihood.design)
        self.null = self._climb(np.zeros((1, 1), np.intp), np.array([[intercept]]), intercept, -np.inf)
        self.full = self._from_null(np.arange(size)[None], np.eye(1, size) * self.null.coef)
        self.precision = np.linalg.inv(self.full.covariance[0])

    def cells(self, size: int) -> int:
        """The room that a model with so many slopes takes up."""
        columns, n = self.likelihood.design.shape
        return int(n * (_WORKING_ARRAYS + size * (columns > _MOST_PAIRED)))

    def of(self, columns: Indices) -> Maxima:
        """A row of `columns` is a model, with the intercept's first."""
        pull = (self.precision @ self.full.coef[0])[columns]
        starts = np.linalg.solve(self.precision[columns[:, :, None], columns[:, None]], pull[..., None])[..., 0]
        return self._from_null(columns, starts)

    def _from_null(self, columns: Indices, starts: Floats) -> Maxima:
        return self._climb(columns, starts, self.null.coef[0, 0], self.null.log_likelihood[0])

    def _climb(self, columns: Indices, coef: Floats, intercept: float, least: float) -> Maxima:
        """A step that lowers the likelihood is halved. The first is from the `intercept` alone, which has `least`."""
        design, places = self.likelihood.design, (np.arange(len(coef))[:, None], columns)
        whole, step = np.zeros((len(coef), len(design))), coef - np.eye(1, coef.shape[1]) * intercept
        before, distance = np.full(len(coef), least), np.inf
        for _ in range(_MOST_STEPS):
            whole[places] = coef
            local = self.likelihood.local(whole)
            if (fell := ~(local.log_likelihood >= before - _ROUNDING * (1 + abs(before)))).any():
                step[fell] /= 2
                coef[fell] -= step[fell]
                continue
            covariance = cast(Floats, np.linalg.inv(self._information(local.weight, columns)))
            gradient = (local.score @ design.T)[places]
            step = (covariance @ gradient[..., None])[..., 0]
            last, distance = distance, abs(np.vecdot(gradient, step)).max()
            if distance < _SETTLED or last / 2 < distance < _ROUNDING:
                return self._fit(whole, places, covariance, local.log_likelihood, local.weight)
            coef, before = coef + step, local.log_likelihood
        raise AccuracyError("A model's fit did not converge. Look for extreme values, or near copies, of a predictor.")

    def _information(self, weight: Floats, columns: Indices) -> Floats:
        likelihood = self.likelihood
        if len(likelihood.design) <= _MOST_PAIRED and likelihood.keeps_pairs:
            products = weight @ likelihood.pairs(slice(None)).T
            pairs = likelihood.pair_of[columns[:, :, None], columns[:, None]]
            return products[np.arange(len(weight))[:, None, None], pairs]
        own = likelihood.design[columns]
        return (own * weight[:, None]) @ own.mT

    def _fit(
        self, whole: Floats, places: tuple[Indices, ...], covariance: Floats, value: Floats, weight: Floats
    ) -> Maxima:
        design, coef = self.likelihood.design, whole[places]
        totals = (weight @ design.T)[places]
        means = totals[:, 1:] / totals[:, :1]
        whole[:, 0] = -np.vecdot(means, coef[:, 1:])
        deviations = whole @ design
        wald = np.vecdot(weight * deviations, deviations)
        return Maxima(coef, covariance, value, totals[:, 0], means, coef[:, 0] - whole[:, 0], wald)
