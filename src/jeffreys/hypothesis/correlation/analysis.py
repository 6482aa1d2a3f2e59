"""Correlations of data, one or a matrix of them, and a reported r."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jeffreys import checks
from jeffreys.command import Option
from jeffreys.data.in_memory import Rows, vector
from jeffreys.data.samples import Samples
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.correlation import kendall, kernel, matrix, pairs
from jeffreys.hypothesis.correlation.test import CorrelationEvidence, CorrelationTest, StretchedBeta
from jeffreys.hypothesis.evidence import Evidence
from jeffreys.hypothesis.tally import Tally, blanked, reasons, worded
from jeffreys.options import Alternative, By, FileOptions, Outcomes
from jeffreys.results.call import records_call

_HEAVY_TAILS = 6.0
"""Twice the kurtosis of normal data."""
_FEWEST_CARRIERS = 30
"""n/kurtosis values carry a column's variance. With fewer than these, the error of r cannot itself be estimated."""
_EXTREME_VALUES = (
    "A few extreme values decide this correlation, so its interval may be too short. Analyse the logarithms, or use "
    'method="kendall".'
)


@records_call
def correlation(
    x: Outcomes,
    y: Outcomes | None = None,
    *,
    data: Any = None,
    given: Annotated[Sequence[str] | str | None, Option(names_columns=True)] = None,
    method: Literal["pearson", "kendall"] = "pearson",
    kappa: float = 1,
    alternative: Alternative = "two-sided",
    robust: bool = True,
    by: By = None,
    **file: Unpack[FileOptions],
) -> Evidence:
    """The Bayesian test of a correlation, or of each in a matrix of them.

    H0 is ρ = 0 and H1 is (ρ + 1)/2 ~ Beta(1/κ, 1/κ), with the exact likelihood of a bivariate normal sample. A partial
    correlation given k columns is one on n − k rows. Kendall's τ has the prior that ρ = sin(πτ/2) implies, and an
    approximate, normal likelihood. Rows that lack either value of a pair are dropped and counted.

    Args:
        x: The first variable, or with `data` the name of its column. Several columns alone give every pair of them.
        y: The second. With several columns in either, each in `x` is paired with each in `y`.
        data: A path or a frame.
        given: The columns to hold fixed, for a partial correlation.
        method: Pearson's r, or Kendall's τ for ranks and for data with outliers.
        kappa: The width of the prior; 1 is uniform.
        alternative: A one-sided test truncates the prior at zero.
        robust: Whether to allow for heavy tails and uneven spread, or with τ for ties. Where they make the standard
            error 1.25 times the model's, the pairs count as the smaller sample that has the same error.
        by: Run one test for each value of these columns.
        **file: How to read the data; see `FileOptions`.

    Examples:
        >>> result = jf.correlation([1, 2, 3, 4, 5, 6, 7, 8], [2, 1, 4, 3, 7, 8, 6, 9])
        >>> round(result.statistic, 3), round(result.bf10, 1)
        (0.896, 18.6)

    References:
        Ly, Verhagen and Wagenmakers (2016), doi:10.1016/j.jmp.2015.06.004; van Doorn, Ly, Marsman and Wagenmakers
        (2018), doi:10.1080/00031305.2016.1264998.
    """
    if str(method) == "spearman":  # the nearest spelling, "pearson", would be the wrong advice
        raise InputError('Spearman\'s ρ has no default Bayes factor here. For ranks, use method="kendall".')
    checks.choice("method", method, ("pearson", "kendall"))
    side, robust = checks.side(alternative), checks.flag("robust", robust)
    width = base.option("kappa", checks.prior_scale("kappa", kappa), of_data=True)
    prior, fixed = StretchedBeta(side, "ρ", width), [] if given is None else _names(given)
    if data is None and y is None and len(getattr(x, "shape", ())) == 2:
        data = x if hasattr(x, "columns") else dict(enumerate(checks.numbers("x", x).T))
        x = list(getattr(data, "column_names", getattr(data, "columns", data)))
    is_matrix = data is not None and any(map(_is_list, (x, y)))
    if x is None or (y is None and not is_matrix):
        raise InputError("A correlation needs both x and y, or several columns in x.")
    if fixed and (data is None or method == "kendall"):
        raise InputError('given names columns, so it needs data=, and it applies only to method="pearson".')
    if is_matrix:
        first, second = _names(x), None if y is None else _names(y)
        columns, *ends = matrix.chosen(first, second)
        table, samples = _load(data, columns, fixed, file, by, describe=by is None)
        found = replace(matrix.Pairs.of_table(table, *ends), is_matrix=True)
        if method == "kendall":
            return matrix.Matrix.of_pairs(found, *kendall.analyse(side, width, robust, found))
        return matrix.Matrix.of_pairs(found, *_pearson(prior, robust, fixed, samples, found))
    source: Source
    if data is not None or by is not None or file:
        table, samples = _load(data, {"x": x, "y": y}, fixed, file, by)
        if method == "kendall":
            return kendall.evidence(side, width, robust, matrix.Pairs.of_table(table, [0], [1]), table)
        source = table.source()
    else:
        samples = None
        source = Rows({"x": vector("x", x), "y": vector("y", y)}, {"x": "x", "y": "y"})  # type: ignore[arg-type]
        if len(set(sizes := list(map(len, source.columns.values())))) > 1:
            raise InputError(f"x and y must have one length, but x has {sizes[0]:,} values and y {sizes[1]:,}.")
        if method == "kendall":
            values = np.array(list(source.columns.values()))
            return kendall.evidence(side, width, robust, matrix.Pairs(values, ["x", "y"], np.r_[0], np.r_[1]), source)
    result = CorrelationEvidence.of_rows(partial(_pearson, prior, robust, fixed, samples), source)
    # The residuals of the first rows already depend on the later ones.
    return replace(result, history_source=None) if fixed else result


def _names(columns: Any) -> list[Any]:
    listed = list(columns) if _is_list(columns) else [columns]
    if not all(isinstance(name, str | int | np.integer) for name in listed):
        raise InputError("With data=, x, y and given must be the names of columns.")
    return listed


def _is_list(columns: Any) -> bool:
    return isinstance(columns, Collection) and not isinstance(columns, str)


def _load(
    data: Any, columns: dict[str, Any], fixed: Sequence[Any], file: FileOptions, by: Any, describe: bool = True
) -> tuple[Any, Samples | None]:
    """The table of these columns, or that of their residuals from the `fixed` ones with the means that those lose."""
    from jeffreys.data import residuals, table

    if len({*fixed}) < len(fixed) or (fixed and {*fixed} & {*columns.values()}):
        raise InputError("given names a column twice, or one that is to be correlated. Name each column once.")
    given = {f"given{index}": name for index, name in enumerate(fixed)}
    loaded = table.load(data, columns | given, {}, file, by)
    if not fixed:
        return loaded, None
    left = residuals.of(loaded, list(columns), list(given))
    return left, pairs.described(loaded.source(), list(columns), list(given)) if describe else None


def _pearson(
    prior: StretchedBeta, robust: bool, fixed: Sequence[Any], samples: Samples | None, source: Any
) -> tuple[CorrelationTest, Tally]:
    fit, cells, faults = source.fit() if isinstance(source, matrix.Pairs) else pairs.fit_of(source)
    contrast = source.contrast if isinstance(source, matrix.Pairs) else f"{source.names['x']} and {source.names['y']}"
    if fixed:
        few = f"There are too few complete rows: with the given columns the test needs at least {3 + len(fixed)}."
        faults.insert(1, (fit.n < 3 + len(fixed), few))
        faults = [(fault, reason.replace("are constant", "follow from the given columns")) for fault, reason in faults]
        contrast += f", given {', '.join(map(str, fixed))}"
    note, failed = reasons(faults)
    fit = pairs.Fit(*blanked(failed, *fit))
    test = CorrelationTest(prior, fit._replace(n=fit.n - len(fixed)).discounted(robust), contrast, len(fixed))
    caution = worded((fit.kurtosis > _HEAVY_TAILS) & (fit.n < _FEWEST_CARRIERS * fit.kurtosis), _EXTREME_VALUES)
    if not fixed and not isinstance(source, matrix.Pairs):  # a matrix describes each column once
        samples = pairs.samples(cells, source)
    return test, Tally(cells.n, cells.rows - cells.n, 0, cells.keys, note, caution, samples=samples)


@records_call
def correlation_from_stats(
    r: ArrayLike, n: ArrayLike, *, kappa: ArrayLike = 1, alternative: Alternative = "two-sided"
) -> Evidence:
    """The Bayesian test of `correlation`, from a reported r and its number of pairs. Arrays give a batch.

    Args:
        r: A reported Pearson correlation.
        n: Its number of pairs.

    Examples:
        >>> round(jf.correlation_from_stats(-0.8, 100, alternative="greater").bf10, 4)
        0.0126

    References:
        Ly, Verhagen and Wagenmakers (2016), doi:10.1016/j.jmp.2015.06.004.
    """
    found, size, prior = map(base.option, ("r", "n", "kappa"), kernel.checked(r, n, kappa))
    fit = pairs.Fit(size, found, (1 - found) * (1 + found))
    return Evidence.of(CorrelationTest(StretchedBeta(checks.side(alternative), "ρ", prior), fit), Tally(size))
