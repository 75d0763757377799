"""Weighted lists of fitted models. All that is asked of a family is each model's coefficients and their covariance."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from fastsubset._core.findings import SAMPLE, Drawn, Pooled
from fastsubset._core.problem import Floats, Ints, Models

_CELLS = 1 << 20
_STRETCH = 4096  # models that are pooled between looks at the clock


class Estimates(NamedTuple):
    """The fits of some models of one size. Coefficients are those of an intercept and the centred, unit columns."""

    rows: Ints  # of the models, in their batch
    places: Ints  # models by coefficients: 0 for the intercept, and 1 + the design column for a slope
    coef: Floats
    root: Floats  # a model's covariance is root @ root.T
    variance: Floats  # of the errors
    df: Floats  # of the coefficients' t distributions; inf for normal ones
    endless: Floats | None = None  # the part of `root` that stands for infinite variances, if there is any


class Estimator(Protocol):
    """Fits models of one family. It can be pickled."""

    @property
    def coefficients(self) -> int:
        """The design columns, and one for the intercept."""

    @property
    def scale(self) -> float:
        """A t distribution's scale over the coefficient's standard error."""

    def estimate(self, models: Models) -> Iterator[Estimates]: ...


class Components(NamedTuple):
    """Per model, the estimates of some linear combinations of the coefficients."""

    weights: Floats
    mean: Floats  # models by combinations
    se: Floats
    df: Floats


class Mixture(NamedTuple):
    drawn: Drawn
    estimator: Estimator
    endless: Floats | None = None  # the sum of the covariances that stand for infinite ones, over the whole set

    def pool(self) -> Pooled:
        return self.pool_until(lambda: False)[0]

    def pool_until(self, is_late: Callable[[], bool]) -> tuple[Pooled, "Mixture"]:
        """Also the mixture that was pooled: of all the models, or of the first ones if it got late."""
        (models, weights), count = self.drawn, self.estimator.coefficients
        centre, first, (second, endless) = np.zeros(count), np.zeros(count), np.zeros((2, count, count))
        best = next(self.estimator.estimate(models.take(np.array([weights.argmax()]))))
        centre[best.places[0]] = best.coef[0]  # deviations from the best model keep their digits when squared
        variance, df, done = 0.0, 0.0, 0
        while done < len(weights) and not (done and is_late()):
            rows = np.arange(done, min(done + _STRETCH, len(weights)))
            for part in self.estimator.estimate(models.take(rows)):
                weight, used = weights[rows[part.rows]], np.union1d(part.places, best.places)
                deviation = np.zeros((len(weight), len(used)))
                np.put_along_axis(deviation, np.searchsorted(used, part.places), part.coef, axis=1)
                deviation -= centre[used]
                first[used] += weight @ deviation
                second[np.ix_(used, used)] += (deviation.T * weight) @ deviation
                _add_covariances(second, part.places, part.root, weight)
                if part.endless is not None:
                    _add_covariances(endless, part.places, part.endless, np.sign(weight))
                variance += float(weight @ part.variance)
                df += float(weight[weight > 0] @ part.df[weight > 0])
            done += len(rows)
        if done < len(weights):
            share = float(weights[:done].sum())
            models, weights = models.take(np.arange(done)), weights[:done] / share
            first, second, variance, df = first / share, second / share, variance / share, df / share
        inclusion = np.array([min(weights[held].sum(), 1.0) for held in models.which.T])
        sizes = np.bincount(models.size, weights, count).astype(float)
        pooled = Pooled(inclusion, sizes, centre + first, second - np.outer(first, first), variance, df)
        return pooled, Mixture(Drawn(models, weights), self.estimator, endless if endless.any() else None)

    def thinned(self) -> "Mixture":
        """With at most SAMPLE models, chosen at even steps through the cumulative weight."""
        models, weights = self.drawn
        if len(weights) <= SAMPLE:
            return self
        steps = np.searchsorted(np.cumsum(weights), (np.arange(SAMPLE) + 0.5) / SAMPLE)
        rows, counts = np.unique(steps, return_counts=True)
        return self._replace(drawn=Drawn(models.take(rows), counts / SAMPLE))

    def mean_response(self, rows: Floats, offsets: Floats, inverse_link: Callable[[Floats], Floats]) -> Floats:
        """The weighted mean of what the models predict for these combinations of the coefficients."""
        (models, weights), mean = self.drawn, np.zeros(len(rows))
        for part in self.estimator.estimate(models):
            coef = np.zeros((len(part.rows), self.estimator.coefficients))
            np.put_along_axis(coef, part.places, part.coef, axis=1)
            step = max(1, _CELLS // len(coef))
            for some in (slice(start, start + step) for start in range(0, len(rows), step)):
                mean[some] += weights[part.rows] @ inverse_link(coef @ rows[some].T + offsets[some])
        return mean

    def components(self, combinations: Floats) -> Components:
        """`combinations` has one row for each, and one column for each coefficient."""
        models, weights = self.drawn
        mean, se = np.zeros((2, len(weights), len(combinations)))
        df = np.zeros(len(weights))
        for part in self.estimator.estimate(models):
            chosen = combinations.T[part.places].mT
            mean[part.rows] = (chosen @ part.coef[:, :, None])[:, :, 0]
            se[part.rows], df[part.rows] = np.linalg.norm(chosen @ part.root, axis=2), part.df
        return Components(weights, mean, se, df)


def _add_covariances(total: Floats, places: Ints, root: Floats, weight: Floats) -> None:
    pairs = places[:, :, None] * len(total) + places[:, None, :]
    np.add.at(total.ravel(), pairs.ravel(), (root @ root.mT * weight[:, None, None]).ravel())
