"""The `experiment` and `learn-prior` commands."""

from jeffreys.command import Command

EXPERIMENT = Command(
    "experiment",
    """Compare every arm of an online experiment with its control, on several metrics.

    For example:

        jeffreys experiment examples/shop.csv --group arm --control control --metrics revenue clicks/sessions
        jeffreys experiment --group old new --control old --n 50000 50000 --mean 4 4.2 --sd 11.8 12.3
    """,
    ["experiment"],
)

LEARN_PRIOR = Command(
    "learn-prior",
    """Learn the typical lift and the share of nulls from past experiments.

    For example:

        jeffreys learn-prior examples/past.csv --log-lifts log_lift --standard-errors standard_error
    """,
    ["learn_prior"],
)
