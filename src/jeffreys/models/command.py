"""The `prior`, `posterior` and `compare` commands."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import jeffreys as jf
from jeffreys.command import Command, Option, forbid, require
from jeffreys.errors import InputError

Formula = Annotated[str | None, Option(is_formula=True)]


def _typed(
    density: Formula = None,
    x: Formula = None,
    params: Mapping[str, str] | None = None,
    discrete: bool = False,
    given: Sequence[str] | None = None,
    constants: Mapping[str, float] | None = None,
) -> list[Any]:
    """The model that was typed, if there is one.

    Args:
        density: A formula of your own in x and the parameters, with its normalising constant.
        x: The bounds of x, as 0:inf. A bound may hold a parameter.
        params: Each parameter with its bounds, as rate=0:inf.
        discrete: x takes whole numbers.
        given: Columns that the formula uses: covariates, or known constants.
        constants: Names for numbers that the formula uses, as trials=20.
    """
    if density is None:
        forbid("Without --density", x=x, params=params, discrete=discrete, given=given, constants=constants)
        return []
    require("With --density", x=x, params=params)
    bounds = {name: _bounds(pair) for name, pair in (params or {}).items()}
    return [
        jf.Model(density, x=_bounds(str(x)), params=bounds, discrete=discrete, given=given or (), constants=constants)
    ]


def _bounds(text: str) -> tuple[str, str]:
    if text.count(":") != 1:
        raise InputError(f"Bounds are written low:high, as in 0:inf, not {text!r}.")
    low, high = text.split(":")
    return low, high


def _take_typed(given: dict[str, Any]) -> list[Any]:
    return _typed(**{name: given.pop(name) for name in inspect.signature(_typed).parameters if name in given})


def _take_model(family: str | None, given: dict[str, Any]) -> Any:
    if (family is None) != ("density" in given):
        raise InputError("Give either a family, such as --family weibull, or --density. See --help for examples.")
    formulas = given.pop("formulas", None)
    if family is None:
        forbid("With --density", formulas=formulas)
        return _take_typed(given)[0]
    if formulas is None:
        _take_typed(given)  # refuses the options of a typed density
        return jf.family(family)
    require("With --formulas", params=given.get("params"))
    params = {name: _bounds(pair) for name, pair in given.pop("params").items()}
    model = jf.family(family).reparametrize(formulas, params=params, given=given.pop("given", ()))
    _take_typed(given)
    return model


def _read_shared_options(given: dict[str, Any]) -> None:
    """What `posterior` and `compare` both need of their options."""
    require("With a file", value=given.get("value"))
    if "bounds" in given:
        given["bounds"] = {name: _bounds(pair) for name, pair in given["bounds"].items()}


def _reparametrized(formulas: Mapping[str, str] | None = None) -> None:
    """Stands for the option that `_take_model` reads.

    Args:
        formulas: A family's parameters as formulas in new `params` and in `given` columns, as mu=a+b*dose.
    """


def _prior(family: str | None = None, export: Literal["stan", "pymc"] | None = None, **given: Any) -> Any:
    """The prior, or its code.

    Args:
        family: A family of the catalogue, such as weibull.
        export: Print the prior as code for this sampler.
    """
    found = _take_model(family, given).prior(**given)
    return found if export is None else found.to_stan() if export == "stan" else found.to_pymc()


def _posterior(family: str | None = None, check: bool = False, **given: Any) -> Any:
    """Estimates, or with a null a test.

    Args:
        family: A family of the catalogue, such as weibull.
        check: Show the check of the model's fit, in place of the estimates.
    """
    model = _take_model(family, given)
    _read_shared_options(given)
    if "null" in given:
        forbid("With --null", check=check)
        return POSTERIOR.call("With --null", model.test, given)
    wanted = {name: given.pop(name) for name in inspect.signature(jf.Posterior.summary).parameters if name in given}
    forbid("With --check", **wanted if check else {})
    posterior = POSTERIOR.call("Without --null", model.posterior, given)
    return posterior.check() if check else posterior.summary(**wanted)


def _compare(models: Sequence[str] = (), **given: Any) -> Any:
    """The comparison.

    Args:
        models: Families of the catalogue. A typed density joins them.
    """
    chosen = [*models, *_take_typed(given)]
    _read_shared_options(given)
    if len(chosen) < 2:
        raise InputError("Give two or more models, as in --families gamma weibull. A --density counts as one.")
    return jf.compare(chosen, **given)


PRIOR = Command(
    "prior",
    """Derive the Jeffreys or the reference prior of a model.

    For example:

        jeffreys prior gamma
        jeffreys prior normal --prior reference --order mu sigma --export stan
        jeffreys prior --density "a*x**(a-1)" --x 0:1 --params a=0:inf
    """,
    ["Model.prior", _typed, _reparametrized],
    flags={"kind": "--prior", "data": "--data"},
    positional="family",
    run=_prior,
)
POSTERIOR = Command(
    "posterior",
    """Estimate a model's parameters from a column of observations, or test values of them.

    For example:

        jeffreys posterior examples/lifetimes.csv --value hours --family weibull
        jeffreys posterior examples/lifetimes.csv --value hours --family weibull --null shape=1
        jeffreys posterior examples/lifetimes.csv --value hours --density "exp(-x/m)/m" --x 0:inf --params m=0:inf
    """,
    ["Model.posterior", "Model.test", "Posterior.summary", _typed, _reparametrized],
    flags={"quantities": "--quantities --quantity", "quantiles": "--quantiles --quantile"},
    run=_posterior,
)
COMPARE = Command(
    "compare",
    """Compare models of a column of observations by their Bayes factors.

    For example:

        jeffreys compare examples/lifetimes.csv --value hours --families exponential weibull gamma lognormal
    """,
    ["compare", _typed],
    flags={"models": "--families --family --models"},
    run=_compare,
)
