"""The `anova` command."""

from jeffreys.command import Command

ANOVA = Command(
    "anova",
    """Compare the models of a between-subject, repeated-measures or mixed design.

    For example:

        jeffreys anova examples/search.csv "rt ~ cue * load" --random id
        jeffreys anova examples/search.csv "rt ~ age * cue" --random id --json
    """,
    ["anova"],
    flags={"equal_var": "/--unequal-var"},
    positional="formula",
)
