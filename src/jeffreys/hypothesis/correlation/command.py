"""The `correlation` command."""

from jeffreys.command import Command

CORRELATION = Command(
    "correlation",
    """Test a correlation.

    For example:

        jeffreys correlation examples/visits.csv --x minutes --y pages
        jeffreys correlation --r -0.8 --n 100 --alternative greater
    """,
    ["correlation", "correlation_from_stats"],
)
