"""The tie rule: values equal to within rounding tie, and ties go to the smaller model, then to earlier terms."""

import math

import numpy as np

from fastsubset._core.problem import RSS_FLOOR, Bools, Floats, Ints, Models

from . import Rule, scores_of

# Ties are judged on a residual's length, which rounding shifts by a fixed share of the response's however good the fit.
TIE = math.sqrt(RSS_FLOOR)


def widened(rss: Floats, total: float, ties: float = 1.0) -> Floats:
    """The RSS whose residual is longer by so many times the width of a tie."""
    return (np.sqrt(rss) + ties * TIE * math.sqrt(total)) ** 2


def worst_tied(rule: Rule, models: Models, total: float) -> Floats:
    """For each model, the highest score that ties with its own."""
    return scores_of(rule, models._replace(deviance=widened(models.deviance, total)))


def order_models(models: Models, rule: Rule, total: float) -> Ints:
    """The rows from best to worst. `total` is the RSS of the model without terms."""
    scores = scores_of(rule, models)
    order = np.argsort(scores)
    tied = scores[order[1:]] <= worst_tied(rule, models, total)[order[:-1]]
    return break_ties(models, order, tied)


def order_by_size(models: Models, total: float) -> Ints:
    """The rows by size and then from best to worst, with each model only once."""
    order = np.lexsort((models.deviance, models.size))
    size, rss = models.size[order], models.deviance[order]
    tied = (size[1:] == size[:-1]) & (rss[1:] <= widened(rss[:-1], total))
    if not tied.any():
        return order
    order = break_ties(models, order, tied)
    which = models.which[order]
    return order[np.append(True, (which[1:] != which[:-1]).any(axis=1))]


def break_ties(models: Models, order: Ints, tied: Bools) -> Ints:
    """Reorder each run of rows that tie with the one before."""
    if not tied.any():
        return order
    absent = np.packbits(~models.which[order], axis=1)
    runs = np.append(0, np.cumsum(~tied))
    return order[np.lexsort((*absent.T[::-1], models.size[order], runs))]
