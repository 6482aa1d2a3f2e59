"""What one-sided tests share when their prior is symmetric about the null."""

from typing import cast

import numpy as np

from jeffreys.numerics.blocks import Floats


def other_side(both: Floats, against: Floats) -> Floats:
    """log BF10 for the side that the data favour, from the two-sided one and that of the side they contradict.

    The two sides average to the two-sided Bayes factor. This side is the larger, so nothing cancels.
    """
    return cast(Floats, both + np.log(2 - np.exp(against - both)))
