"""Repeated measures with a column for each cell, as the long table that a formula describes."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from jeffreys import checks, names
from jeffreys.data import table
from jeffreys.data.variables import column_names
from jeffreys.errors import InputError
from jeffreys.expr.columns import condition
from jeffreys.expr.transforms import Variable
from jeffreys.numerics.blocks import Mask
from jeffreys.options import FileOptions
from jeffreys.results.call import record_notes
from jeffreys.results.display import Exclusion
from jeffreys.results.words import counted

Wide = str | Mapping[str, Sequence[str]]
ROW = "row"
"""The random factor where none is named: each row of a wide table is one subject."""
_MOST_FACTORS = 6
"""Matching a name takes its length to this power, at worst. No ANOVA has room for more within-subject factors."""
_EXAMPLE = 'a pattern such as "rt_{cue}_{load}", or one factor with its columns, as in {"time": ["pre", "post"]}'


def lengthened(
    data: Any,
    wide: Wide,
    response: Variable,
    others: Sequence[Variable],
    labels: Collection[str],
    file: FileOptions,
    numbered: bool,
) -> Any:
    """A frame with one row for each measurement that meets the condition in `where`.

    `labels` names the factors among the `others`. With `numbered`, the column `ROW` counts the wide rows.
    """
    import pandas as pd

    if len(response.columns) > 1:
        raise InputError(
            "With wide, the response is one new name for the measurements, as in rt ~ cue or log(rt) ~ cue."
        )
    wide, where = _checked(wide), file.get("where")
    factors = factors_of(wide)
    made = {names.folded(name) for name in (*factors, *response.columns, *[ROW] * numbered)}
    is_number = dict(sorted(condition(where).inputs.values(), reverse=True)) if where is not None else {}
    used = {column: v.tree is not None or v.name not in labels for v in others for column in v.columns}
    is_number = {name: kind for name, kind in (is_number | used).items() if names.folded(name) not in made}
    reading: FileOptions = {**file, "where": None}
    if isinstance(wide, Mapping):
        cells: dict[tuple[str, ...], str] = {(str(column),): column for column in wide[factors[0]]}
    else:
        taken = set(map(names.folded, used))
        known = [name for name in column_names(data, reading, list(is_number)) if names.folded(name) not in taken]
        cells = _matched(wide, factors, known)
    roles = {name: f"other{index}" for index, name in enumerate(is_number)}
    measured = {f"cell{index}": column for index, column in enumerate(cells.values())}
    numbers, labelled = ({roles[name]: name for name in roles if is_number[name] == kind} for kind in (True, False))
    loaded = table.load(data, measured | numbers, labelled, reading)
    rows = loaded.rows()
    size = len(rows["cell0"])
    long: dict[str, Any] = {}
    for name, role in roles.items():
        values, order = rows[role].repeat(len(cells)), loaded.orders.get(role)
        long[name] = pd.Categorical(values, order, ordered=True) if order else values
    for factor, levels in zip(factors, zip(*cells, strict=True), strict=True):
        long[factor] = pd.Categorical(levels, list(dict.fromkeys(levels)), ordered=True)[
            np.tile(range(len(cells)), size)
        ]
    long[response.columns[0]] = np.column_stack([rows[role] for role in measured]).ravel()
    long |= {ROW: np.arange(size).repeat(len(cells))} if numbered else {}
    record_notes([f"Each row gives {len(cells)} rows of {response.name}, from {checks.listing(cells.values())}."])
    frame = pd.DataFrame(long)
    if where is None:
        return frame
    kept = table.meeting(frame, where)
    kept[len(kept) - loaded.padding * len(cells) :] = True
    exclusion = _exclusion(where, ~kept.reshape(size, -1))
    record_notes([lambda: exclusion])
    return frame[kept]


def _exclusion(where: str, left_out: Mask) -> Exclusion:
    """Whole rows of the wide table, which are subjects, are counted apart from single measurements."""
    total, rows = int(left_out.sum()), int(left_out.all(axis=1).sum())
    single = total - rows * left_out.shape[1]
    parts = [f"{counted(rows, 'row')} of the wide table"] if rows or not single else []
    parts += [counted(single, "single measurement")] if single else []
    return Exclusion(where, total, in_words=" and ".join(parts))


def factors_of(wide: Wide | None) -> list[str]:
    """The factors whose levels are columns."""
    wide = {} if wide is None else _checked(wide)
    return list(wide) if isinstance(wide, Mapping) else re.findall(r"\{([^{}]+)\}", wide)


def _checked(wide: Any) -> Wide:
    """A command gives a factor with its columns as time=pre,post."""
    if isinstance(wide, str) and (factors := re.findall(r"\{([^{}]+)\}", wide)):
        if len(set(factors)) < len(factors) or len(factors) > _MOST_FACTORS:
            raise InputError(f"The pattern {wide!r} must name each factor once, and at most {_MOST_FACTORS} of them.")
        return wide
    given = wide
    if isinstance(wide, str) and "=" in wide:
        factor, _, listed = wide.partition("=")
        given = {factor.strip(): [column.strip() for column in listed.split(",")]}
    if isinstance(given, Mapping) and len(given) == 1:
        ((factor, columns),) = given.items()
        if np.ndim(columns) == 1 and len(set(columns)) == len(columns) > 1:
            return {str(factor): list(columns)}
    raise InputError(f"wide must be {_EXAMPLE}; not {wide!r}. In a command, write the second as time=pre,post.")


def _matched(pattern: str, factors: Sequence[str], known: Sequence[str]) -> dict[tuple[str, ...], str]:
    """The column of each cell. Levels come in the order of the columns."""
    fixed = re.split(r"\{[^{}]+\}", pattern)
    shape = re.compile("(.+?)".join(map(re.escape, fixed)), re.IGNORECASE)
    cells = {found.groups(): name for name in known if (found := shape.fullmatch(name.strip()))}
    if not cells:
        raise InputError(f"No column matches the pattern {pattern!r}. Check it against {checks.listing(known)}.")
    if len(cells) < sum(bool(shape.fullmatch(name.strip())) for name in known):
        raise InputError(f"Two columns that match {pattern!r} name the same cell. Rename one.")
    levels = [list(dict.fromkeys(each)) for each in zip(*cells, strict=True)]
    problem = next(
        (f"{name} has only one level" for name, own in zip(factors, levels, strict=True) if len(own) < 2), ""
    )
    if lacking := next((cell for cell in product(*levels) if cell not in cells), None):
        column = "".join(text + level for text, level in zip(fixed, (*lacking, ""), strict=True))
        problem = f"there is no {column!r}"
    if problem:
        raise InputError(
            f"The pattern {pattern!r} matches no complete set of columns: it finds {checks.listing(cells.values())}, "
            f"but {problem}. Add the column that is lacking, or rename those that do not belong."
        )
    return cells


def with_hint(error: names.UnknownNameError, response: Variable, factors: Sequence[Variable]) -> InputError:
    """The error for a column that is not there, with the remedy if the table looks wide."""
    known, stem = list(map(names.folded, error.known)), names.folded(response.columns[0])
    absent = [factor.columns[0] for factor in factors if names.folded(factor.columns[0]) not in known]
    if stem in known or not absent:
        return error
    pattern = "_".join([response.columns[0], *(f"{{{name}}}" for name in absent)])
    return InputError(
        f"{error} If each row holds a subject's measurements in several columns, name those with wide, as a pattern "
        f'such as wide="{pattern}" (in a command, --wide "{pattern}").'
    )
