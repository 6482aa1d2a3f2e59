"""The `correlation` command."""

from jeffreys.command import Command

CORRELATION = Command(
    "correlation",
    """Test a correlation, or each in a matrix.

    For example:

        jeffreys correlation examples/visits.csv --x minutes --y pages
        jeffreys correlation examples/survey.csv --x Q1 Q2 Q3 --given age
        jeffreys correlation examples/survey.csv --x Q1 --y age --method kendall
        jeffreys correlation --r -0.8 --n 100 --alternative greater
    """,
    ["correlation", "correlation_from_stats"],
    flags={"x": "--x --value"},
)
