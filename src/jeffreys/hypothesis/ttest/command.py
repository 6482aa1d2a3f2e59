"""The `ttest` command."""

from jeffreys.command import Command

TTEST = Command(
    "ttest",
    """Test a mean, or a difference of two means.

    For example:

        jeffreys ttest examples/sleep.csv --value extra --group drug --pair id
        jeffreys ttest --t 2.5 --n1 100000
        jeffreys ttest --mean1 5.1 --sd1 3 --n1 15 --mean2 4 --sd2 1 --n2 100
        jeffreys ttest --t 0.4 --n1 300 --n2 300 --null-interval -0.2 0.2
    """,
    ["ttest", "ttest_from_stats"],
    flags={"x": "--value --x", "n1": "--n1 --n", "equal_var": "/--unequal-var"},
)
