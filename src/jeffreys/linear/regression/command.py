"""The `regression` command."""

from jeffreys.command import Command

REGRESSION = Command(
    "regression",
    """Compare the linear, logistic or Poisson models that a formula's terms can make, and average over them.

    For example:

        jeffreys regression examples/orchards.csv "harvest ~ rain + sun + slope + soil"
        jeffreys regression examples/orchards.csv "harvest ~ . - blight" --always soil
        jeffreys regression examples/orchards.csv "blight ~ rain + sun" --family binomial
    """,
    ["regression"],
    flags={"equal_var": "/--unequal-var", "event": "--event --success"},
    positional="formula",
)
