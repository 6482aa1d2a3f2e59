"""The multinomial test, on counts and on rows of labels."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from jeffreys import checks, names
from jeffreys.data.counts import labelled
from jeffreys.data.summary import UNKEYED, Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.binomial.test import BetaPrior
from jeffreys.hypothesis.multinomial.test import MultinomialEvidence, MultinomialTest
from jeffreys.hypothesis.tally import Tally, reasons
from jeffreys.numerics.blocks import Floats
from jeffreys.options import By, Column, FileOptions, Reported
from jeffreys.results.call import records_call

Shares = Sequence[float] | Mapping[Any, float] | None


@records_call
def multinomial(
    counts: Reported | Mapping[Any, float],
    *,
    data: Any = None,
    null: Shares = None,
    count: Column | None = None,
    concentration: float = 1,
    by: By = None,
    **file: Unpack[FileOptions],
) -> MultinomialEvidence:
    """The Bayesian test of whether categories have given shares.

    H0 is θ = null and H1 is θ ~ Dirichlet(a, …, a), so that for counts x, BF10 = B(a + x) / B(a) / ∏ nullₖ^xₖ.

    Args:
        counts: The count of each category, or with `data` the name of a column of labels. Text is each observation's
            label, and an array with the categories on its last axis gives a batch.
        data: A path or a frame.
        null: The shares under H0, or numbers in their proportion; equal by default. Where the categories have labels,
            give each its share; in a command, as LABEL=SHARE.
        count: How many observations each line of the data stands for.
        concentration: a, the weight of the prior in each category; 1 is uniform.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> round(jf.multinomial([315, 108, 101, 32], null=[9, 3, 3, 1]).bf01)
        3246

    References:
        Good (1967), A Bayesian significance test for multinomial distributions, JRSS B 29, 399–431.
    """
    weight = base.option("concentration", checks.prior_scale("concentration", concentration), of_data=True)
    if data is not None or count is not None or by is not None or file or _are_labels(counts):
        from jeffreys.data import table

        source = table.load(data, {"count": count}, {"counts": counts}, file, by).source()
        return MultinomialEvidence.of_rows(partial(_analyse, null, weight), source)
    by_label = dict(counts.items()) if hasattr(counts, "items") else {}
    given = checks.count("counts", list(by_label.values()) if by_label else np.asarray(counts)).astype(float)
    if given.ndim == 1 and np.isnan(given).any():
        raise InputError("A count is missing. If nothing was observed there, put 0.")
    test, note = _test(np.atleast_1d(given), list(by_label) or None, null, weight, [])
    return MultinomialEvidence.of(test, Tally(given.sum(axis=-1), note=note))


def _are_labels(values: Any) -> bool:
    return not isinstance(values, Mapping) and np.asarray(values).dtype.kind not in "iuf"


def _analyse(null: Shares, weight: Floats, source: Source) -> tuple[MultinomialTest, Tally]:
    cells, counts, dropped, faults = labelled(source, ("counts",))
    test, note = _test(
        counts, cells.levels[0], null, weight, [(cells.unkeyed, UNKEYED), *faults], source.names["counts"]
    )
    return test, Tally(counts.sum(axis=-1), dropped, 0, cells.keys, note)


def _test(
    counts: Floats, labels: list[Any] | None, null: Shares, weight: Floats, faults: list[Any], variable: str = ""
) -> tuple[MultinomialTest, Any]:
    if isinstance(null, Mapping):
        counts, labels = _in_order_of(list(null), counts, labels), list(null)
    elif null is not None and labels is not None:
        raise InputError(f"The categories have labels, so null must name them, as in {{{labels[0]!r}: 0.5, ...}}.")
    size = counts.shape[-1]
    if size < 2:
        raise InputError("The test needs at least two categories. Name those that never occurred in null.")
    given = np.ones(size) if null is None else list(null.values()) if isinstance(null, Mapping) else null
    shares = checks.positive("null", given).astype(float)
    if shares.shape != (size,) or np.isnan(shares).any():
        raise InputError(f"null must give one share for each of the {size} categories.")
    shares /= shares.sum()
    note, failed = reasons([*faults, (counts.sum(axis=-1) == 0, "There are no observations.")])
    prior = BetaPrior(0, "θ", weight, weight * (size - 1), null=float(shares[0]))
    shown = tuple(map(str, labels or range(1, size + 1)))
    return MultinomialTest(
        prior, np.where(np.asarray(failed)[..., None], np.nan, counts), shares, shown, variable
    ), note


def _in_order_of(wanted: list[Any], counts: Floats, labels: list[Any] | None) -> Floats:
    """A category that never occurred counts 0. One that occurred must be wanted."""
    if labels is None:
        if counts.shape[-1] != len(wanted):
            raise InputError(f"null must give one share for each of the {counts.shape[-1]} categories.")
        return counts
    places = [names.find(label, wanted, "category", "null") for label in labels]
    return counts @ np.eye(len(wanted))[places]
