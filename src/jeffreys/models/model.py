"""A statistical model from a typed density."""

import copy
import functools
import re
import reprlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar, Unpack

import numpy as np
import sympy
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate.coordinates import Axis
from jeffreys.models import default
from jeffreys.models.evidence import ModelTest
from jeffreys.models.likelihood import reading
from jeffreys.models.likelihood.at_data import at_data
from jeffreys.models.likelihood.observations import Observations
from jeffreys.models.options import DataOptions
from jeffreys.models.posterior import Posterior
from jeffreys.models.priors import fisher
from jeffreys.models.priors.by_name import KINDS, prior_of, require_fixed_support
from jeffreys.models.priors.interest import reference_prior
from jeffreys.models.priors.prior import Prior
from jeffreys.models.symbolic import formula, printing, symmetry
from jeffreys.models.symbolic.density import Bounds, Density, read, read_given, read_space
from jeffreys.models.symbolic.program import Program
from jeffreys.models.testing.hypothesis import Hypothesis
from jeffreys.models.testing.loss import ModelPrior
from jeffreys.models.testing.null import Null
from jeffreys.numerics.blocks import Floats
from jeffreys.options import Alternative
from jeffreys.results.call import records_call
from jeffreys.results.display import Result

P = ParamSpec("P")
R = TypeVar("R", bound=Result)


def _records_method(method: Callable[Concatenate["Model", P], R]) -> Callable[Concatenate["Model", P], R]:
    """`records_call` for a method: the recorded call starts by making the model."""
    recording = records_call(method)

    @functools.wraps(method)
    def on_model(model: "Model", /, *args: P.args, **options: P.kwargs) -> R:
        result = recording(model, *args, **options)
        arguments = result.call.partition("(self, ")[2]
        object.__setattr__(result, "call", f"jf.{model!r}.{method.__name__}({arguments}")
        return result

    return on_model


class Model:
    """Independent observations x from a density that you write down.

    Args:
        density: A formula in `x` and the parameters, with its normalising constant. It is never run as Python.
        x: The bounds of x. Each is a number, or a formula in the parameters.
        params: The bounds of each parameter.
        discrete: Whether x takes the whole numbers from one bound to the other.
        given: Columns of the data that the formula and the bounds of x may use: covariates, or known constants.
        constants: Names for numbers that the formula and the bounds of x use, as in {"trials": 20}.
        name: What results call the model; by default its formula.

    Examples:
        >>> model = jf.Model("rate*exp(-rate*x)", x=(0, np.inf), params={"rate": (0, np.inf)})
        >>> model.prior("jeffreys").formula
        '1/rate'
        >>> model.posterior([0.8, 2.1, 0.3, 1.4])["rate"]
        Distribution(median 0.798, 95% interval [0.237, 1.91])
    """

    constants: Mapping[str, float] = {}
    convention = ""
    """For a family that no derived prior serves, the formula of its default prior."""

    def __init__(
        self,
        density: str,
        *,
        x: Bounds,
        params: Mapping[str, Bounds],
        discrete: bool = False,
        given: Sequence[str] = (),
        constants: Mapping[str, float] | None = None,
        name: str | None = None,
    ) -> None:
        self._adopt(read(density, x, params, discrete, given, constants), " ".join(density.split()), name)
        self.constants = dict(constants or {})

    def _adopt(self, density: Density, text: str, name: str | None) -> None:
        for part in density.parts:
            fisher.check_density(part)
        self._density, self.density, self.name = density, text, str(name or text)
        self.params, self.discrete = density.space.bounds, density.discrete
        self.given, ends = density.given.names, (density.low, density.high)
        self.x = tuple(printing.text(end) if end.free_symbols else float(Program([], [end])()[0]) for end in ends)
        self._priors: dict[tuple[str, tuple[str, ...]], Prior] = {}

    def __repr__(self) -> str:
        discrete = ", discrete=True" if self.discrete else ""
        given = f", given={list(self.given)}" if self.given else ""
        constants = f", constants={self.constants}" if self.constants else ""
        bounds = re.sub(r"(?<=[( ])-?inf(?=[,)])", r"'\g<0>'", f"x={self.x}, params={self.params}")
        return f"Model({self.density!r}, {bounds}{discrete}{given}{constants})"

    def _repr_latex_(self) -> str:
        names = ", ".join(map(printing.latex, self._density.space.symbols))
        return rf"$f(x \mid {names}) = {printing.latex(self._density.expression)}$"

    def fisher(self, /, **values: ArrayLike) -> Floats:
        """The Fisher information of one observation, E[score·scoreᵀ], certified to 1e-8.

        Give the parameters, and any `given` columns. The values broadcast.
        The result has their shape followed by (k, k), in the order of `params`.

        Examples:
            >>> jf.family("normal").fisher(mu=0, sigma=2).diagonal()
            array([0.25, 0.5 ])
        """
        require_fixed_support(self._density, "Fisher information")
        inputs, size = self._density.inputs, len(self.params)
        points, shape = inputs.checked(values)
        for axis, row in zip(inputs.axes, points, strict=True):
            checks.within(axis.name, row, axis.low, axis.high, strict=True)
        return fisher.matrix(self._density, points).reshape(*shape, size, size)

    def prior(
        self,
        kind: str = "jeffreys",
        *,
        order: Sequence[str] | None = None,
        interest: str | None = None,
        data: Any = None,
        **options: Unpack[DataOptions],
    ) -> Prior:
        """The Jeffreys prior √det I (Jeffreys 1946), or the reference prior (Berger and Bernardo 1992).

        Args:
            kind: "jeffreys", "reference", "flat", or a formula in the parameters, which need not be normalised.
            order: For the reference prior, the parameters from the most important to the least. Those left out
                follow in the order of `params`.
            interest: For the reference prior, the quantity that matters most: a formula, such as "mu/sigma".
            data: For a model with `given` columns or for groups, the file or frame. The information is summed over
                its rows.

        Examples:
            >>> jf.family("normal").prior("reference", order=["mu", "sigma"]).formula
            '1/sigma'
        """
        if not isinstance(kind, str):
            raise InputError(
                f"The prior must be one of {checks.listing(KINDS)} or a formula, not {reprlib.repr(kind)}."
            )
        if data is not None:
            observed = reading.read(data, options, self.given, needs_value=False)
            return self.at(observed, options.get("shared")).prior(kind, order=order, interest=interest)
        for option in sorted(options.keys() - DataOptions.__annotations__.keys()):
            raise InputError(f'prior has no option {option!r}. Its kind comes first, as in prior("reference").')
        if options or (self.given and self._density.design is None):
            raise InputError("A prior for given columns or for groups depends on their rows. Give those as data.")
        if interest is not None:
            if kind != "reference":
                raise InputError("interest applies only to the reference prior.")
            return reference_prior(self._density, interest, self._order(kind, order), self.name)
        key = kind, self._order(kind, order)
        if key not in self._priors:
            self._priors[key] = prior_of(self._density, self.name, *key)
        return self._priors[key]

    @_records_method
    def posterior(
        self,
        data: Any,
        *,
        prior: str | Prior | None = None,
        order: Sequence[str] | None = None,
        interest: str | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        **options: Unpack[DataOptions],
    ) -> Posterior:
        """The posterior, by quadrature or, past four parameters, quasi-Monte Carlo. It must be proper.

        Args:
            data: The observations, or a file or frame that holds them. Missing values are dropped and counted.
            prior: "jeffreys", "reference", "flat", a formula in the parameters, or what `Model.prior` returned.
                By default the reference prior, or failing that the Jeffreys prior, or else a conventional one.
            order: For the reference prior, the parameters from the most important to the least.
            interest: Use the reference prior for this quantity, and estimate it: a formula, such as "mu/sigma".
            bounds: Narrower bounds for some parameters; in a command, as nu=1:100.

        Examples:
            >>> jf.family("normal").posterior([4.2, 5.9, 3.1, 6.4, 5.0, 4.7])["mu"]
            Distribution(median 4.88, 95% interval [3.64, 6.13])
        """
        observed = reading.read(data, options, self.given)
        model = self.at(observed, options.get("shared"))
        if interest is not None:
            prior = model.prior("reference" if prior is None else str(prior), order=order, interest=interest)
            order = None
        with observed.naming_open_groups():
            priors = model._candidates(prior, order, bounds)
            integral, chosen = default.first_proper(model._density, observed, priors, prior is None and order is None)
        return Posterior(integral, chosen, observed, self.name, model._density)

    @_records_method
    def test(
        self,
        data: Any,
        *,
        null: Mapping[str, float | str],
        alternative: Alternative = "two-sided",
        prior: str | Prior | None = None,
        order: Sequence[str] | None = None,
        bounds: Mapping[str, Bounds] | None = None,
        training: int | None = None,
        model_prior: ModelPrior = "uniform",
        **options: Unpack[DataOptions],
    ) -> ModelTest:
        """The Bayes factor of this model against the same with the parameters in `null` fixed.

        Under proper priors it is the ratio of marginal likelihoods. Otherwise it is the fractional Bayes factor
        (O'Hagan 1995): a ratio of two ∫ L·π / ∫ Lᵇ·π, with b = training/n. Parameters that H0 leaves free get the
        same kind of prior, derived for the smaller model.

        Args:
            null: The values of one or more parameters under H0; in a command, as shape=1. A value may lie on a bound,
                or be another parameter, as in mu_1=mu_2.
            training: The training size. By default, the fewest observations that make both posteriors proper.
            model_prior: How H0 and H1 start: equally likely, or with the loss-based odds of Villa and Walker (2015).

        Examples:
            >>> round(jf.family("bernoulli").test([1] * 7 + [0] * 2, null={"p": 0.5}).bf10, 3)
            1.117
        """
        observed = reading.read(data, options, self.given)
        model = self.at(observed, options.get("shared"))
        fixed = Null.read(null, alternative, model.params | model._limits(bounds))
        return ModelTest(model.hypothesis("H1", observed, prior, order, bounds), fixed, training, model_prior)

    def at(self, observed: Observations, shared: Sequence[str] | None) -> "Model":
        """This model for these rows: with parameters for each group, and the design that its priors depend on."""
        if (density := at_data(self._density, observed, shared)) is self._density:
            return self
        model = copy.copy(self)
        model._adopt(density, self.density, self.name)
        return model

    def hypothesis(
        self,
        name: str,
        observed: Observations,
        prior: str | Prior | None,
        order: Sequence[str] | None,
        bounds: Mapping[str, Bounds] | None,
    ) -> Hypothesis:
        """This model with a prior, as a test or `jf.compare` weighs it."""
        return Hypothesis.first_proper(name, self._density, self._candidates(prior, order, bounds), observed)

    def reparametrize(
        self, formulas: Mapping[str, str], *, params: Mapping[str, Bounds], given: Sequence[str] = ()
    ) -> "Model":
        """This model in other parameters. Its Jeffreys prior is this one's times the Jacobian.

        Args:
            formulas: Old parameters as formulas in the new ones. Those not listed are kept.
            params: The bounds of the new parameters.
            given: Columns of the data that the formulas use, which makes the model a regression.

        Examples:
            >>> jf.family("exponential").reparametrize({"rate": "1/mean"}, params={"mean": (0, np.inf)})
            Model('exp(-x/mean)/mean', x=(0.0, 'inf'), params={'mean': (0.0, 'inf')})
        """
        old = self._density.space
        if not isinstance(formulas, Mapping) or not formulas:
            raise InputError("Give the old parameters as formulas in the new ones, as in {'rate': '1/mean'}.")
        for name in formulas:
            checks.choice("A parameter to replace", name, old.names)
        declared = read_space(params).bounds
        unchanged = {name: pair for name, pair in old.bounds.items() if name not in formulas and name not in declared}
        space = read_space(declared | unchanged)
        covariates = read_given([*self.given, *read_given(given, space).names], space)
        replacements = {
            sympy.Symbol(name): formula.parse(text, space.names + covariates.names, f"The formula for {name}")
            for name, text in formulas.items()
        }
        points = space.probe_values(40, 4.0)
        images = Program(space.symbols, [replacements.get(symbol, symbol) for symbol in old.symbols])(*points)
        for axis, image, symbol in zip(old.axes, images, old.symbols, strict=True):
            if replacements.get(symbol, symbol).has(*covariates.symbols):
                continue  # the density is checked once the covariates' values are known
            if np.any(outside := ~((image >= axis.low) & (image <= axis.high)) & np.ones(points.shape[1], bool)):
                raise InputError(
                    f"At {space.describe(points[:, outside.argmax()])}, {axis.name} would lie outside its "
                    f"bounds ({axis.low:g}, {axis.high:g}). Check its formula and the new bounds."
                )
        said = ", ".join(f"{name} = {' '.join(text.split())}" for name, text in formulas.items())
        density, model = self._density.substituted(replacements, space, covariates), object.__new__(Model)
        model._adopt(density, printing.text(density.expression), f"{self.name} with {said}" if given else None)
        if self.convention and given and all(axis.is_line for axis in read_space(params).axes):
            # Regression coefficients get a flat prior, and the parameters that remain keep theirs.
            convention = formula.parse(self.convention, old.names, "The prior")
            model.convention = printing.text(convention.as_independent(*replacements, as_Add=False)[0])
        return model

    def _candidates(
        self, prior: str | Prior | None, order: Sequence[str] | None, bounds: Mapping[str, Bounds] | None
    ) -> Iterator[Prior]:
        """The prior that the user names, or else the default ones. An order names the reference prior."""
        limits = self._limits(bounds)
        if prior is None and order is None:
            return (each.within(limits) for each in self._default_priors())
        return iter([self._chosen("reference" if prior is None else prior, order).within(limits)])

    def _default_priors(self) -> Iterator[Prior]:
        """Those that exist, in the order in which they are tried."""
        if self.convention:
            yield self._conventional(self.convention)
            return
        absent = []
        kinds = ["reference", "jeffreys"][: 1 if len(self.params) == 1 else 2]
        for kind in kinds:
            try:
                yield self.prior(kind)
            except (InputError, AccuracyError) as error:
                absent.append(error)
        if scale := symmetry.scale_of(self._density):
            yield self._conventional(f"1/{scale}")
        elif len(absent) == len(kinds):
            raise absent[0 if self._density.moves else -1]

    def _conventional(self, text: str) -> Prior:
        factors = prior_of(self._density, self.name, text, ()).factors
        return Prior("conventional", self._density.space, factors, self.name)

    def _order(self, kind: str, order: Sequence[str] | None) -> tuple[str, ...]:
        names = self._density.space.names
        if order is None:
            return names if kind == "reference" else ()
        if kind != "reference":
            raise InputError("order applies only to the reference prior.")
        if not isinstance(order, list | tuple):
            raise InputError(f"order must be a list of parameters, such as {list(names)}, not {reprlib.repr(order)}.")
        order = [each for name in order for each in self._density.by_group.get(str(name), [name])]
        for name in order:
            checks.choice("Each name in order", name, names)
        if len(set(order)) < len(order):
            raise InputError(f"order names a parameter twice: {list(order)}. Name each once.")
        return (*order, *(name for name in names if name not in order))

    def _chosen(self, prior: str | Prior, order: Sequence[str] | None) -> Prior:
        if not isinstance(prior, Prior):
            return self.prior(prior, order=order)
        if order is not None:
            raise InputError("This prior has its order already. Leave order out.")
        if list(prior.params.items()) != list(self.params.items()):
            raise InputError(f"This prior is for the parameters {prior.params}, and the model has {self.params}.")
        return prior

    def _limits(self, bounds: Mapping[str, Bounds] | None) -> dict[str, tuple[float, float]]:
        declared, by_group = read_space(bounds).axes if bounds else (), self._density.by_group
        limits = [Axis(name, a.low, a.high) for a in declared for name in by_group.get(a.name, [a.name])]
        for limit in limits:
            checks.choice("A parameter in bounds", limit.name, self.params)
        narrowed = self._density.space.within(limits).bounds
        return {limit.name: narrowed[limit.name] for limit in limits}

    def as_result(self) -> Prior:
        """The prior that stands for a model in a plot or a report. A moving support has no Jeffreys prior."""
        return self.prior("reference" if self._density.moves else "jeffreys")
