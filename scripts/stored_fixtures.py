"""Save one of everything that users can store, and what it answers, with whichever fastsubset is on the path.

    PYTHONPATH=CHECKOUT python scripts/stored_fixtures.py tests/fixtures/stored/VERSION

Run it on the oldest declared dependencies, whose pickles the newer ones read. Never remake a folder that was released.
"""

import gzip
import json
import pickle
import re
import sys
import warnings
from operator import neg  # noqa: F401  # a formula captures it
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit

import fastsubset as fs
from fastsubset.sklearn import BestSubsetClassifier, BestSubsetRegressor, BestSubsetSelector

FIRST_RELEASE = not hasattr(fs, "NegativeBinomial")
NUMBERS = ["a", "b", "c", "d"]
FORMULAS = {
    "splines": "y ~ bs(u, df=4) + cr(a, df=3) + cc(b, df=3)",
    "learned": "y ~ poly(a, 2) + scale(b) + center(c) + I(d - d.mean()) + log(u + 1)",
    "contrasts": "y ~ C(g, contr.sum) * a + C(k, contr.poly) + C(h, contr.treatment('yes'))",
    "own contrasts": "y ~ C(g, [[1, 0], [-1, 1], [0, -1]]) + C(k, Helmert) + b",
    "interactions": "y ~ g * h + a:b + factor(k) - 1",
    "captured": "y ~ neg(a) + I(b > limit) + np.abs(c) + I(d^2)",
    "lag": "y ~ lag(a) + b + offset(c)",
    "bins": "y ~ pd.cut(u, [-1, 0.3, 0.6, 2]) + a",
    "dates": "y ~ I((day - pd.Timestamp('2020-01-01')).dt.days) + a",
}
# Only the first release fits these and predicts from them.
OLD_FORMULAS = {"batch": "y ~ a.rank() + b", "factor with contrasts": "y ~ factor(k, Helmert) + a"}


def table(n=48, seed=0):
    rng = np.random.RandomState(seed)  # its stream is frozen
    frame = pd.DataFrame(rng.uniform(-2, 2, (n, 4)) / (1 + seed), columns=NUMBERS)
    rows = np.arange(n)
    frame = frame.assign(u=0.5 + rng.uniform(-0.5, 0.5, n) / (1 + seed), k=rows // 4 % 3, w=1.0 + rows % 3)
    frame = frame.assign(g=np.array(["p", "q", "r"])[rows % 3], h=np.array(["no", "yes"])[rows % 2])
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rows, "D")
    frame["y"] = 1 + frame.a - 0.5 * frame.b + (frame.g == "q") + rng.normal(size=n)
    frame["won"] = rng.binomial(4, expit(frame.a))
    return frame.assign(lost=4 - frame.won, event=np.where(frame.won > 2, "yes", "no"), sure=frame.a > 0)


def size_penalty(rss, k, n):
    return n * np.log(rss) + 3 * k


def searches(frame):
    X, y, limit = frame[NUMBERS], frame.y, 0.25  # noqa: F841  # a formula captures the limit
    wide = np.random.RandomState(0).normal(size=(48, 45))
    usual = ["aic", "aicc", "bic", "hqic", "ebic", "ric", "dic", "gprior", "cp", "fpe", "gcv", "adjr2"]
    made = {
        "select": fs.select(X, y, top=3),
        "array": fs.select(X.to_numpy(), y.to_numpy(), weights=frame.w.to_numpy(), intercept=False),
        "subsets": fs.subsets(X, y, top=2, include=["a"], groups={"cd": ["c", "d"]}),
        "ridge": fs.subsets(X, y, ridge=0.5),
        "stepwise": fs.select(X, y, ["aic", "bic"], method="stepwise"),
        "criteria": fs.select(X, y, [*usual, "tic", "press", "icomp", fs.Penalty(3)]),
        "own criterion": fs.select(X, y, fs.Criterion(size_penalty, "mine")),
        "fic": fs.select(X, y, fs.FIC("a")),
        "eic": fs.select(X, y, fs.EIC(10)),
        "cut short": fs.subsets(wide[:, 1:], wide[:, 0], min_size=20, max_size=21, time_limit=1e-6),
        "comparison": fs.compare(X, y, ["aic", "bic", "cp"]),
        "binomial": fs.select("event ~ a + b + g", frame, ["bic", "tic"], family="binomial", top=2),
        "cbind": fs.subsets("cbind(won, lost) ~ a + b", frame, family="binomial"),
        "separated": fs.select("sure ~ a + b", frame, family="binomial"),
        "poisson": fs.select("won ~ a + b + offset(log(w))", frame, family="poisson"),
        "qaic": fs.select("won ~ a + b", frame, ["qaic", "qaicc"], family="poisson"),
    }
    for name, formula in (FORMULAS | (OLD_FORMULAS if FIRST_RELEASE else {})).items():
        made[name] = fs.subsets(formula, frame, method="backward")
    return made if FIRST_RELEASE else made | later_searches(frame)


def later_searches(frame):
    X = frame[NUMBERS]
    return {
        "constrained": fs.select(X, frame.y, max_correlation=0.5, signs={"a": 1}, requires={"b": "a"}),
        "each": fs.select_each(X, frame[["y", "u"]]),
        "probit": fs.select(X, frame.event, family="binomial", link="probit"),
        "gamma": fs.select(X, frame.u, family="gamma"),
        "quasibinomial": fs.select("cbind(won, lost) ~ a + b", frame, family="quasibinomial"),
        "quasipoisson": fs.select(X, frame.won, family="quasipoisson"),
        "negative binomial": fs.select(X, frame.won, family=fs.NegativeBinomial(2.0)),
        "fitted theta": fs.select(X, frame.won**2, family="negative_binomial"),
        "cox": fs.select("Surv(u, won > 0) ~ a + b + c + strata(h)", frame, "aic"),
        "cox average": fs.average("Surv(u, won > 0) ~ a + b", frame),
        "absorbed": fs.select("y ~ a + b + c", frame, absorb=["g", "h"]),
    }


def averages(frame):
    X, y = frame[NUMBERS], frame.y
    return {
        "average": fs.average(X, y, top=4),
        "sampled": fs.average(X, y, method="sample", top=4, tolerance=0.05),
        "window": fs.average("y ~ a + b + g", frame, "aic", within=4),
        "g-prior": fs.average(X, y, fs.GPrior(prior=fs.BetaBinomialPrior(1, 2))),
        "glm average": fs.average("event ~ a + b + c", frame, family="binomial"),
    }


def raised(call):
    try:
        call()
    except fs.FastSubsetError as error:
        return error


def everything():
    frame = table()
    X, y = frame[NUMBERS], frame.y
    made = searches(frame) | averages(frame)
    both, draws = frame[[*NUMBERS, "y"]], iter([X])
    gaps = frame[["a", "b", "g"]].assign(a=frame.a.mask(frame.index < 2))
    return (
        made
        | {
            "model": made["select"].best(),
            "another model": made["select"].model(1),
            "glm model": made["binomial"].best(),
            "qaic model": made["qaic"].best(),
            "posterior": made["g-prior"].posterior("b"),
            "summary": made["select"].best().summary(),
            "diagnostics": made["select"].best().diagnostics(X, y),
            "cross-validation": fs.cross_validate(X, y, folds=3),
            "stability": fs.stability(X, y, resamples=5),
            "simulation": fs.simulate(X, truth=[1, 0, 0, 1], replicates=5),
            "moments": fs.Moments().update(X[:20], y[:20]).update(X[20:], y[20:]),
            "moments with factors": fs.Moments().update(gaps, y),
            "covariance": fs.Moments.from_covariance(both.cov(), 48, means=both.mean()),
            "no moments": fs.Moments(),
            "values": [
                *(
                    fs.BIC(fs.BinomialPrior(0.2)),
                    fs.EBIC(0.5),
                    fs.Cp(2.0),
                    fs.GPrior(9.0),
                    fs.Penalty(3),
                    fs.EIC(10, 1),
                ),
                *(fs.QAIC(1.5), fs.QAICc(), fs.FIC("a", 2.0, True), fs.Criterion(np.interp, "own")),
                *(fs.BinomialPrior(), fs.BetaBinomialPrior(2, 3)),
            ],
            "errors": [
                *(kind("why") for kind in (fs.FastSubsetError, fs.DataError, fs.UsageError, fs.FastSubsetWarning)),
                raised(lambda: fs.simulate(lambda rng: next(draws, X * np.inf), truth=[1, 0, 0, 1], replicates=2)),
            ],
        }
        | estimators()
    )


def estimators():
    frame = table()
    return {
        "regressor": BestSubsetRegressor(fs.BIC(fs.BinomialPrior(0.4))).fit(frame[NUMBERS], frame.y),
        "classifier": BestSubsetClassifier().fit(frame[NUMBERS], frame.event),
        "selector": BestSubsetSelector("aic").fit(frame[NUMBERS], frame.y),
    }


def with_lambda():
    squash = lambda x: np.tanh(x / 2)  # noqa: E731, F841
    return {"lambda": fs.select("y ~ squash(a) + b", table()).best()}


def numbers(*values):
    return [number for value in values for number in np.asarray(value, dtype=float).ravel().tolist()]


def answers(name, thing):
    """Its printed text, and the numbers that it gives."""
    new = table(12, 1)
    rows = new[NUMBERS].to_numpy() if name == "array" else np.eye(3, 44) if name == "cut short" else new
    if isinstance(thing, fs.Result):
        longest = thing.model(int(np.argmax(thing.table["size"])))
        return f"{thing}\n{thing.best().formula}", answers(name, longest)[1]
    if isinstance(thing, fs.Model):
        if name == "ridge":
            return thing.formula, numbers(thing.coef, thing.predict(rows))
        # A quasi criterion's dispersion now enters the errors of each model that is taken from a result.
        spread = () if name == "qaic" else (thing.se, thing.predict(rows, interval="confidence"))
        return thing.formula, numbers(thing.coef, thing.predict(rows), *spread)
    if isinstance(thing, fs.Average):
        return str(thing), numbers(thing.coefficients, thing.predict(rows, interval="confidence"), thing.best().coef)
    if isinstance(thing, fs.Moments):
        more = new[["a", "b", "g"] if "factors" in name else NUMBERS]
        merged = fs.subsets(thing + fs.Moments().update(more, new.y), method="forward")
        return answers(name, merged)
    if isinstance(thing, fs.Posterior):
        return str(thing), numbers(thing.spike, thing.cdf([-0.5, 0.1]))
    if name == "diagnostics":
        labels = [[*part.index] for part in (thing.rows, thing.vif, thing.gvif, thing.tests)]
        return f"{thing}\n{labels}", numbers(thing.rows.select_dtypes("number"), thing.vif, thing.gvif)
    if name == "each":
        return str(thing), numbers(thing.coef, thing["y"].best().predict(new))
    if hasattr(thing, "support_"):
        methods = [method for method in ("predict_proba", "predict", "transform") if hasattr(thing, method)]
        return str(thing), numbers(getattr(thing, methods[0])(new[NUMBERS]), thing.result_.best().coef)
    if name == "errors":
        kinds = (fs.FastSubsetError, fs.DataError, fs.UsageError, fs.FastSubsetWarning)
        return "\n".join(map(str, thing)), numbers([[isinstance(one, kind) for kind in kinds] for one in thing])
    return re.sub(r" at 0x\w+", "", str(thing)), numbers(thing.inclusion) if hasattr(thing, "inclusion") else []


def main(folder):
    warnings.simplefilter("ignore", fs.FastSubsetWarning)
    made, own = everything(), with_lambda()
    folder.mkdir(parents=True)
    for file, content in {
        "objects.pickle.gz": pickle.dumps(made),
        "protocol_0.pickle.gz": pickle.dumps({name: made[name] for name in ("contrasts", "glm average", "moments")}, 0),
        f"lambda_{sys.implementation.cache_tag}.pickle.gz": pickle.dumps(own),  # it holds bytecode
        "answers.json.gz": json.dumps({name: answers(name, thing) for name, thing in (made | own).items()}).encode(),
    }.items():
        (folder / file).write_bytes(gzip.compress(content, mtime=0))
    joblib.dump(estimators(), folder / "estimators.joblib", compress=3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
