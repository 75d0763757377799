"""The kernels of the additive bound satisfy the equations of docs/methods.md, in its symbols."""

from itertools import product

import numpy as np
import pytest
from numba import njit
from oracles.generated import tangled

from fastsubset._input import prepare
from fastsubset._kernels.linear import bound, guess, sweep
from fastsubset._kernels.linear.advance import node_at
from fastsubset._kernels.linear.majorant import is_majorant
from fastsubset._kernels.linear.shear import set_tilts, shear
from fastsubset._kernels.linear.update import settle
from fastsubset._kernels.runtime.compile import _OPTIONS
from fastsubset._kernels.runtime.internals import _WholeCompiler
from fastsubset._kernels.runtime.memory import pointers
from fastsubset._kernels.tree.layout import BACKWARD, IN, OUT, PLANES
from fastsubset._search.engines.linear import LinearEngine
from fastsubset._search.goals.by_fit import BestBySize


@njit(pipeline_class=_WholeCompiler, **_OPTIONS)
def run_kernels(terms_, workspace, sweeps, caution, sheared):
    """With no sweeps, only settle the node."""
    terms, scratch, relaxation = pointers(terms_), pointers(workspace.scratch), pointers(workspace.relaxation)
    node, proved, hoped = node_at(terms, pointers(workspace.stack), 0), 0.0, 0.0
    if sweeps == 0:
        settle(terms, node, scratch)
        return proved, hoped, False
    if sheared and set_tilts(node):
        shear(node, 1.0)
    bound.prepare(node, scratch, relaxation, False)
    for _ in range(sweeps):
        sweep.sweep(node, relaxation, caution, False)
        proved, hoped = sweep.estimate(node, scratch, relaxation, False)
    majorant = is_majorant(node, relaxation, True)
    if majorant:
        bound.raise_bounds(node, scratch, relaxation, False, True)
        bound.fix_terms(terms, node, scratch, relaxation, np.inf)
    shear(node, -1.0)
    return proved, hoped, majorant


class Root:
    """A settled node, with C and t worked out apart from the kernels. a, V and the lines are views of their own."""

    def __init__(self, seed, p, decided=(), copies=0):
        X, y = tangled(seed, 3 * p + 20, p)
        for copy in range(copies):
            X[:, -1 - copy] = X[:, copy] * (-1) ** copy + 0.2 ** (copy + 1) * X[:, -1 - copy]
        engine = LinearEngine(prepare(X, y).problem, range(p + 1))
        goal = BestBySize(engine.problem, engine.sizes, 1)
        worker = engine.worker(goal)
        worker.load(engine.root())
        worker.advance(goal.thresholds, 1e-9)
        self.terms, self.workspace = engine.terms, worker._workspace
        stack = self.stack = self.workspace.stack
        for choices in ((), decided):
            stack.state[0, : len(choices)] = choices
            run_kernels(self.terms, self.workspace, 0, 1.0, False)
        assert stack.heads["kind"][0] == BACKWARD
        free = stack.heads["free"][0]

        X, y = X - X.mean(axis=0), (y - y.mean()) / np.linalg.norm(y - y.mean())
        X = (X / np.linalg.norm(X, axis=0))[:, [*stack.term[:free], *np.flatnonzero(stack.state[0] == IN)]]
        H = np.linalg.inv(X.T @ X)
        self.X, self.y, self.rss = X, y, np.sum((y - X @ H @ X.T @ y) ** 2)
        self.H, self.beta, scale = H[:free, :free], (H @ X.T @ y)[:free], np.sqrt(np.diag(H))[:free]
        self.price = stack.heads["price"][0] = np.median((self.beta / scale) ** 2)
        self.C, self.t = self.H / np.outer(scale, scale), self.beta / scale / np.sqrt(self.price)
        self.planes = stack.guess[: PLANES * stack.width].reshape(PLANES, -1)[:, :free]
        self.lines = self.workspace.relaxation.lines[: guess.LINES * stack.width].reshape(guess.LINES, -1)[:, :free]
        self.a, self.V = self.planes[guess.A], self.planes[guess.V1 : guess.V3 + 1].T
        self.joined = np.flatnonzero(self.planes[guess.JOINED])

    def run(self, sweeps, caution=1.0, sheared=False):
        """`proved` and `hoped` in prices, and whether W passed the test."""
        proved, hoped, majorant = run_kernels(self.terms, self.workspace, sweeps, caution, sheared)
        return (proved - self.rss) / self.price, (hoped - self.rss) / self.price, majorant

    @property
    def proved(self):
        """The priced bound that the node's descendants inherit, in prices."""
        return (self.stack.heads["base"][0] - self.rss) / self.price

    @property
    def W(self):
        omega = np.eye(len(self.t))
        omega[self.joined, self.joined ^ 1] = self.lines[guess.TWIST, self.joined]
        roots = np.copysign(np.sqrt(self.workspace.relaxation.weight[: len(self.t)]), self.lines[guess.SLACK])
        return omega * np.outer(roots, roots).astype(float)

    def additive(self, dropped):
        """The right side of inequality 1."""
        z = self.t + (self.W - self.C) @ self.a
        return self.a @ (self.t - z) + z[dropped] @ np.linalg.solve(self.W[np.ix_(dropped, dropped)], z[dropped])

    def cost(self, dropped):
        kept = np.delete(self.X, np.flatnonzero(dropped), axis=1)
        return (np.sum((self.y - kept @ np.linalg.lstsq(kept, self.y)[0]) ** 2) - self.rss) / self.price


@pytest.mark.parametrize("seed", range(6))
def test_settling_keeps_the_inverse_and_pairs_the_closest_columns(seed):
    decided = np.random.default_rng(seed).choice([IN, OUT, OUT, 2], 3 * seed)
    root = Root(seed, 37, decided)
    free, stride = root.stack.heads[["free", "stride"]][0]
    assert free == 37 - np.count_nonzero(decided < 2)
    matrix = root.stack.arena[: free * stride].reshape(free, stride)[:, :free]
    np.testing.assert_allclose(matrix, root.H, atol=1e-7 * root.H.max())
    np.testing.assert_allclose(root.stack.value[:free], root.beta, atol=1e-8 * root.H.max())
    assert root.stack.heads["rss"][0] == pytest.approx(root.rss)
    assert len(root.joined) >= free - 1
    assert set(root.joined) == set(root.joined ^ 1)
    squares = root.C**2 * (1 - np.eye(free))
    held = np.zeros(free)
    held[root.joined] = squares[root.joined, root.joined ^ 1]
    would_leave = squares > 1.5 * np.maximum.outer(held, held)
    assert len(decided) or not would_leave.any()


@pytest.mark.parametrize("sweeps", [6, 200])
@pytest.mark.parametrize("seed", range(6))
def test_inequality_1_and_the_decisions_hold_for_every_set(seed, sweeps):
    p, root = 8 + seed % 2, Root(seed, 8 + seed % 2)
    assert any(root.run(sweeps, caution)[2] for caution in (1.1, 1.5, 3.0))
    sets = np.array(list(product([False, True], repeat=p)))
    bounds, costs = (np.array([value(dropped) for dropped in sets]) for value in (root.additive, root.cost))
    assert (bounds <= costs + 1e-4).all()
    for drops in range(1, p + 1):
        least = root.rss + root.price * bounds[sets.sum(axis=1) == drops].min()
        assert root.workspace.scratch.bound[p - drops] <= max(least, 0) + 1e-4 * root.price
    assert root.proved == pytest.approx((bounds + p - sets.sum(axis=1)).min(), abs=1e-3)
    assert_decisions_hold(root, sets, costs)


def assert_decisions_hold(root, sets, costs):
    priced = costs + (~sets).sum(axis=1)
    assert root.proved <= priced.min() + 1e-6
    for column, dropped in enumerate(sets.T):
        assert root.proved + root.lines[guess.IF_DROPPED, column] <= priced[dropped].min() + 1e-4
        assert root.proved + root.lines[guess.IF_KEPT, column] <= priced[~dropped].min() + 1e-4
    assert root.lines[[guess.IF_DROPPED, guess.IF_KEPT]].max() > 0.3


@pytest.mark.parametrize("seed", range(8))
def test_shearing_near_copies_keeps_the_bound_true_and_the_matrix_whole(seed):
    root, sets = Root(seed, 9, copies=3), np.array(list(product([False, True], repeat=9)))
    before, costs = root.stack.arena[: 9 * 16].copy(), np.array([root.cost(dropped) for dropped in sets])
    for sweeps in (3, 20, 100):  # each visit may change the roles in a pair
        root.stack.heads["base"][0] = -np.inf
        assert any(root.run(sweeps, caution, sheared=True)[2] for caution in (1.1, 1.5, 3.0, 9.0))
        assert np.count_nonzero(root.planes[guess.TILT]) >= 2
        assert_decisions_hold(root, sets, costs)
    np.testing.assert_allclose(root.stack.arena[: 9 * 16], before, atol=1e-14 * before.max())


@pytest.mark.parametrize("p", [3, 16, 21, 50])
@pytest.mark.parametrize("seed", range(3))
def test_the_proof_tells_a_majorant_and_inverts_it(seed, p):
    root, verdicts = Root(seed, p), set()
    for caution in (0.3, 0.95, 1.05, 1.4):
        majorant, room = root.run(30, caution)[2], root.W - root.C
        least = np.linalg.eigvalsh(room / np.sqrt(np.outer(room.diagonal(), room.diagonal())))[0]
        assert majorant == (least > 0) or 0 < least < 2e-3
        verdicts.add(majorant)
        if majorant and least > 0.02:
            inverse = np.linalg.inv(room)
            assert (root.lines[guess.SPREAD] >= inverse.diagonal()).all()
            np.testing.assert_allclose(root.lines[guess.SPREAD], inverse.diagonal(), rtol=0.05)
            scale = np.sqrt(inverse.diagonal()[root.joined] * inverse.diagonal()[root.joined ^ 1])
            mixed = root.lines[guess.MIXED, root.joined] - inverse[root.joined, root.joined ^ 1]
            assert (abs(mixed) < 0.05 * scale).all()
    assert verdicts == {True, False} or (p < 50 and True in verdicts)


@pytest.mark.parametrize("seed", range(4))
def test_the_estimate_is_the_bound_and_pairs_raise_it(seed):
    root, alone = Root(seed, 21), Root(seed, 21)
    alone.planes[guess.JOINED] = 0
    proved, hoped, majorant = root.run(300, 1.1)
    assert majorant
    assert hoped == pytest.approx(proved, abs=0.1)
    assert root.proved == pytest.approx(proved, abs=1e-2)
    assert proved > alone.run(300, 1.1)[0]


@pytest.mark.parametrize("caution", [1.0, 1.1])
@pytest.mark.parametrize("seed", [0, 2, 4, 6])
def test_without_mates_many_sweeps_reach_the_fixed_point(seed, caution):
    root = Root(seed, 21)
    root.planes[guess.JOINED], root.joined = 0, root.joined[:0]
    proved, hoped, _ = root.run(3000, caution)
    a, V, w, d, E = root.a, root.V, root.W.diagonal(), root.lines[guess.DROPPED], root.C - np.eye(21)
    z, v = root.t + (root.W - root.C) @ a, caution * E @ V / (w - 1)[:, None]
    noise = sweep.KICK * root.workspace.relaxation.seeds.reshape(3, -1)[:, :21].T / (1 + sweep.MOMENTUM)
    assert ((d > 0.1) & (d < 0.9)).any()
    np.testing.assert_allclose(z**2, w, rtol=1e-2)
    np.testing.assert_allclose(a, d * z / w, atol=2e-3)
    np.testing.assert_allclose(V, v + noise, atol=2e-3)
    np.testing.assert_allclose((v**2).sum(axis=1) + sweep.LEAST_TANGLE / (w - 1) ** 2, d * (1 - d) / w, atol=2e-3)
    assert hoped == pytest.approx(proved, abs=1e-2)
