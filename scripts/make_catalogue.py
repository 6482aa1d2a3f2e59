"""Write docs/catalogue.md from what the engine derives for each family: python scripts/make_catalogue.py"""

from pathlib import Path

import jeffreys as jf
from jeffreys.models.families import FAMILIES

PAGE = Path(__file__).parent.parent / "docs/catalogue.md"
INTRODUCTION = """# Catalogue of families

`jf.family(name)` and `--family NAME` give these [models](models.md). Each is a density with its bounds. The priors
below are derived from it by the general engine, and `scripts/make_catalogue.py` writes this page.

Priors are given up to a constant. `f(...)` is a factor for which no closed form was found: `logpdf` computes it. The
reference prior is for the parameters in the order listed, the most important first.
"""


def _interval(low, high, brackets="()"):
    ends = (
        end if isinstance(end, str) else f"{end:g}".replace("inf", "∞").replace("3.14159", "π") for end in (low, high)
    )
    return f"{brackets[0]}{', '.join(ends)}{brackets[1]}"


def _prior(model, kind):
    if model.given:
        return "depends on the given columns"
    try:
        prior = model.prior(kind)
    except jf.InputError:
        return "none: the support moves" if kind == "jeffreys" else "none in product form"
    verdict = {True: "proper", False: "improper", None: "propriety unknown"}[prior.proper]
    return f"`{prior.summary().removesuffix(', with f computed numerically')}`, {verdict}"


def page():
    parts = [INTRODUCTION]
    for name in FAMILIES:
        model = jf.family(name)
        rows = {
            "Density": f"`{model.density}`",
            "x": f"whole numbers in {_interval(*model.x, '[]').replace('∞]', '∞)')}"
            if model.discrete
            else _interval(*model.x),
            "Parameters": ", ".join(f"`{parameter}` in {_interval(*ends)}" for parameter, ends in model.params.items()),
            "Jeffreys prior": _prior(model, "jeffreys"),
            "Reference prior": _prior(model, "reference"),
        }
        entry = FAMILIES[name]
        if entry.given:
            rows["Given columns"] = ", ".join(f"`{column}`" for column in entry.given)
        if entry.regular:
            rows["Fisher information, and so those priors"] = ", ".join(
                f"`{parameter}` in {_interval(*ends)}" for parameter, ends in entry.regular.items()
            )
        if entry.default:
            rows["[Default prior](default-priors.md)"] = f"`{entry.default}`"
        parts.append(f"## {name}\n\n" + "".join(f"- {label}: {text}\n" for label, text in rows.items()))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
