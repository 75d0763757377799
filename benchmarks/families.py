"""Time every family with a deviance over rows against its targets: python -m benchmarks.families [KIND ...].

With 2,000 rows and ten true effects among correlated columns, two cores should prove 40 terms by AIC in 2 s and 60 by
BIC in 5 s. Smaller and larger inputs have no target. Gamma and probit should be 100x BranchGLM at 30 terms.
"""

import argparse
import sys
import warnings
from typing import Any

import numpy as np

import fastsubset as fs
from benchmarks import glm
from benchmarks.problems import Data

# Each kind's options, and how its response is drawn: as a kind of benchmarks.glm, or as counts with this θ.
KINDS: dict[str, tuple[dict[str, Any], str | float]] = {
    "gaussian": ({"family": "gaussian"}, "gamma"),
    **{kind: ({"family": family, "link": link}, kind) for kind, (family, link) in glm.KINDS.items() if family != "cox"},
    "quasibinomial": ({"family": "quasibinomial"}, "logit"),
    "quasipoisson": ({"family": "quasipoisson"}, 2.0),
    "fixed-theta": ({"family": fs.NegativeBinomial(2)}, 2.0),
    "fitted-theta": ({"family": "negative_binomial"}, 2.0),
    "nearly-poisson": ({"family": "negative_binomial"}, 100.0),
    "truly-poisson": ({"family": "negative_binomial"}, "poisson"),
}
TARGET_ROWS = 2000
TARGETS = [(40, "aic", 2.0), (60, "bic", 5.0)]  # terms, criterion and seconds
PEERS, PEER_TERMS = ("gamma", "probit"), 30


def generate(kind: str, p: int, n: int, seed: int | None) -> Data:
    law = KINDS[kind][1]
    if isinstance(law, str):
        data = glm.generate(law, p, n, seed)
        return Data(data.X, np.log(data.y)) if kind == "gaussian" else data
    X, rng = glm.generate("poisson", p, n, seed).X, np.random.default_rng([p, seed or 0])
    eta = 1 + X[:, np.linspace(0, p - 1, 10).astype(int)].sum(axis=1) / 5
    return Data(X, rng.poisson(np.exp(eta) * rng.gamma(law, 1 / law, n)) * 1.0)


def criterion_for(kind: str, name: str, data: Data) -> Any:
    """A quasi family has no AIC or BIC, so it takes their penalties on its scaled deviance."""
    if not kind.startswith("quasi"):
        return name
    if name == "aic":
        return "qaic"
    scale = fs.select(data.X, data.y, max_size=0, **KINDS[kind][0]).best().dispersion
    return fs.Criterion(lambda deviance, k, n: deviance / scale + k * np.log(n))


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--rows", type=int, nargs="+", default=[300, TARGET_ROWS, 50_000])
    parser.add_argument("--limit", type=float, default=30, metavar="SECONDS", help="for each of our searches")
    parser.add_argument("--peer", type=float, default=60, metavar="SECONDS", help="for each of BranchGLM's; 0 skips it")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args(arguments)
    if unknown := set(args.kinds) - set(KINDS):
        parser.error(f"Unknown kinds: {', '.join(unknown)}.")
    warnings.simplefilter("ignore", fs.FastSubsetWarning)

    passed = True
    for kind in args.kinds or KINDS:
        options = KINDS[kind][0] | {"threads": args.threads, "time_limit": args.limit, "progress": False}
        glm.timed(data := generate(kind, 40, 1000, 0), criterion_for(kind, "bic", data), **options)  # compiles
        for n in args.rows:
            for p, name, target in TARGETS:
                data = generate(kind, p, n, args.seed)
                seconds, found = glm.timed(data, criterion_for(kind, name, data), **options)
                met = found.proven and seconds <= target
                passed &= met or n != TARGET_ROWS
                note = f"target {target:g} s{'' if met else ', MISSED'}" if n == TARGET_ROWS else ""
                show(kind, data, name, seconds, found, note)
        if kind in PEERS and args.peer:
            data = generate(kind, PEER_TERMS, TARGET_ROWS, args.seed)
            seconds, found = glm.timed(data, "aic", **options | {"threads": 1})
            note, agree = glm.beside_peer(data, kind, "aic", seconds, found, args.peer)
            passed &= agree
            show(kind, data, "aic", seconds, found, f"{note} (one thread each; target 100x)")
    return 0 if passed else 1


def show(kind: str, data: Data, name: str, seconds: float, found: "fs.Result", note: str) -> None:
    (n, p), status = data.X.shape, "proved" if found.proven else f"gap {found.gap:.3g}"
    print(f"{kind:15} {p:3} terms {n:7} rows {name} {seconds:9.4f} s  {status:9} {note}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
