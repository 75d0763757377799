"""Allocation of all that these kernels write to. Memory is committed only as far as it is used."""

import numpy as np

from fastsubset._kernels.glm.layout import GlmRows
from fastsubset._kernels.glm.workspace import new_newton
from fastsubset._kernels.linear.workspace import new_workspace as new_linear_workspace
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import Columns, Reflections, Terms

from .advance import GlmWorkspace
from .layout import MOST_RELATIONS, NOTE, Anchors


def new_workspace(terms: Terms, columns: Columns, sample: GlmRows, largest: int, factor: Reflections) -> GlmWorkspace:
    linear = new_linear_workspace(terms, columns, largest, factor)
    levels, width = len(linear.stack.heads), round_up(sample.p + 1)
    means, variances = aligned(2 * levels * sample.stride).reshape(2, -1)
    relations = aligned(levels * MOST_RELATIONS * round_up(sample.p + 2))
    circuits = np.zeros(MOST_RELATIONS * (sample.p + 1) + 1, np.int64)
    anchors = Anchors(
        np.zeros(levels, NOTE), means, variances, aligned(levels * width), aligned(width), relations, circuits
    )
    anchors.latest[sample.p] = sample.start
    newton = new_newton(sample, sample.p)
    newton.progress["surprise"] = 1.0
    return GlmWorkspace(linear.stack, linear.hits, linear.scratch, factor, newton, anchors)
