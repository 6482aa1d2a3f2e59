"""Logistic and Poisson models, by the integrated Laplace approximation of Li and Clyde (2018).

Each model is fitted by maximum likelihood. Around that fit the likelihood is taken as normal, with the information as
its precision, and then the g-prior integrates as it does in a linear model. An estimated dispersion plays the part of
the error variance. A known one is the limit in which it has very many degrees of freedom.

On sparse data the drop in deviance stands for the Wald statistic, which gives the test-based Bayes factor.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from jeffreys import checks
from jeffreys.data.matrix import spread
from jeffreys.errors import InputError
from jeffreys.linear.fitted import Predictor
from jeffreys.linear.glm.dispersion import Dispersion
from jeffreys.linear.glm.families import FAMILIES
from jeffreys.linear.glm.penalised import Penalised
from jeffreys.linear.glm.response import Events
from jeffreys.linear.regression.coefficients import PlainFits, moments
from jeffreys.linear.regression.gibbs import Gibbs
from jeffreys.linear.regression.likeliest import Likeliest
from jeffreys.linear.regression.model_space import log_sum
from jeffreys.linear.regression.models import Averaged, LoadedModels, Models
from jeffreys.linear.regression.priors import Priors
from jeffreys.linear.regression.sandwich import STRETCH
from jeffreys.linear.regression.scores import Exploration, draw, priorities
from jeffreys.numerics.blocks import Floats, Mask
from jeffreys.results.progress import progress

_KNOWN = 1e30
"""The degrees of freedom of a dispersion that is known. No deviance is a rounding error's worth of it."""
_EVENTS_FOR_A_SLOPE = 5
"""With fewer, chance often comes near to separating the outcomes. The Wald statistic then collapses, and with it the
Bayes factor's charge for the slopes."""
_SPARSE_METHOD = "Laplace approximation from the deviance, as the events are few or separated"
_MODELS_AT_ONCE = 2**12


@dataclass(frozen=True, kw_only=True)
class LaplaceModels(Models):
    """`residual` is the dispersion times its degrees of freedom. `means` are the columns', in their own sds."""

    likeliest: Likeliest
    residual: float
    means: Floats
    is_sparse: bool

    def _fitted(self, held: Mask) -> tuple[Floats, PlainFits]:
        likeliest, sizes = self.likeliest, self.space.sizes(held)
        slopes, variances = np.zeros((2, len(held), len(self.units)))
        centre, information, wald, log_likelihood = np.empty((4, len(held)))
        for models, columns in self.space.batches(held, likeliest.cells):
            fit = likeliest.of(places := np.concatenate([np.zeros((len(models), 1), np.intp), columns + 1], axis=1))
            # The intercept that is independent of the slopes is the one at the columns' weighted means.
            own, covariance = fit.coef[:, 1:], fit.covariance[:, 1:, 1:]
            origin = -fit.means - self.means[columns]
            fit.coef[:, 0] = np.vecdot(origin, own)
            spreads = fit.covariance.diagonal(axis1=1, axis2=2).copy()
            spreads[:, 0] = np.einsum("bi,bij,bj->b", origin, covariance, origin)
            slopes[models[:, None], places], variances[models[:, None], places] = fit.coef, spreads
            centre[models], information[models] = fit.centre, fit.information
            wald[models], log_likelihood[models] = fit.wald, fit.log_likelihood
        null, top = likeliest.null, likeliest.full.log_likelihood
        drop = 2 * np.maximum(log_likelihood - null.log_likelihood, 0)
        wald, narrowing = (drop, 0) if self.is_sparse else (wald, np.log(null.information / information) / 2)
        residual = self.residual + 2 * np.maximum(top - log_likelihood, 0)
        fits = PlainFits(slopes, variances, centre, 1 / information, wald, residual, sizes)
        # In a linear model the Wald statistic is the drop in deviance. This is what their difference is worth.
        excess = (wald - drop) / (self.residual + 2 * (top - null.log_likelihood))
        log_bf = self.prior.of_shares(*fits.shares(), np.maximum(sizes, 1.0)) - self.prior.power * np.log1p(excess)
        return np.where(sizes, log_bf + narrowing, 0), fits

    def log_bf(self, held: Mask) -> Floats:
        return self._fitted(held)[0]

    def estimates(self, held: Mask) -> PlainFits:
        return self._fitted(held)[1]

    def score_all(self, keep: int) -> Exploration:
        held = self.space.every_model()
        log_prior, log_bf = self.space.log_prior(held.sum(axis=1), self.space.sizes(held)), np.empty(len(held))
        means, spreads = np.empty((len(held), len(self.units))), []
        blocks = [slice(start, start + _MODELS_AT_ONCE) for start in range(0, len(held), _MODELS_AT_ONCE)]
        for block in progress(blocks, "Scoring models"):
            log_bf[block], fits = self._fitted(held[block])
            means[block], variances = moments(fits, self.prior)
            own = log_bf[block] + log_prior[block]
            spreads.append((own.max(), np.exp(own - own.max()) @ variances))
        log_weights = log_bf + log_prior
        log_total = float(log_sum(log_weights))
        mean = (posterior := np.exp(log_weights - log_total)) @ means
        variance = sum(np.exp(peak - log_total) * part for peak, part in spreads) + posterior @ (means - mean) ** 2
        log_odds = np.array([log_sum(log_weights[term]) - log_sum(log_weights[~term]) for term in held.T])
        best = np.argsort(-log_weights, kind="stable")[:keep]
        drawn, weights = draw(log_weights, priorities(log_weights, np.random.default_rng(0)))
        listed, sample = (held[best], log_bf[best], log_prior[best]), (held[drawn], weights, means[drawn])
        return Exploration(*listed, log_total, log_odds, mean, variance, *sample)

    def sampler(self, rng: np.random.Generator) -> Gibbs:
        firsts = self.likeliest.likelihood.design[[columns[0] + 1 for columns in self.space.columns]]
        return Gibbs(self.log_bf, lambda held: moments(self.estimates(held), self.prior), self.space, firsts, rng)


def load(found: Events, priors: Priors) -> LoadedModels:
    """The models of these rows."""
    rows, coding, qr_factor, mode = found.rows, found.coding, found.qr_factor, found.mode()
    excess = found.excess(mode)
    # All models share one dispersion, so it must be large enough for the slope whose rows vary most.
    # One that rests on few of them is raised, as a sandwich variance is.
    factors = excess.factors * (1 + STRETCH * (1 / excess.dfs - 1 / excess.df))
    dispersion, df = float(factors[1:].max()), min(excess.df, _KNOWN)
    if df + len(coding.columns) < 3:
        raise InputError("There are too few rows to estimate the dispersion. Add rows, or give dispersion.")
    # Trials count as they would in rows of their own, but for less where they are alike within a row.
    prior, space, facts = priors.resolved(coding, max(rows.n, found.trials.sum() / max(dispersion, 1)))
    sds = qr_factor.norms / np.sqrt(rows.n)
    design = np.concatenate([np.ones((1, rows.n)), found.columns * np.sqrt(rows.n)])
    likelihood = Penalised(FAMILIES[found.family], design, found.events, found.trials, found.offsets, power=0)
    separating, separated = found.separation(by_row := found.by_row(mode).posterior)
    if separating:
        likelihood = _augmented(likelihood, by_row, found.intercept, found.family == "poisson")
        trouble = f"by {checks.listing(separating)}: {separated:,} of the {rows.n:,} rows can be predicted perfectly"
        remedy = "Half an event for each coefficient is added at the overall rate, to keep the estimates finite"
        facts.append(("Separated", f"{trouble}. {remedy}"))
    events = found.events.sum()
    rarer = events if found.family == "poisson" else min(events, found.trials.sum() - events)
    is_sparse = bool(separating) or rarer < _EVENTS_FOR_A_SLOPE * len(coding.columns)
    models = LaplaceModels(
        space=space,
        prior=replace(prior, df=df + len(coding.columns)),
        units=np.append(1, 1 / sds),
        likeliest=Likeliest(likelihood, found.intercept),
        residual=dispersion * df,
        means=qr_factor.means / sds,
        is_sparse=is_sparse,
    )
    facts = [*found.facts, *facts]
    if found.are_counts or found.dispersion is not None:
        shared = Dispersion.known(dispersion, 0)._replace(df=excess.df)
        facts.append(("Dispersion", shared.text(found.dispersion is not None, "the evidence is weakened", [])))
    facts.append(("Method", _SPARSE_METHOD if is_sparse else "integrated Laplace approximation (Li and Clyde 2018)"))
    return LoadedModels(models, rows.n, rows.dropped, facts, "", True, partial(_averaged, found, models, dispersion))


def _augmented(likelihood: Penalised, fitted: Penalised, intercept: float, is_poisson: bool) -> Penalised:
    """With pseudo-observations that all models share, so that each has a finite maximum.

    Firth's method adds half an event and half a non-event for each unit of leverage. That would give a small group
    without events a far higher rate than a rare outcome has elsewhere, and so make evidence from nothing. Here the half
    is of the rarer outcome, and comes with as many trials, or as much exposure, as keep it at the overall rate.
    """
    rate = likelihood.family.mean(intercept + likelihood.offset)
    halves = fitted.local(np.zeros(len(fitted.design))).weight * (fitted.design**2).sum(axis=0) / 2
    if is_poisson:
        return replace(
            likelihood, events=likelihood.events + halves, offset=likelihood.offset + np.log1p(halves / rate)
        )
    trials = halves / np.clip(np.minimum(rate, 1 - rate), np.finfo(float).eps, None)
    return replace(likelihood, events=likelihood.events + trials * rate, trials=likelihood.trials + trials)


def _averaged(data: Events, models: LaplaceModels, dispersion: float, found: Exploration) -> Averaged:
    means = moments(models.estimates(found.drawn), models.prior)[0] if found.drawn_means is None else found.drawn_means
    predictor = Predictor(
        data.coding, models.in_own_units(means), found.weights, FAMILIES[data.family].mean, data.shift
    )
    fitted = predictor.of(data.rows)
    return predictor, spread(fitted, data.rows).copy, data.observed(fitted, dispersion)
