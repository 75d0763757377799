"""Seeded problems for the search's own tests, each with a brute-force answer."""

from itertools import combinations

import numpy as np

from oracles.linear import Oracle


def tangled(seed, n, p):
    """Columns from one of four dependence structures, and a response with many effects of similar, modest size."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if seed % 4 == 1:
        X = X @ np.linalg.cholesky(0.85 ** np.abs(np.subtract.outer(range(p), range(p)))).T
    elif seed % 4 == 2:
        X = rng.standard_normal((n, 3)) @ rng.standard_normal((3, p)) + 0.3 * X
    elif seed % 4 == 3:
        mains = np.exp(0.4 * X[:, : max(p // 3, 4)])
        X = np.column_stack([mains[:, rng.integers(0, mains.shape[1], 2)].prod(axis=1) for _ in range(p)]) + 0.02 * X
    signal = X / X.std(axis=0) @ (rng.standard_normal(p) * (rng.permutation(p) < 0.6 * p))
    return X, signal + signal.std() * rng.choice([0.1, 0.7, 3]) * rng.standard_normal(n)


def awkward(seed, terms=9):
    """Groups, exclusive sets, forced terms, exact dependences and too few rows, in a random mix.

    Returns X, y, the keyword options and the oracle.
    """
    rng = np.random.default_rng(seed)
    widths = rng.choice([1, 1, 2, 3], terms) if rng.random() < 0.6 else np.ones(terms, int)
    starts = np.append(0, np.cumsum(widths))
    p = int(starts[-1])
    X, y = tangled(seed, int(rng.choice([p - 2, p + 3, 60, 60])), p)
    for column in rng.choice(p, rng.choice([0, 0, 1, 3]), replace=False):
        others = rng.choice(p, rng.integers(0, 4), replace=False)
        X[:, column] = 2 + X[:, others] @ rng.integers(1, 4, len(others))
    columns = {
        int(start) if stop == start + 1 else f"g{start}": list(range(start, stop))
        for start, stop in zip(starts, starts[1:], strict=False)
    }
    labels = list(columns)
    exclusive = [[labels[i] for i in rng.choice(terms, rng.integers(2, 4), replace=False)] for _ in range(seed % 3)]
    include = [label for label in labels[2:3] if seed % 5 == 0 and np.ptp(X[:, columns[label]], axis=0).any()]
    groups = {label: members for label, members in columns.items() if len(members) > 1}
    options = {"groups": groups, "exclusive": exclusive, "include": include}
    return X, y, options, Oracle(X, y, columns, include=include, exclusive=exclusive)


def all_of_size(X, y, size, ridge=0.0):
    """Every subset of one size, in order, with its RSS from the normal equations. For well-conditioned columns."""
    X, y = X - X.mean(axis=0), y - y.mean()
    X = X / np.linalg.norm(X, axis=0)
    gram, cross = X.T @ X + ridge * np.eye(X.shape[1]), X.T @ y
    subsets = np.array(list(combinations(range(X.shape[1]), size)), dtype=int)
    beta = np.linalg.solve(gram[subsets[:, :, None], subsets[:, None, :]], cross[subsets][..., None])[..., 0]
    return subsets, y @ y - (beta * cross[subsets]).sum(axis=1)


def best_of_sizes(X, y, sizes, top=1, ridge=0.0):
    """The terms and the RSS of the `top` subsets of each size."""
    terms, values = [], []
    for size in sizes:
        subsets, rss = all_of_size(X, y, size, ridge)
        for row in np.argsort(rss)[:top]:
            terms.append(tuple(subsets[row].tolist()))
            values.append(rss[row])
    return terms, values
