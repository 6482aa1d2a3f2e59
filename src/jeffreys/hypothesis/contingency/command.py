"""The `contingency` command."""

from jeffreys.command import Command

CONTINGENCY = Command(
    "contingency",
    """Test whether two categorical variables are independent.

    For example:

        jeffreys contingency examples/visits.csv --rows device --columns bought
        jeffreys contingency --table "30 10; 15 25" --sampling joint
    """,
    ["contingency"],
    flags={"rows": "--rows --table"},
)
