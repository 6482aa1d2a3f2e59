"""The `ztest` command."""

from jeffreys.command import Command

ZTEST = Command(
    "ztest",
    """Test a mean whose standard deviation is known.

    For example:

        jeffreys ztest examples/sleep.csv --value extra --sd 2
        jeffreys ztest --z 1.96 --n 10000
    """,
    ["ztest", "ztest_from_stats"],
    flags={"x": "--value --x"},
)
