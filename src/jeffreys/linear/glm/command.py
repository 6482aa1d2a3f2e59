"""The `glm` command."""

from jeffreys.command import Command

GLM = Command(
    "glm",
    """Fit a logistic, probit or Poisson model under the Jeffreys prior (Firth's method).

    For example:

        jeffreys glm examples/orchards.csv "blight ~ rain + soil"
        jeffreys glm examples/orchards.csv "blight ~ soil" --reference soil=sand
    """,
    ["glm"],
    flags={"event": "--event --success"},
    positional="formula",
)
