"""Seeded problems that are hard on averages: those with several modes, and those whose terms lack rank."""

import numpy as np
import pandas as pd
from average_oracle import Averager


def orthogonal(rng, n, p):
    """Centred columns of variance 1."""
    raw = rng.standard_normal((n, p))
    return np.linalg.qr(raw - raw.mean(axis=0))[0] * np.sqrt(n)


def modes(seed, widths=(8, 8), borderline=10, n=20_000):
    """Each group of columns spans the signal, but only if it is whole. The rest are in half of the models."""
    rng, ends = np.random.default_rng(seed), np.cumsum(widths)
    Q = orthogonal(rng, n, ends[-1] + borderline)
    X, z, e = Q.copy(), Q[:, ends[0] - 1], Q[:, ends[1] - 1]
    for end, width in zip(ends, widths, strict=True):
        X[:, end - 1] = Q[:, end - width : end - 1].sum(axis=1) + 0.01 * z + 1e-6 * (end > ends[0]) * rng.normal(size=n)
    return X, z + e + np.sqrt(np.log(n) / n) * Q[:, ends[-1] :].sum(axis=1)


def clusters(seed, p=20):
    """Near copies, of which a model needs one from each cluster or the difference of two."""
    rng = np.random.default_rng(seed)
    n, count = int(rng.choice([60, 300, 3000])), int(rng.integers(3, 7))
    centres, spread = rng.standard_normal((n, count)), 10 ** rng.uniform(-3, -1)
    X = centres[:, np.arange(p) % count] + spread * rng.standard_normal((n, p))
    contrast = (X[:, 0] - X[:, count]) / spread * rng.uniform(2, 4) / np.sqrt(n)
    return X, centres @ rng.normal(size=count) + contrast + rng.standard_normal(n)


def suppressors(seed, p=20):
    """Pairs that explain nothing apart. Some stand in for each other, and some are barely worth their price."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([200, 2000, 20_000]))
    X, signals = rng.standard_normal((n, p)), rng.standard_normal((n, 3))
    for pair in range(7):
        X[:, 2 * pair + 1] = X[:, 2 * pair] + 0.02 * (signals[:, pair % 3] + rng.normal(0, n**-0.5, n))
    return X, signals @ [1.0, 0.5, np.sqrt(2 * np.log(n) / n)] + rng.standard_normal(n)


def spectra(seed, table, p=20):
    """Scattered or neighbouring wavelengths of a table whose first column is the response."""
    rng = np.random.default_rng(seed)
    columns = np.sort(rng.choice(100, p, replace=False)) if seed % 2 else rng.integers(100 - p) + np.arange(p)
    return table[:, 1 + columns], table[:, 0]


def deficient(seed):
    """Interactions with empty cells, structural zeros, copied or constant margins, and nested forced factors.

    Returns a formula, a frame, the options, the limits on size and the oracle.
    """
    rng, n = np.random.default_rng([seed, 2]), 48
    g, h = rng.permutation(np.arange(n) % 3), rng.permutation(np.arange(n) % rng.integers(2, 4))
    h = [h, np.where(g == 0, 0, h), np.where(g == 2, 1, h), g // 2][rng.integers(4)]
    a, b, c, d, e = rng.standard_normal((5, n))
    a = [a, a * (g > 0), a * (g == 1), np.full(n, 2.0), 1.0 * (g == 1)][rng.integers(5)]
    b = [b, a, np.full(n, 3.0), a + c][rng.integers(4)]
    codes = {"g": g, "h": h, "f": 2 * g + rng.permutation(np.arange(n) % 2)}
    blocks = {name: 1.0 * (values[:, None] == np.unique(values)[1:]) for name, values in codes.items()}
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": e})
    blocks |= {name: frame[[name]].to_numpy() for name in frame}
    mains = [str(name) for name in rng.permutation([*"ghabcde", *"f" * (rng.random() < 0.4)])]
    pairs = [
        sorted(pair, key=mains.index) for pair in rng.permutation(["gh", "ga", "ab", "bc", "hb"])[: rng.integers(1, 4)]
    ]
    blocks, needs = {name: blocks[name] for name in mains}, []
    for one, other in pairs:
        blocks[f"{one}:{other}"] = (blocks[other][:, :, None] * blocks[one][:, None, :]).reshape(n, -1)
        needs += [(f"{one}:{other}", one), (f"{one}:{other}", other)]
    design = np.hstack(list(blocks.values()))
    y = design @ (rng.normal(0, 0.5, design.shape[1]) * (rng.random(design.shape[1]) < 0.4)) + rng.standard_normal(n)
    frame = frame.assign(y=y, **{name: np.array(list("pqrstu"))[values] for name, values in codes.items()})
    include = [[], [], ["g"], ["b", "a"], ["g", "h"], ["g", "f"] if "f" in mains else [list(blocks)[-1]]][
        rng.integers(6)
    ]
    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    terms = {name: range(end - block.shape[1], end) for (name, block), end in zip(blocks.items(), ends, strict=True)}
    oracle = Averager(design, y, terms, include=include, needs=needs)
    forced = set(terms) - set(oracle.free)
    if any(oracle.fit(forced - {term}).size == oracle.fit(forced).size for term in include):  # it is refused
        oracle.include = include = []
    least = oracle.fit(set(oracle.terms) - set(oracle.free)).size
    sizes = {"max_size": [None, least + 1, least + 2, least + 3, least + 5][rng.integers(5)]}
    return f"y ~ {' + '.join(blocks)}", frame, {"include": include}, sizes, oracle
