"""The `multinomial` command."""

from jeffreys.command import Command

MULTINOMIAL = Command(
    "multinomial",
    """Test whether several categories have given shares.

    For example:

        jeffreys multinomial --counts 315 108 101 32 --null 9 3 3 1
        jeffreys multinomial examples/visits.csv --value device
    """,
    ["multinomial"],
    flags={"counts": "--counts --value"},
)
