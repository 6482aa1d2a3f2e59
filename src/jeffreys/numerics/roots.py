"""Roots of many functions at once. SciPy's own takes longer to import than a whole command takes to run."""

import numpy as np

from jeffreys.checks import Numbers
from jeffreys.errors import AccuracyError
from jeffreys.numerics.blocks import Elementwise, Floats, as_vectors, take


def find_root(function: Elementwise, low: Floats, high: Floats, *args: Numbers, tolerance: float = 1e-13) -> Floats:
    """The x between `low` and `high` at which `function(x, *args)` is zero, to `tolerance`·max(1, |x|).

    All arguments broadcast. The result is NaN where the ends do not differ in sign. The method is Chandrupatla's
    (1997): inverse quadratic interpolation where the last three points make it safe, and bisection elsewhere.
    """
    shape = np.broadcast_shapes(*(np.shape(array) for array in (low, high, *args)))
    a, b = (np.broadcast_to(end, shape).ravel() for end in (low, high))
    args = as_vectors(args, shape)
    root, open_rows = np.full(a.size, np.nan), np.arange(a.size)
    fa, fb = function(a, *args), function(b, *args)
    c, fc, unsolved = a, fa, np.sign(fa) * np.sign(fb) <= 0
    for _ in range(200):
        best = np.where(abs(fa) < abs(fb), a, b)
        resolution = tolerance * np.maximum(1, abs(best))
        solved = unsolved & ((abs(b - a) <= 2 * resolution) | (fa == 0) | (fb == 0))
        root[open_rows[solved]] = best[solved]
        unsolved &= ~solved
        if not unsolved.any():
            return root.reshape(shape)[()]
        if not unsolved.all():
            open_rows, args = open_rows[unsolved], take(args, unsolved)
            a, b, c, fa, fb, fc, resolution = take((a, b, c, fa, fb, fc, resolution), unsolved)
        with np.errstate(all="ignore"):
            xi, phi = (a - b) / (c - b), (fa - fb) / (fc - fb)
            quadratic = fa / (fb - fa) * fc / (fb - fc) + (c - a) / (b - a) * fa / (fc - fa) * fb / (fc - fb)
            share = np.where((phi * phi < xi) & ((1 - phi) ** 2 < 1 - xi), quadratic, 0.5)
        least = resolution / abs(b - a)
        x = a + np.minimum(np.maximum(share, least), 1 - least) * (b - a)
        fx = function(x, *args)
        same_side = np.sign(fx) == np.sign(fa)
        c, fc = np.where(same_side, a, b), np.where(same_side, fa, fb)
        b, fb = np.where(same_side, b, a), np.where(same_side, fb, fa)
        a, fa, unsolved = x, fx, ~np.isnan(fx)
    raise AccuracyError("A root was not found to its tolerance.")
