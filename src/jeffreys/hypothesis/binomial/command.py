"""The `binomial` command."""

from jeffreys.command import Command

BINOMIAL = Command(
    "binomial",
    """Test one rate.

    For example:

        jeffreys binomial examples/visits.csv --outcome bought --null 0.25
        jeffreys binomial --successes 49581 --trials 98451
    """,
    ["binomial"],
    flags={"successes": "--successes --outcome --value"},
)
