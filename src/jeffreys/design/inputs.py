"""What every design is given: the test, its sample sizes, and the true effect as a value or a distribution."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

import jeffreys
from jeffreys import checks
from jeffreys.errors import InputError
from jeffreys.experiments.past import LearntPrior
from jeffreys.expr.syntax import Expression
from jeffreys.expr.transforms import LONGEST_TRANSFORM
from jeffreys.hypothesis.planning import LARGEST_N, Plan
from jeffreys.numerics.blocks import Floats, choose
from jeffreys.results import words

_MOST_OUTSIDE = 0.01
"""The share of a distribution that may lie beyond the possible effects. It counts as lying at their limit."""
_STEPS = np.linspace(-2.5, 2.5, 161)
"""The steps of the tanh-sinh rule. Its nodes crowd towards the null, where the chances change fastest."""


class EffectDistribution(Protocol):
    """A distribution of true effects. It also has quantiles, as `icdf` or `ppf`."""

    def cdf(self, x: Any, /) -> Any: ...


@cache
def plans() -> dict[str, type[Plan]]:
    """The tests that can be planned: those whose folder has a `planning.py`."""
    root = Path(jeffreys.__file__).parent
    names = (".".join(path.relative_to(root.parent).with_suffix("").parts) for path in root.glob("*/**/planning.py"))
    found = (each for name in sorted(names) for each in vars(import_module(name)).values() if isinstance(each, type))
    return {each.name: each for each in found if issubclass(each, Plan) and hasattr(each, "name")}


def checked_plan(test: str, threshold: float, options: Mapping[str, Any]) -> Plan:
    """The test with these options."""
    checks.choice("test", test, plans())
    known = [field.name for field in fields(plans()[test])]
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - known:
        raise InputError(f"test={test!r} has no option {name}.{checks.hint(name, known)} It has {', '.join(known)}.")
    return plans()[test](threshold=threshold, **given)


def checked_n(name: str, n: ArrayLike, plan: Plan) -> Floats:
    """Sizes of a group, as floats of their own."""
    return np.array(checks.within(name, checks.count(name, n, plan.least_n), high=LARGEST_N), float)[()]


@dataclass(frozen=True)
class Effects:
    """True effects. `values` has a last axis over which `weights` averages; it has one place for fixed effects."""

    values: Floats
    weights: Floats
    given: Any
    summary: str = ""
    """A distribution in words."""

    @property
    def shown(self) -> Floats:
        """The fixed effects, or NaN for a distribution."""
        return self.values[..., 0][()] if not self.summary else self.values[0] * np.nan

    def draw(self, rng: np.random.Generator, size: int, plan: Plan) -> Floats:
        """An effect for each study, or the one that they share."""
        if not self.summary:
            return self.shown
        is_null = rng.random(size) < getattr(self.given, "null_share", 0.0)
        return choose(is_null, plan.null_effect, _quantiles(self.given, plan, rng.random(size)))


def _quantiles(effect: Any, plan: Plan, levels: ArrayLike) -> Floats:
    quantile = effect.icdf if hasattr(effect, "icdf") else effect.ppf
    return np.asarray(np.clip(quantile(np.clip(levels, 1e-12, 1 - 1e-12)), *plan.limits), float)


def _typed(text: str) -> Any:
    """The distribution that text such as "normal(0.5, 0.1)" names."""
    from scipy import stats

    families: dict[str, Any] = {"normal": stats.norm, "beta": stats.beta}
    families["uniform"] = lambda low, high: stats.uniform(low, high - low)
    typed = Expression(text, "The effect", LONGEST_TRANSFORM)
    with contextlib.suppress(KeyError, ValueError):
        first, second = (float(typed.spelling(operand)) for operand in typed.tree.operands)
        return families[typed.tree.word.lower()](first, second)
    raise InputError(f"effect must be numbers, or normal(mean, sd), uniform(low, high) or beta(a, b), not {text!r}.")


def checked_effects(effect: Any, plan: Plan) -> Effects:
    """Numbers, or a distribution: one in text, one of SciPy's, a posterior, or a learnt prior."""
    effect = _typed(effect) if isinstance(effect, str) else effect
    if not hasattr(effect, "cdf"):
        values = np.array(checks.within("effect", plan.null_effect if effect is None else effect, *plan.limits), float)
        return Effects(values[..., None], np.ones(1), values[()])
    if isinstance(effect, LearntPrior) and plan.symbol != "lift":
        raise InputError(f"A learnt prior is about relative lifts, and this test's effect is the {plan.meaning}.")
    if np.ndim(median := _quantiles(effect, plan, 0.5)) or np.isnan(median):
        raise InputError("effect must be one valid distribution, not a batch of them. Check its parameters.")
    low, high = plan.limits
    if (outside := effect.cdf(np.nextafter(low, -np.inf)) + 1 - effect.cdf(high)) > _MOST_OUTSIDE:
        raise InputError(f"{outside:.1%} of the effect's distribution lies outside {low:g} to {high:g}. Narrow it.")
    null_share = getattr(effect, "null_share", 0.0)
    at = partial(_quantiles, effect, plan)
    cuts = np.unique([0, *(float(effect.cdf(border)) for border in plan.borders), 1])
    inner = special.expit(np.pi * np.sinh(_STEPS))
    slope = np.cosh(_STEPS) * inner * (1 - inner)
    values = np.r_[at((cuts[:-1, None] + np.diff(cuts)[:, None] * inner).ravel()), plan.null_effect]
    weights = np.r_[np.outer(np.diff(cuts), slope / slope.sum()).ravel() * (1 - null_share), null_share]
    summary = "a distribution with median {} and 95% in {}".format(*words.interval(*at(np.array([0.5, 0.025, 0.975]))))
    return Effects(values, weights, effect, f"none in {null_share:.0%}, and else " * bool(null_share) + summary)
