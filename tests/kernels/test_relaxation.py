"""The kernels of the additive bound satisfy the equations of docs/relaxation.md, in its symbols."""

from itertools import combinations

import numpy as np
import pytest
from numba import njit
from oracles.generated import tangled

from fastsubset._input import prepare
from fastsubset._kernels.linear import bound
from fastsubset._kernels.linear.advance import node_at
from fastsubset._kernels.runtime.compile import _OPTIONS
from fastsubset._kernels.runtime.memory import pointers
from fastsubset._kernels.tree.layout import BACKWARD, PLANES
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestBySize


@njit(**_OPTIONS)
def run_kernels(terms, workspace, sweeps, caution):
    node = node_at(pointers(terms), pointers(workspace.stack), 0)
    scratch, relaxation = pointers(workspace.scratch), pointers(workspace.relaxation)
    bound.prepare(node, scratch, relaxation, False)
    for _ in range(sweeps):
        bound.sweep(node, relaxation, caution)
    proved, hoped = bound.estimate(node, scratch, relaxation, False)
    bound.raise_bounds(node, scratch, relaxation, False)
    return proved, hoped, bound.is_majorant(node, relaxation)


class Root:
    """An opened root, with C and t worked out apart from the kernels. a, V, w and d are views of the kernels' own."""

    def __init__(self, seed, p):
        X, y = tangled(seed, 60, p)
        engine = LinearEngine(prepare(X, y).problem, range(p + 1))
        goal = BestBySize(engine.problem, engine.sizes, 1)
        worker = engine.worker(goal)
        worker.load(engine.root())
        worker.advance(goal.thresholds, 1e-9)
        self.terms, self.workspace = engine.terms, worker._workspace
        stack, relaxation = self.workspace.stack, self.workspace.relaxation
        assert (stack.heads["kind"][0], stack.heads["free"][0]) == (BACKWARD, p)

        X, y = (X - X.mean(axis=0))[:, stack.term[:p]], (y - y.mean()) / np.linalg.norm(y - y.mean())
        H = np.linalg.inv(X.T @ X)
        beta, scale = H @ X.T @ y, np.sqrt(np.diag(H))
        self.X, self.y, self.rss = X, y, np.sum((y - X @ beta) ** 2)
        self.price = stack.heads["price"][0] = np.median((beta / scale) ** 2)
        self.C, self.t = H / np.outer(scale, scale), beta / scale / np.sqrt(self.price)
        guess = stack.guess[: PLANES * stack.width].reshape(PLANES, -1)[:, :p]
        self.a, self.V = guess[bound.A], guess[bound.V1 : bound.V3 + 1].T
        self.w, self.d = relaxation.weight[:p], relaxation.dropped[:p]
        self.seeds = relaxation.seeds.reshape(3, -1)[:, :p].T
        relaxation.weight[:] = 2  # the padding too

    def run(self, sweeps, caution=1.0):
        """`proved` and `hoped` in prices, and whether W passed the test."""
        proved, hoped, majorant = run_kernels(self.terms, self.workspace, sweeps, caution)
        return (proved - self.rss) / self.price, (hoped - self.rss) / self.price, majorant

    def randomise(self, rng, margin):
        """Any a and d, and a W for which the least eigenvalue of W - C is `margin`."""
        w = rng.uniform(0, 2, len(self.t))
        self.w[:] = w - np.linalg.eigvalsh(np.diag(w) - self.C)[0] + margin
        self.a[:], self.d[:] = rng.normal(0, 0.3, len(w)), rng.uniform(0.1, 0.9, len(w))

    @property
    def z(self):
        return self.t + (np.diag(self.w) - self.C) @ self.a

    def cost(self, dropped):
        kept = np.delete(self.X, dropped, axis=1)
        return (np.sum((self.y - kept @ np.linalg.lstsq(kept, self.y)[0]) ** 2) - self.rss) / self.price


@pytest.mark.parametrize("sweeps", [0, 200])
@pytest.mark.parametrize("seed", range(4))
def test_inequality_1_holds_for_every_set_and_is_the_kernels_bound(seed, sweeps):
    p, root = 8, Root(seed, 8)
    if not sweeps:
        root.randomise(np.random.default_rng(seed), 1e-3)
    assert root.run(sweeps, 1.1)[2]
    constant, terms = root.a @ (root.t - root.z), root.z**2 / root.w
    for drops in range(1, p + 1):
        sets = [list(dropped) for dropped in combinations(range(p), drops)]
        bounds = np.array([constant + terms[dropped].sum() for dropped in sets])
        assert (bounds <= np.array([root.cost(dropped) for dropped in sets]) + 1e-6).all()
        expected = max(root.rss + root.price * bounds.min(), 0)
        assert root.workspace.scratch.bound[p - drops] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("margin", [-1e-3, 1e-3])
@pytest.mark.parametrize("seed", range(4))
def test_the_estimates_are_2_and_3_and_the_proof_tells_a_majorant(seed, margin):
    root = Root(seed, 21)
    root.randomise(np.random.default_rng(seed), margin)
    proved, hoped, majorant = root.run(0)
    a, t, w, d, z = root.a, root.t, root.w, root.d, root.z
    assert proved == pytest.approx(a @ (t - z) + np.minimum(z**2 / w, 1).sum(), abs=1e-3)
    assert hoped == pytest.approx(2 * a @ t - a @ root.C @ a + (1 - d) @ (1 - w * a**2 / d), abs=1e-3)
    assert majorant == (margin > 0)


@pytest.mark.parametrize("caution", [1.0, 1.1])
@pytest.mark.parametrize("seed", range(4))
def test_many_sweeps_reach_the_fixed_point(seed, caution):
    root = Root(seed, 21)
    proved, hoped, _ = root.run(3000, caution)
    a, V, w, d, z, E = root.a, root.V, root.w, root.d, root.z, root.C - np.eye(21)
    v = caution * E @ V / (w - 1)[:, None]
    assert ((d > 0.1) & (d < 0.9)).any()
    np.testing.assert_allclose(z**2, w, rtol=1e-3)
    np.testing.assert_allclose(a, d * z / w, atol=1e-4)
    np.testing.assert_allclose(V, v + bound.KICK * root.seeds, atol=1e-4)
    np.testing.assert_allclose((v**2).sum(axis=1) + bound.LEAST_TANGLE / (w - 1) ** 2, d * (1 - d) / w, atol=1e-4)
    assert hoped == pytest.approx(proved, abs=1e-2)
