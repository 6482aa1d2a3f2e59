"""A regression's priors on slopes and on models, from the user's options."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from jeffreys import checks
from jeffreys.data.formula import Formula
from jeffreys.data.matrix import Coding
from jeffreys.errors import InputError
from jeffreys.linear.regression.kernel import checked_scale
from jeffreys.linear.regression.model_space import ModelSpace
from jeffreys.linear.regression.scores import SlopePrior
from jeffreys.numerics.blocks import scalar
from jeffreys.numerics.gmixture import GPrior
from jeffreys.results import words
from jeffreys.results.by_name import ByName

ModelPrior = Literal["beta-binomial", "uniform", "villa-lee", "dellaportas"]


@dataclass(frozen=True)
class Priors:
    """The options as they were given. Their defaults depend on the data."""

    kind: GPrior
    scale: float | None
    model_prior: ModelPrior
    penalty: float | None
    always: str | Sequence[str] | None

    def resolved(self, coding: Coding, n: float) -> tuple[SlopePrior, ModelSpace, list[tuple[str, str]]]:
        """The two priors for `n` observations, and the lines that describe them."""
        scale = checks.single("scale", checked_scale(self.kind, self.scale, scalar(n)))
        slopes, (optional, fixed) = SlopePrior(self.kind, scale, n, n - 1), split_terms(coding.formula, self.always)
        log_odds, text = _model_prior(self.model_prior, self.penalty, slopes)
        facts = [("Slopes", _slope_prior(slopes)), ("Models", text)]
        if kept := [coding.formula.term_names[index] for index in fixed]:
            facts.append(("Always", f"{', '.join(kept)}: in every model, the null model too"))
        return slopes, _space(coding, optional, fixed, log_odds), facts


def split_terms(formula: Formula, always: str | Sequence[str] | None) -> tuple[list[int], list[int]]:
    """The positions of the optional terms, and of those in every model."""
    names, listed = formula.term_names, checks.name_list("always", always)
    positions = ByName(names, range(len(names)))
    fixed = sorted({positions[term] for term in listed})
    optional = [index for index in range(len(names)) if index not in fixed]
    if not optional:
        raise InputError("There is nothing to compare: the formula needs a term that is not in every model.")
    for whole in (index for index in fixed if len(formula.terms[index]) > 1):
        if parts := [names[i] for i in optional if set(formula.terms[i]) < set(formula.terms[whole])]:
            raise InputError(f"{names[whole]!r} is in always, so add its parts to it too: {checks.listing(parts)}.")
    return optional, fixed


def _model_prior(name: ModelPrior, penalty: float | None, slopes: SlopePrior) -> tuple[float | None, str]:
    """`ModelSpace.log_odds`, and the prior in words."""
    if penalty is not None and name != "villa-lee":
        raise InputError('penalty applies only with model_prior="villa-lee".')
    if name == "beta-binomial":
        return None, "beta-binomial(1, 1): every number of terms is equally likely"
    if name == "uniform":
        return 0.0, "uniform: every model is equally likely"
    if name == "villa-lee":
        cost = 1.0 if penalty is None else checks.number("penalty", penalty, 0, 1000)
        return -cost, f"Villa–Lee: P(M) ∝ exp(−{cost:g}·d) for d slopes"
    if slopes.kind == "hyper-g":
        raise InputError('model_prior="dellaportas" offsets the width of the prior, so it needs prior="g" or "jzs".')
    width = slopes.scale if slopes.kind == "jzs" else (slopes.scale / slopes.n) ** 0.5
    return float(np.log(width)), f"Dellaportas: P(M) ∝ {words.setting(scalar(width), '')}^d for d slopes"


def _slope_prior(slopes: SlopePrior) -> str:
    name = {"jzs": "JZS prior, r", "hyper-g": "hyper-g prior, a", "g": "g-prior, g"}[slopes.kind]
    return f"{name} = {words.setting(scalar(slopes.scale), '') if slopes.kind == 'jzs' else words.given(slopes.scale)}"


def _space(coding: Coding, optional: list[int], fixed: list[int], log_odds: float | None) -> ModelSpace:
    columns = np.split(np.arange(sum(coding.widths)), np.cumsum(coding.widths)[:-1])
    terms = [set(coding.formula.terms[index]) for index in optional]
    needs = np.zeros((len(terms), len(terms)), bool)
    for index, whole in enumerate(terms):
        if len(whole) > 1:
            needs[index] = [part < whole for part in terms]
    always = np.array([column for index in fixed for column in columns[index]], np.intp)
    return ModelSpace([columns[index] for index in optional], always, needs, log_odds)
