"""The `meta` command."""

from jeffreys.command import Command

META = Command(
    "meta",
    """Combine studies: their mean effect, how much they differ, and what a new one would find.

    For example:

        jeffreys meta examples/studies.csv --estimate d --se se --label study --plot forest.png
        jeffreys meta --t 2.1 1.4 2.6 --n1 40 35 60
    """,
    ["meta"],
    flags={"n1": "--n1 --n"},
)
