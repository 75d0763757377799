"""The deviance near the fit of all the columns, as least squares. It gives other fits a start that reads no rows."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import blas, lapack

from fastsubset._core.problem import Bools, Floats, Ints


class FitGuide(NamedTuple):
    gram: Floats  # of the sample's columns, the last of which is the intercept's, and of a response
    intercept: bool

    @classmethod
    def of(cls, deviance: float, source: Ints, beta: Floats, root: Floats, p: int) -> Self:
        """From a fit's record, whose root is a lower triangle."""
        factor = np.zeros((len(source) + 1, p + 2))
        factor[:-1, source] = upper = lapack.dtrtri(root.T)[0]
        factor[:, -1] = np.append(upper @ beta, deviance**0.5)
        return cls(blas.dgemm(1.0, factor, factor, trans_a=True), len(source) > p)

    def start(self, columns: Bools) -> Floats:
        """Its fit of these columns, with 0 for the others."""
        places, beta = np.flatnonzero(np.append(columns, self.intercept)), np.zeros(len(columns) + 1)
        if len(places):
            solution, failed = lapack.dposv(self.gram[np.ix_(places, places)], self.gram[places, -1])[1:]
            beta[places] = 0.0 if failed else solution
        return beta

    def centred(self) -> Floats:
        """What the intercept leaves of the others, as `expand_deviance` gives it."""
        own, others = self.gram[-2] / (self.gram[-2, -2] or 1.0), np.arange(len(self.gram)) != len(self.gram) - 2
        return np.asarray(self.gram - np.outer(own, self.gram[-2]))[np.ix_(others, others)]
