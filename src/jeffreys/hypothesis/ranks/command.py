"""The `ranktest` command."""

from jeffreys.command import Command

RANKTEST = Command(
    "ranktest",
    """Test a shift from the order of the values alone: the rank-sum and signed-rank tests.

    For example:

        jeffreys ranktest examples/visits.csv --value minutes --group page
        jeffreys ranktest examples/sleep.csv --value extra --group drug --pair id
    """,
    ["ranktest"],
    flags={"x": "--value --x"},
)
