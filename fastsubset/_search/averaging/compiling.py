"""Compile the kernels of the samplers and of the other families' sums, or load them from the cache."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from fastsubset._core.problem import Models, Rows
from fastsubset._criteria.rules import Linear
from fastsubset._family.families import POISSON
from fastsubset._family.problem import GlmProblem
from fastsubset._fitting.dispatch import fit_single
from fastsubset._fitting.glm import glm_problem
from fastsubset._kernels.averaging.workspace import new_chain
from fastsubset._kernels.warmup import compiling
from fastsubset._search.best import compile_kernels, small_problem
from fastsubset._search.run.driver import Controls

from .atlas import no_atlas
from .glm.summing import sum_glms
from .glm.walker import GlmWalker
from .pooling import small_target
from .walker import LinearWalker


@cache
@compiling()
def compile_sampler() -> None:
    compile_kernels()
    _compile_chain()


def _compile_chain() -> None:
    target, start = small_target()
    walker = LinearWalker(target, start, 1)
    walker.advance(0, 0, new_chain(start.which[0], walker.movable, 1, np.uint64(0)), no_atlas(), 1.0, 1)
    walker.new_totals().add(0, 0, start)


@cache
@compiling()
def compile_glm_sums() -> None:
    sum_glms(*_small_glm(), Controls(threads=1, progress=False), 0.0, math.inf)


@cache
@compiling()
def compile_glm_sampler() -> None:
    problem, sizes, rule, start = _small_glm()
    _compile_chain()
    walker = GlmWalker(problem, sizes, rule, start, 1)
    totals = walker.new_totals()
    totals.add(0, 0, start)
    totals.pool()


def _small_glm() -> tuple[GlmProblem, range, Linear, Models]:
    """The rows are those of the small problem's factor."""
    plain = small_problem()
    ones = np.ones(len(plain.factor))
    rows = Rows(plain.factor[:, :-1], 1 + np.arange(len(ones)) % 3.0, ones, ones, 0 * ones)
    problem = glm_problem(replace(plain, rows=rows, intercept=False, means=0 * plain.means), POISSON)
    return problem, range(2), Linear(ones, 0 * ones), fit_single(problem, problem.forced)
