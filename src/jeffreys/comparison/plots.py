"""The best models, and the terms that they hold."""

import numpy as np
from matplotlib.axes import Axes

from jeffreys.comparison.result import Comparison
from jeffreys.comparison.terms import TermComparison
from jeffreys.plots import layout
from jeffreys.plots.intervals import bars
from jeffreys.plots.layout import Plot, plot_of
from jeffreys.results import words

MOST_MODELS = 10


def of_models(result: Comparison) -> dict[str, Plot]:
    caption = "The most probable models, before and after the data."
    return {"models": plot_of(result, best_models, caption, rows=min(len(result.names), MOST_MODELS))}


def of_terms(result: TermComparison) -> dict[str, Plot]:
    caption = f"The probability that each term is in the model, summed over {result.term_evidence().models}."
    return {"inclusion": plot_of(result, inclusion, caption, rows=len(result.terms))} | of_models(result)


def best_models(ax: Axes, result: Comparison) -> list[str]:
    """The prior and posterior probabilities of the most probable models."""
    order = result.ranking[:MOST_MODELS]
    names, key = [result.names[index] for index in order], ""
    if isinstance(result, TermComparison) and max(map(len, names)) > 1.5 * layout.letters_for_names(ax):
        names, key = [" ".join(["best", *result.changes_to_best(index)]) for index in order], f"best: {result.best}"
    behind = result.log_bf[order] - result.log_bf[order[0]]
    bars(ax, np.exp(result.log_prior[order]), np.exp(result.log_posterior[order]))
    layout.name_rows(ax, names, "Model", list(map(words.from_log, behind)), "BF to best")
    ax.set_xlabel("Probability of the model")
    return [result.title, f"The {len(order)} most probable models" if result.count > len(order) else "", key]


def inclusion(ax: Axes, result: TermComparison) -> list[str]:
    """Each term's probability of being in the model, before and after the data."""
    if not result.terms:
        raise layout.Unavailable("The models have no terms to include or leave out.")
    models, label, prior, posterior, log_bf = result.term_evidence()
    shown = np.sort(np.lexsort((-log_bf, -posterior))[: layout.MOST_ROWS])
    bars(ax, prior[shown], posterior[shown])
    names = [result.terms[index] for index in shown]
    layout.name_rows(ax, names, "Term", list(map(words.from_log, log_bf[shown])), label)
    ax.set(xlim=(0, 1), xlabel=f"Probability of the term, among {models}")
    which = f"The {len(shown)} most probable of {len(log_bf):,} terms"
    return [result.title, which if len(shown) < len(log_bf) else ""]
