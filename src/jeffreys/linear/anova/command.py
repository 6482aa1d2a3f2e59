"""The `anova` command."""

from collections.abc import Mapping
from typing import Any, Literal

import jeffreys as jf
from jeffreys.command import Command, forbid, require


def _anova(
    *,
    contrast: str | None = None,
    weights: Mapping[str, float] | None = None,
    alternative: Literal["two-sided", "greater", "less"] | None = None,  # importing `options` would load NumPy
    **given: Any,
) -> Any:
    """The ANOVA, or one of its contrasts.

    Args:
        contrast: Test a planned contrast of this factor's levels. Then `scale` is that of its t test, 0.707 by default.
        weights: The contrast's weights, as LEVEL=WEIGHT. They sum to zero.
        alternative: The direction of the contrast under H1.
    """
    if contrast is None:
        forbid("Without --contrast", weights=weights, alternative=alternative)
        return ANOVA.call("With a file", jf.anova, given)
    require("With --contrast", weights=weights)
    forbid("With --contrast", at=given.get("at"))
    options: dict[str, Any] = {name: given.pop(name) for name in {"scale"} & given.keys()}
    study = ANOVA.call("With a file", jf.anova, given)
    return study.contrast(contrast, weights or {}, alternative=alternative or "two-sided", **options)


ANOVA = Command(
    "anova",
    """Compare the models of a between-subject, repeated-measures or mixed design.

    For example:

        jeffreys anova examples/search.csv "rt ~ cue * load" --random id
        jeffreys anova examples/survey.csv "stress ~ arm * time" --random id --wide "stress_{time}"
        jeffreys anova examples/search.csv "rt ~ age * cue" --random id --at age --json
        jeffreys anova examples/search.csv "rt ~ load + (load | id)" --contrast load --weights 2=-1 4=-1 8=2
    """,
    ["anova"],
    flags={"equal_var": "/--unequal-var"},
    positional="formula",
    run=_anova,
)
