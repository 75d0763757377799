"""Seeded problems whose terms lack rank, with the oracle of their averages."""

import numpy as np
import pandas as pd

from oracles.averages import Averager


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
