"""`jf.contingency`: from a table or from rows to the test."""

from collections.abc import Sequence
from functools import partial
from itertools import compress
from typing import Any, Unpack

import numpy as np

from jeffreys import checks, names
from jeffreys.data import counts
from jeffreys.data.summary import Source
from jeffreys.errors import InputError
from jeffreys.hypothesis import base
from jeffreys.hypothesis.binomial.kernel import MOST_TRIALS
from jeffreys.hypothesis.contingency import kernel
from jeffreys.hypothesis.contingency.result import ContingencyEvidence
from jeffreys.hypothesis.contingency.test import ContingencyTest, DirichletPrior, Labels
from jeffreys.hypothesis.tally import Tally, reasons
from jeffreys.numerics.blocks import Floats
from jeffreys.options import Alternative, By, Column, FileOptions, Reported, Sampling
from jeffreys.results.call import records_call


@records_call
def contingency(
    rows: Reported,
    columns: Reported | Sequence[str] | None = None,
    *,
    data: Any = None,
    count: Column | None = None,
    sampling: Sampling | None = None,
    concentration: float = 1,
    alternative: Alternative = "two-sided",
    by: By = None,
    **file: Unpack[FileOptions],
) -> "ContingencyEvidence":
    """The Bayesian test of independence in a contingency table.

    H0 is that rows and columns are independent; under H1 the cells have a Dirichlet prior. `posterior` is that of the
    log odds ratio of the first two rows and columns, which for a 2 × 2 table is the whole effect.

    Args:
        rows: A table of counts, or a stack of them. With `columns`, each observation's row label instead.
        columns: Each observation's column label. With `data`, a list of names gives a column of counts for each label.
        data: A path or a frame, whose columns the other arguments then name.
        count: How many observations each line of the data stands for.
        sampling: What the design fixed: nothing ("poisson"), the total ("joint"), or the totals of the "rows" or of the
            "columns". By default it is "rows", and where the totals alone would sway the verdict, H0's prior on them
            is matched to H1's. A plan that is named gives JASP's test on every table.
        concentration: The weight of the prior in each cell; 1 is uniform.
        alternative: For 2 × 2 tables. "greater" truncates the prior to a positive log odds ratio.
        by: Run one test for each value of these columns.
        **file: How to read a path; see `FileOptions`.

    Examples:
        >>> result = jf.contingency([[30, 10], [15, 25]])
        >>> round(result.bf10, 1), round(result.posterior.median(), 2)
        (81.8, 1.56)

    References:
        Gunel and Dickey (1974), doi:10.1093/biomet/61.3.545; Jamil et al. (2017), doi:10.3758/s13428-016-0739-8.
    """
    analyse = partial(_analyse, checks.side(alternative), sampling, concentration)
    checks.file_options(file, data)
    if columns is None:
        if data is not None or count is not None or by is not None or isinstance(rows, str):
            raise InputError("Give rows and columns, the two labels of each observation; or only a table of counts.")
        cells, labels = _given_table(rows)
        return ContingencyEvidence.of(*analyse(counts.Counts(cells, *labels, 0, {}, []), ("rows", "columns")))
    if rows is None:
        raise InputError("rows, the label of each observation's row, is missing.")
    from jeffreys.data import table

    if data is not None and isinstance(columns, list | tuple):
        if count is not None or len({names.folded(name) for name in columns}) < max(2, len(columns)):
            raise InputError("A list in columns names two or more different columns of counts, and takes no count.")
        roles = {f"count{index}": name for index, name in enumerate(columns)}
        source = table.load(data, roles, {"rows": rows}, file, by, whole_rows=True).source()
        found = counts.laid_out(source, tuple(roles))
        _refuse_totals(found.cells, (found.row_labels, found.column_labels))
        return ContingencyEvidence.of(*analyse(found, (source.names["rows"], "columns")))

    def of_lines(source: Source) -> tuple[ContingencyTest, Tally]:
        found = counts.crossed(source)
        if count is not None:
            _refuse_totals(found.cells, (found.row_labels, found.column_labels))
        return analyse(found, (source.names["rows"], source.names["columns"]))

    lines = table.load(data, {"count": count}, {"rows": rows, "columns": columns}, file, by)
    return ContingencyEvidence.of_rows(of_lines, lines.source())


def _analyse(
    side: int, sampling: Sampling | None, concentration: float, found: counts.Counts, variables: tuple[str, str]
) -> tuple["ContingencyTest", Tally]:
    labels, total, faults = (found.row_labels, found.column_labels), found.cells.sum(axis=(-2, -1)), [*found.faults]
    for name, own, seen in zip(variables, labels, found.present, strict=False):
        counted = [] if seen.ndim > 1 else list(compress(own, seen))
        listed = f" ({checks.listing(counted)})" if counted else ""
        problem = f"{name!r} has fewer than two categories{listed} in the complete rows: a table needs two."
        faults.append((seen.sum(axis=-1) < 2, problem))
    too_large = total > MOST_TRIALS, f"The table's total exceeds {MOST_TRIALS:g}."
    note, failed = reasons([*faults, (total == 0, "The table is empty."), too_large])
    if min(found.cells.shape[-2:]) < 2:
        raise InputError(f"No group can be tested. The first: {note.flat[0]}")
    plan = "rows" if sampling is None else sampling
    weight = kernel.checked_prior(concentration, plan, side, *found.cells.shape[-2:])
    prior = DirichletPrior(side, "log OR", base.option("concentration", weight, of_data=True))
    cells = np.where(np.asarray(failed)[..., None, None], np.nan, found.cells)
    present = (found.present[0], found.present[1]) if found.keys else None
    test = ContingencyTest(prior, cells, plan, labels, variables, present, sampling is None)
    return test, Tally(total, found.dropped, 0, found.keys, note)


def _given_table(table: Any) -> tuple[Floats, Labels]:
    """The counts, under their own labels if they are a pandas frame."""
    cells = np.array(kernel.checked_table(table), float)
    if cells.ndim == 2 and np.isnan(cells).any():
        raise InputError("The table has a missing count. If nothing was observed there, put 0.")
    labelled = hasattr(table, "index") and hasattr(table, "columns")
    axes = (table.index, table.columns) if labelled else (range(1, size + 1) for size in cells.shape[-2:])
    row_labels, column_labels = (tuple(map(str, axis)) for axis in axes)
    _refuse_totals(cells, (row_labels, column_labels))
    return cells, (row_labels, column_labels)


def _refuse_totals(cells: Floats, labels: Labels) -> None:
    for axis, own in zip((-2, -1), labels, strict=True):
        for index, label in enumerate(own):
            if names.folded(label) in ("all", "total", "sum") and np.all(
                2 * cells.take(index, axis) == cells.sum(axis)
            ):
                raise InputError(f"{label!r} holds the table's totals, which would count everything twice. Remove it.")
