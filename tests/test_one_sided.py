"""A one-sided test of any kind reports the effect that the data show."""

import pytest
from support import close

import jeffreys as jf

AGAINST_GREATER = {
    "t": lambda **options: jf.ttest_from_stats(-1.5, 50, 50, **options),
    "welch": lambda **options: jf.ttest_from_stats(-1.5, 30, 50, equal_var=False, sd_ratio=3, **options),
    "z": lambda **options: jf.ztest_from_stats(-1.5, 50, **options),
    "correlation": lambda **options: jf.correlation_from_stats(-0.3, 50, **options),
    "binomial": lambda **options: jf.binomial(15, 50, **options),
    "proportions": lambda **options: jf.proportions([100, 120], [500, 500], **options),
    "contingency": lambda **options: jf.contingency([[10, 40], [20, 30]], **options),
    "meta": lambda **options: jf.meta([-2.1, 0.3, -1.1] * 3, [8, 50, 20] * 3, **options),
}


@pytest.mark.parametrize("name", AGAINST_GREATER)
def test_the_reported_effect_is_untruncated_and_labelled(name):
    result, two_sided = AGAINST_GREATER[name](alternative="greater"), AGAINST_GREATER[name]()
    row = result.to_dict()
    assert [row["effect_lower"], row["effect_upper"]] == close(two_sided.posterior.interval())
    assert row["effect_median"] < result.description.null_effect < result.posterior.median()
    assert all("untruncated" in text for text in (str(result), result.apa(), row["effect_prior"]))
    assert "untruncated" not in str(two_sided)
    assert any("untruncated" in line.get_label() for line in jf.plot(result, "posterior").axes[0].lines)
