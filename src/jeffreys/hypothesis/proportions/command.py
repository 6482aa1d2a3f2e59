"""The `proportions` command."""

from jeffreys.command import Command

PROPORTIONS = Command(
    "proportions",
    """Compare two rates: the A/B test.

    For example:

        jeffreys proportions examples/visits.csv --outcome bought --group page
        jeffreys proportions --successes 251900 250000 --trials 5e6 5e6 --lift 2%
        jeffreys proportions --successes 168 170 --trials 200 200 --margin 10% --alternative greater
    """,
    ["proportions"],
    flags={"successes": "--successes --outcome --value"},
)
