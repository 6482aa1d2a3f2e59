"""Draw docs/images/readme.png and the manual's other pictures."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import jeffreys as jf

ROOT = Path(__file__).parent.parent
EXAMPLES, IMAGES = ROOT / "examples", ROOT / "docs/images"


def draw(name: str, *plots: tuple[object, str]) -> None:
    """Save plots two to a row."""
    rows = len(plots) // 2
    figure = Figure((12, 4.2 * rows), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.15, h_pad=0.12)
    for ax, (result, kind) in zip(figure.subplots(rows, 2).flat, plots, strict=True):
        jf.plot(result, kind, ax=ax)
    figure.savefig(IMAGES / name, dpi=110)


def main() -> None:
    rng = np.random.default_rng(0)
    sleep = jf.ttest("extra", data=EXAMPLES / "sleep.csv", group="drug", levels=["drug2", "drug1"], pair="id")
    draw("readme.png", (sleep, "posterior"), (sleep, "robustness"))
    draw("test.png", *((sleep, kind) for kind in ("posterior", "robustness", "sequential", "paradox")))
    survey = {"data": EXAMPLES / "wellbeing.csv", "skip": [2], "missing": [-99]}
    survey["where"] = "age >= 18 and attention == 'pass'"
    score = jf.ttest("wellbeing = mean(W1, W2, 8 - W3, W4)", group="arm", **survey)
    stress = jf.anova("stress ~ arm * time", random="id", wide="stress_{time}", **survey)
    draw("tutorial.png", (score, "data"), (stress, "data"))

    n = rng.integers(20, 400, 5000)
    effects = np.where(rng.random(n.size) < 0.1, rng.normal(0, 0.25, n.size), 0)
    batch = jf.ttest_from_stats(effects * np.sqrt(n) + rng.standard_t(n - 1), n)
    draw(
        "results.png",
        (batch, "volcano"),
        (jf.paradox.calibrate(), "paradox"),
        (jf.regression("harvest ~ .", EXAMPLES / "orchards.csv"), "inclusion"),
        (jf.family("exponential").posterior(rng.exponential(2, 12)), "posterior"),
        (jf.design.plan(0.5), "power"),
        (jf.design.sequential(0.3, n_min=10, n_max=300, threshold=6), "sizes"),
    )


if __name__ == "__main__":
    main()
