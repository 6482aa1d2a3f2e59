"""The options with which `posterior`, `test` and `compare` take their data."""

from collections.abc import Sequence
from typing import Any

from jeffreys.options import Column, FileOptions


class DataOptions(FileOptions, total=False):
    """The observations.

    Attributes:
        value: The column of observations.
        event: A column or condition that is true or 1 where the event was seen, and false or 0 where the value is
            right-censored.
        upper: A column of upper ends: the observation lies between `value` and this. An empty end is open.
        entry: A column with the value at which each subject came under observation, for late entry.
        count: A column that says how many observations each row stands for.
        group: A column of labels. Each group has its own parameters, such as mu_1 and mu_2.
        levels: The groups to use, in the order of their numbers. By default all of them, sorted.
        shared: The parameters that all groups have in common.
    """

    value: str | None
    event: Column | None
    upper: Column | None
    entry: Column | None
    count: Column | None
    group: Column | None
    levels: Sequence[Any] | None
    shared: Sequence[str] | None
