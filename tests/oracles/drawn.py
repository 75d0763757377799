"""Seeded problems that draw factors, groups, constraints, dependencies and weights together."""

import numpy as np
import pandas as pd

from oracles.linear import Oracle, correlated


def draw(seed):
    """The first two arguments of a search, its options, its limits on size, and the oracle for them."""
    rng = np.random.default_rng([seed, 1])
    n = int(rng.choice([14, 30, 60]))
    X, y = correlated(seed, n, 5)
    frame = pd.DataFrame(X, columns=list("abcde"))
    options, rules = {"intercept": bool(rng.random() < 0.8)}, {"needs": []}
    if rng.random() < 0.6:
        frame["e"] = [frame["a"], frame["a"] - 2 * frame["c"], 0.25, 0.0][rng.integers(4)]
    blocks = {name: frame[[name]].to_numpy() for name in frame}

    if options["intercept"] and rng.random() < 0.7:
        codes = rng.permutation(np.arange(n) % 4)
        frame["f"], blocks["f"] = np.array(list("pqrs"))[codes], np.eye(4)[codes, 1:]
        y = y + rng.normal(0, 0.8, 4)[codes]
        if rng.random() < 0.5:  # a factor that shares one of its two columns with the first
            others = np.where(codes == 3, 2, rng.permutation(np.arange(n) % 2))
            frame["g"], blocks["g"] = np.array(list("uvw"))[others], np.eye(3)[others, 1:]

    frame["y"] = y
    if rng.random() < 0.4:
        arguments = (f"y ~ {' + '.join(blocks)} + a:b", frame)
        blocks["a:b"] = blocks["a"] * blocks["b"]
        options["hierarchy"] = bool(rng.random() < 0.7)
        rules["needs"] = [("a:b", "a"), ("a:b", "b")] if options["hierarchy"] else []
    else:
        arguments = (frame.drop(columns="y"), frame["y"])
        if rng.random() < 0.5:
            options["groups"] = {"bc": ["b", "c"]}
            blocks = {"a": blocks.pop("a"), "bc": np.hstack([blocks.pop("b"), blocks.pop("c")])} | blocks

    if rng.random() < 0.3:
        options["include"] = rules["include"] = [str(rng.choice([name for name in blocks if name not in "de"]))]
    if rng.random() < 0.3:
        options["exclusive"] = rules["exclusive"] = [["a", "d"], ["d", "e"]][: rng.integers(1, 3)]
    elif rng.random() < 0.3:
        options["exclude"] = ["d"]
        del blocks["d"]
    if rng.random() < 0.4:
        options["weights"] = rules["weights"] = rng.uniform(0.2, 3, n) * (np.arange(n) != 2)
    if rng.random() < 0.3:
        options["frequencies"] = rules["frequencies"] = rng.integers(1, 4, n)
    if rng.random() < 0.3:
        options["offset"] = rng.standard_normal(n)
    sizes = {"min_size": [None, 2][rng.integers(2)], "max_size": [None, 3, 5][rng.integers(3)]}

    ends = np.cumsum([block.shape[1] for block in blocks.values()])
    terms = {name: range(end - block.shape[1], end) for (name, block), end in zip(blocks.items(), ends, strict=True)}
    design, target = np.hstack(list(blocks.values())), y - options.get("offset", 0)
    return arguments, options, sizes, Oracle(design, target, terms, intercept=options["intercept"], **rules)
