"""Fisher information as the mean outer product of the score, with a certificate for each value.

The certificate is the largest of: the mass less 1, the mean score, the share of the outermost nodes, and what the
change from a rule of twice the step implies. Points that floats cannot certify are tried again in 70 digits.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from jeffreys.errors import AccuracyError, InputError
from jeffreys.integrate import work
from jeffreys.models.priors import nodes
from jeffreys.models.symbolic import printing
from jeffreys.models.symbolic.density import NEARLY_ZERO, WIDE_PROBES, Density
from jeffreys.models.symbolic.functions import X
from jeffreys.models.symbolic.program import Program
from jeffreys.numerics.blocks import Floats, Indices

TOLERANCE = 2e-9  # of a certificate. It leaves a margin under the 1e-8 that users are promised

_TOLERANCES = {"rough": 2e-4, "far": 1e-3}  # enough for a coarse grid, and for the slope of a tail
_CELLS, _BLOCK = 2**14, 1024  # the values at nodes, and the parameter points, that are worked on at once
_NODE_WORK = 10  # of placing a node and summing over it, for the density and for each score
_MOST_HALVINGS, _MOST_WIDENINGS = 6, 14  # of a grid over x. Briefer efforts stop sooner
_MOST_IN_DIGITS = 300  # points in one call, since each is a thousand times slower than in floats
_SURE_MASS, _WRONG_MASS = 1e-8, 1e-6  # a total with less than the first error is wrong if this far from 1
_NEGLIGIBLE_LOG, _MOST_SUSPECTS = -30, 5
"""A negative value over exp(−30) in size may still be only rounding, so up to five are checked in 70 digits."""


@dataclass(frozen=True)
class _Sample:
    """Weights and scores at the nodes, and rows that sum the nodes: fully, at twice the step, and at the ends."""

    weights: Floats
    scores: list[Floats]
    rules: Floats


Effort = Literal["full", "brief", "rough", "far"]
"""How hard an estimate is worked: "brief" gives up sooner on a hard point, "rough" also asks for fewer digits, and
"far" works roughly in 70 digits."""
Measured = tuple[Floats, Floats, Floats, Floats]
"""Values, one row each; the relative change from the coarse rule; the ends' share; and the defect in the identities."""
Measure = Callable[[_Sample], Measured]


def matrix(density: Density, values: Floats) -> Floats:
    """The information at each column of parameter values, with shape (points, k, k)."""
    size = len(density.space)
    found = _certified(density, values, _matrix, size * size, TOLERANCE)
    return found.T.reshape(-1, size, size)


def estimated_matrix(density: Density, values: Floats, effort: Effort = "brief") -> tuple[Floats, Floats]:
    """`matrix` with each point's error in place of a refusal."""
    size = len(density.space)
    found, errors = _integrate(density, values, _matrix, size * size, effort)
    return found.T.reshape(-1, size, size), errors


def log_pivots(density: Density, values: Floats, order: Sequence[int]) -> Floats:
    """Row j is the log information on parameter `order[j]` that those later in `order` leave unexplained."""
    return _certified(density, values, partial(_pivots, order), len(order), 10 * TOLERANCE)


def estimated_log_pivots(
    density: Density, values: Floats, order: Sequence[int], effort: Effort
) -> tuple[Floats, Floats]:
    """`log_pivots` with each point's error in place of a refusal."""
    effort = "brief" if effort == "full" and density.discrete else effort
    return _integrate(density, values, partial(_pivots, order), len(order), effort, digits=effort == "far")


def check_density(density: Density) -> None:
    """Refuse a formula that is not a density at a few ordinary parameter points."""
    space = density.inputs
    used = density.definition.free_symbols
    if unused := [symbol.name for symbol in space.symbols if symbol not in used]:
        declared = "given" if unused[0] in density.given.names else "the parameters"
        raise InputError(f"The density does not depend on {unused[0]}. Remove it from {declared}.")
    if density.given and density.design is None:
        return  # the rest must wait for the covariates' values
    if X not in used and (density.low.is_infinite or density.high.is_infinite):
        raise InputError("The density does not depend on x, which is the name of the observation.")
    _check_ranges(density)
    values = density.ordinary_values(6)
    (mass,), error = _integrate(density, values, _mass, 1)
    wrong = (error < _SURE_MASS) & (abs(mass - 1) > _WRONG_MASS)
    if wrong.any() and not (abs(mass - 1) < _WRONG_MASS).any():
        raise _wrong_total(density, values[:, wrong.argmax()], mass[wrong.argmax()])
    if wrong.any():
        check_mass(density, values[:, [np.where(wrong, abs(mass - 1), 0).argmax()]])
    if not (error < _WRONG_MASS).any():
        raise InputError(
            f"The formula is not a density: at {space.describe(values[:, 0])} its total over x is not finite, or "
            "could not be computed. Check the formula and the bounds of x."
        )


@np.errstate(all="ignore")
def _check_ranges(density: Density) -> None:
    """Refuse declared ranges on which the formula is negative, or is undefined whatever the data."""
    x, values = density.probes(*WIDE_PROBES)
    for edge in density.edges:
        if edge.free_symbols <= set(density.space.symbols):
            where = density.inputs.describe(values[:, np.argmax(Program(density.symbols, [edge])(*values)[0] < 0)])
            raise InputError(
                f"The formula is not a density: it is negative or undefined where {printing.text(edge)} is negative, "
                f"as at {where}. Narrow the bounds of the parameters."
            )
    low, root, *_ = breaks = density.breaks(values)
    # The mass may lie about a root that is far from 0, so every other probe is measured from there.
    x = np.where((low < root + x) & (root + x < breaks[-1]) & (np.arange(len(x)) % 2 == 1), root + x, x)
    # The log density is that of the formula's absolute value, so it cannot show the sign. Where it has no mass, as
    # beyond an edge of the support, the sign does not matter.
    typed, has_mass = density.as_typed(x, *values)[0], density.log_at(x, values) > _NEGLIGIBLE_LOG
    suspect = has_mass & ((typed < 0) | np.isnan(typed[has_mass]).all())
    for column in np.flatnonzero(suspect)[:_MOST_SUSPECTS]:
        if not density.as_typed.in_digits(x[column], *values[:, column])[0] >= 0:
            raise InputError(
                f"The formula is not a density: it is negative or undefined at x = {x[column]:.6g}, "
                f"{density.inputs.describe(values[:, column])}. Check its signs, and narrow the bounds."
            )


def check_mass(density: Density, point: Floats) -> None:
    """Refuse a total other than 1 at any one point, unless more digits show it to be a rounding error."""
    point = density.on_rows(point)
    for digits in (False, True):
        (mass,), error = _integrate(density, point, _mass, 1, digits=digits)
        if not (error[0] < _SURE_MASS and abs(mass[0] - 1) > _WRONG_MASS):
            return
    raise _wrong_total(density, point[:, 0], mass[0])


def _wrong_total(density: Density, point: Floats, mass: float) -> InputError:
    return InputError(
        f"The formula is not a density: at {density.inputs.describe(point)} it "
        f"{'sums' if density.discrete else 'integrates'} to {mass:.7g}, not 1. Include the normalising constant, and "
        "check the bounds and whether x is discrete."
    )


def _certified(density: Density, values: Floats, measure: Measure, rows: int, tolerance: float) -> Floats:
    result = np.full((rows, values.shape[1]), np.nan)
    known = np.flatnonzero(~np.isnan(values).any(axis=0))
    result[:, known], error = _integrate(density, values[:, known], measure, rows)
    failed = known[~(error <= tolerance)]
    if len(failed):
        check_mass(density, values[:, failed[:1]])
    for count, column in enumerate(failed):
        point = np.where((values[:, [column]] == 0) & bool(density.edges), NEARLY_ZERO, values[:, [column]])
        result[:, [column]], error = _integrate(density, point, measure, rows, digits=True)
        if not error[0] <= tolerance or (count == 0 and len(failed) > _MOST_IN_DIGITS):
            reason = (
                f"It is one of {len(failed):,} points that need high precision; ask for {_MOST_IN_DIGITS} at a time."
                if error[0] <= tolerance
                else "It may be infinite or singular there, or the density may jump at a point that moves."
            )
            place = density.inputs.describe(values[:, column])
            raise AccuracyError(f"The Fisher information at {place} could not be certified. {reason}")
    return result


def _integrate(
    density: Density, values: Floats, measure: Measure, rows: int, effort: Effort = "full", digits: bool = False
) -> tuple[Floats, Floats]:
    """The measured values and their errors, refining each point's grid for as long as that helps."""
    scores, tolerance = measure is not _mass, _TOLERANCES.get(effort, TOLERANCE)
    patient = effort in ("full", "far") and not (density.discrete and effort == "far")
    most_halvings = _MOST_HALVINGS - (0 if scores and patient and not digits else 3 if effort == "rough" else 2)
    most_widenings = _MOST_WIDENINGS if patient and not density.discrete else 6
    program = density.stepped_scores if scores else density.stepped_log
    evaluate, log_density = (p.in_digits if digits else p for p in (program, density.stepped_log))
    result, error = np.full((rows, values.shape[1]), np.nan), np.full(values.shape[1], np.inf)

    def refine(which: Indices, pieces: list[nodes.Piece], halvings: int, widenings: int, before: Floats) -> None:
        width = max(8, _CELLS // (100 * len(pieces) << halvings))
        parts = [slice(start, start + width) for start in range(0, len(which), width)]
        level = halvings, widenings
        samples = (_sample(evaluate, [p.take(s) for p in pieces], values[:, which[s]], *level) for s in parts)
        found, change, ends, defect = (np.concatenate(row, axis=-1) for row in zip(*map(measure, samples), strict=True))
        estimate = np.fmin(np.maximum(np.maximum(change**1.5, ends), defect), np.inf)
        better = estimate < error[which]
        result[:, which[better]], error[which[better]] = found[:, better], estimate[better]
        unsettled = ~(estimate <= tolerance / 2)
        short = unsettled & (ends > tolerance / 10) & (widenings < most_widenings)
        rough = unsettled & (change > np.maximum(1e-9, 30 * ends))
        rough &= halvings < most_halvings
        # A small change that has stopped falling is rounding error, or a discrete density's window, not yet resolved;
        # but no finer grid mends a defect that is far larger than the change.
        rough &= (halvings < 2) | (change > 1e-5) | (change < before / 4) | density.discrete
        rough &= ~(density.discrete & (defect > 100 * change + 1e-9))
        rough &= ~short | (change > 1e-6)
        for finer, wider in ((0, 1), (1, 0), (1, 1)):
            if np.any(again := (rough == finer) & (short == wider)):
                left = [piece.take(again) for piece in pieces]
                refine(which[again], left, halvings + finer, widenings + 2 * wider, change[again])

    with np.errstate(all="ignore"):
        for start in range(0, values.shape[1], _BLOCK):
            block = np.arange(start, min(start + _BLOCK, values.shape[1]))
            if pieces := nodes.pieces(density, values[:, block], log_density):
                refine(block, pieces, 0, 0, np.ones(len(block)))
    return result, error


def _sample(evaluate: nodes.Evaluate, pieces: list[nodes.Piece], values: Floats, *level: int) -> _Sample:
    parts = [part for piece in pieces for part in piece.nodes(*level)]
    blocks = []
    for part in parts:
        log, *scores = evaluate(part.anchor, part.sign, part.log_step, *values)
        log = log + part.log_weight
        weights = np.exp(np.maximum(log, -600))  # exp is slow where it underflows
        # Far nodes overflow. If one that matters is lost, the mass or the mean score shows it.
        usable = (log > -600) & np.isfinite(sum(scores, weights))
        blocks.append([np.where(usable, array, 0) for array in (weights, *scores)])
    weights, *scores = (np.concatenate(rows) for rows in zip(*blocks, strict=True))
    work.add(_NODE_WORK * weights.size * (1 + len(scores)))
    coarse, outer = np.concatenate([[part.coarse, part.outer] for part in parts], axis=1)
    return _Sample(weights, scores, np.array([np.ones_like(coarse), coarse, outer]))


def _mass(sample: _Sample) -> Measured:
    mass, coarse, ends = sample.rules @ sample.weights
    return mass[None], abs(coarse / mass - 1), ends / mass, 0 * mass


def _matrix(sample: _Sample) -> Measured:
    (mass,), change, ends, _ = _mass(sample)
    weighted = [sample.weights * score for score in sample.scores]
    sums = np.empty((len(weighted), len(weighted), 3, len(mass)))
    for i, j in combinations_with_replacement(range(len(weighted)), 2):
        sums[i, j] = sums[j, i] = sample.rules @ (weighted[i] * sample.scores[j])
    full = sums[:, :, 0]
    spread = np.sqrt(np.einsum("iip->ip", full))
    spread = np.where(spread > 0, spread, np.nan if len(spread) == 1 else np.inf)
    scale = spread[:, None] * spread
    change = np.maximum(change, (abs(sums[:, :, 1] - sums[:, :, 0]) / scale).max(axis=(0, 1)))
    ends = np.maximum(ends, (abs(sums[:, :, 2]) / scale).max(axis=(0, 1)))
    means = abs(np.array([row.sum(axis=0) for row in weighted])) / spread
    return (full / mass).reshape(-1, len(mass)), change, ends, np.maximum(abs(mass - 1), means.max(axis=0))


def _pivots(order: Sequence[int], sample: _Sample) -> Measured:
    """Gram–Schmidt on the scores themselves, which loses half the digits that a determinant would."""
    (mass,), change, ends, _ = _mass(sample)
    defect, logs = abs(mass - 1), []
    remaining = [sample.scores[index] for index in order]
    while remaining:
        score = remaining.pop()
        weighted = sample.weights * score
        full, coarse, outer = sample.rules @ (weighted * score)
        change, ends = np.maximum(change, abs(coarse / full - 1)), np.maximum(ends, outer / full)
        defect = np.maximum(defect, abs(weighted.sum(axis=0)) / np.sqrt(full))
        remaining = [other - score * ((weighted * other).sum(axis=0) / full) for other in remaining]
        logs.append(np.log(full / mass))
    return np.array(logs[::-1]), change, ends, defect
