"""The certificates of the partial likelihood, run as plain Python, against the oracle's own minima."""

import numpy as np
import pytest
from oracles.cox import Likelihood
from scipy.optimize import minimize

from fastsubset._family.families import BY_NAME
from fastsubset._fitting.glm import glm_problem
from fastsubset._fitting.glm_packing import pack
from fastsubset._input import prepare
from fastsubset._kernels.glm.dual import dual_bound, keep_means, overshoot
from fastsubset._kernels.glm.newton import begin, find_step
from fastsubset._kernels.glm.workspace import new_newton
from fastsubset._kernels.glm_search.layout import Spans, Tactics
from fastsubset._kernels.glm_search.minorant import expand, shortfall
from fastsubset._kernels.runtime.plain import run_plain

P = 3


def step(sample, newton, moved):
    begin(sample, newton, P, 1e-4, 0.0)
    find_step(sample, newton)
    keep_means(sample, newton, moved)


def bound(sample, newton, moved):
    length = min(1.0, 1.0 / overshoot(sample, newton, moved, newton.variance)[0])
    return dual_bound(sample, newton, moved, newton.variance, length)


def lower(sample, newton, spans, scale):
    expand(sample, newton, spans, P, scale, 1.0, 0.0, Tactics())
    return shortfall(sample, newton, spans, newton.eta, newton.variance)


class Case:
    """Deviances are shares of the null model's, and coefficients are those of the sample's columns."""

    def __init__(self, seed, n=30):
        self.rng = rng = np.random.default_rng(seed)
        X = rng.normal(size=(n, P))
        frame = {"t": rng.exponential(np.exp(X[:, 0] / 2)).argsort().argsort() // (1 + seed % 4 * 2)}
        frame |= {"d": rng.random(n) < 0.8, "s": rng.integers(1 + seed % 2, size=n), "w": rng.uniform(0.5, 2, n)}
        frame |= {
            "o": rng.normal(size=n) / 2 - 12 * ~frame["d"] * (seed % 3 == 0),
            **dict(zip("xyz", X.T, strict=True)),
        }
        design = prepare("Surv(t, d) ~ x + y + z + strata(s)", frame, family="cox", weights="w", offset="o")
        self.problem = glm_problem(design.problem, BY_NAME["cox"])
        packed = pack(self.problem)
        packed.load()
        self.sample, self.X, self.newton = packed.sample, X / packed.scales, new_newton(packed.sample, P)
        self.values = packed.sample.values.reshape(P + 1, -1)[:P]
        self.oracle = Likelihood(frame["t"], frame["d"], frame["s"], frame["w"], offset=frame["o"])
        self.newton.source[:P] = range(P)
        self.newton.beta[:P] = self.oracle.fit(self.X).coef + rng.normal(size=P) / 30

    def deviance(self, beta):
        return (-2 * self.oracle.loglik(self.X @ beta) - self.problem.saturated) / self.problem.total

    def matrix(self):
        """Half the Hessian of the step's quadratic, and minus half its gradient."""
        stride = self.newton.progress["stride"][0]
        lower = np.tril(self.newton.hessian[: (P + 1) * stride].reshape(P + 1, stride)[:, :P])
        return lower[:P] + np.tril(lower[:P], -1).T, lower[P]


@pytest.mark.parametrize("seed", range(8))
def test_an_anchor_bounds_each_smaller_model_closely(seed):
    case = Case(seed)
    moved = np.zeros(case.sample.stride)
    run_plain(step, (case.sample, case.newton, moved))
    inverse, centre = np.linalg.inv(case.matrix()[0]), (case.newton.beta + case.newton.step)[:P]
    full = case.deviance(case.oracle.fit(case.X).coef)
    for column in range(P):
        case.newton.change[:] = -centre[column] / inverse[column, column] * inverse[column] @ case.values
        least = case.deviance(np.insert(case.oracle.fit(np.delete(case.X, column, axis=1)).coef, column, 0.0))
        assert full + (least - full) / 3 - 2e-4 < run_plain(bound, (case.sample, case.newton, moved)) <= least + 1e-12


@pytest.mark.parametrize("seed", range(8))
def test_within_the_ranges_each_tangent_of_the_minorant_is_under_the_deviance(seed):
    """With a scale under 1 the curvatures are too high, and the shortfall must make up for that."""
    case, finite = Case(seed), 0
    origin, move = case.newton.beta[:P].copy(), case.rng.normal(size=P)
    for length, scale in ((0.4, 1.0), (0.4, 0.0), (1.0, 0.5), (3.0, 1.3), (3.0, 0.0)):
        move *= length / np.ptp(move @ case.values) * 2
        own = {name: np.zeros(case.sample.stride) for name in Spans._fields}
        change = move @ case.values + 3 * (seed > 3)  # a shift changes no risk set, so it must not help
        spans = Spans(**own | {"low": change, "high": change})
        lacking = run_plain(lower, (case.sample, case.newton, spans, scale))
        if lacking < np.inf:
            (hessian, score), finite = case.matrix(), finite + 1
            slope, value = 2 * (hessian @ move - score), case.newton.progress["deviance"][0] - move @ hessian @ move
            least = minimize(lambda d, slope=slope: case.deviance(origin + d) - slope @ d, move / 2, tol=1e-9).fun
            assert least >= value - lacking - 1e-12
    assert finite >= 3
