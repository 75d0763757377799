"""The problem of a family that needs the rows, as the kernels read it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import Floats
from fastsubset._family.families import POISSON
from fastsubset._family.problem import GlmProblem
from fastsubset._family.risk_sets import RiskSets
from fastsubset._family.rowwise import KernelFamily
from fastsubset._kernels.glm.layout import FAR, GlmRows
from fastsubset._kernels.glm.newton import EPSILON
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import Columns, Terms

from .guide import FitGuide
from .packing import pack_columns, pack_terms
from .risk_packing import Unsorted, risk_rows

_SAMPLED_ROWS = 1000
_BLOCK_CELLS = 1 << 16  # are transposed within the cache


class Records(dict[bytes, Floats]):
    """The kernel's record of each model that has been fitted, by the bytes of its `which`."""

    cells = 0
    guide: FitGuide | None = None

    def anew(self) -> "Records":
        """For the same columns at another θ or scale, where the guide still gives good starts."""
        records = Records()
        records.guide = self.guide
        return records

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, ()


@dataclass
class Uncopied:
    X: Floats
    centres: Floats
    scales: Floats
    copied: int = 0  # rows

    def load(self, sample: GlmRows) -> None:
        while (first := self.copied) < sample.n:
            if first:
                check()
            block = (self.X[first : first + max(_BLOCK_CELLS // (sample.p + 1), 64)] - self.centres) / self.scales
            sample.values.reshape(-1, sample.stride)[:-1, first : first + len(block)] = block.T
            self.copied = first + len(block)


class Packed(NamedTuple):
    """Column j of the sample is that of the rows, less centres[j], over scales[j]."""

    terms: Terms
    columns: Columns
    sample: Any  # GlmRows, or RiskRows if there are `sets`
    centres: Floats
    scales: Floats
    records: Records
    source: Uncopied | Unsorted
    family: KernelFamily  # of the sample, into which the problem's was recast
    sign: float  # turns the sample's coefficients into the problem's
    sets: RiskSets | None = None  # then the sample has their rows, and its columns are known but for a shift in each

    def load(self) -> None:
        """Copy the columns into the sample, on the clock. The model without terms can be fitted before that."""
        self.source.load(self.sample)

    def with_baseline(self, eta: Floats) -> Floats:
        """The link of the means of the sample's rows, from their linear predictor."""
        return eta if self.sets is None else eta + self.sets.hazards(eta).by_row

    @property
    def step_work(self) -> float:
        """About the most nanoseconds that one Newton step takes."""
        return 0.02 * self.sample.n * self.sample.p * min(self.sample.p, self.sample.n)


def pack(problem: GlmProblem) -> Packed:
    if "packed" not in problem.memo:
        problem.memo["packed"] = _pack(problem)
    packed: Packed = problem.memo["packed"]
    return packed


def rescale(packed: Packed, old: GlmProblem, new: GlmProblem) -> None:
    """Hand the rows on to a problem that differs in its null model."""
    sample = packed.sample._replace(
        weight=_padded(packed.sample.weight * (old.total / new.total), packed.sample.stride)
    )
    new.memo["packed"] = packed._replace(
        sample=_with_scales(packed._replace(sample=sample), new), records=packed.records.anew()
    )


def repack(packed: Packed, problem: GlmProblem) -> Packed:
    """For a problem that differs in its family. The two share their columns. A θ yet to be fitted is infinite."""
    assert problem.rows is not None
    rows, (n, stride) = problem.family.at(np.inf).recast(problem.rows), (packed.sample.n, packed.sample.stride)
    family, y = rows.family, _padded(rows.y, stride)
    weight, count = (
        rows.weights * problem.rows.frequencies / problem.total,
        rows.counted * (rows.counted >= np.exp(-FAR)),
    )
    link, ends = np.zeros(n), (np.broadcast_to(end, stride) for end in family.reach(y))
    link[count > 0] = family.predictor(count[count > 0])
    vectors = weight, rows.weights, rows.offset, family.conjugate(rows.y), count, link, *ends
    block = [y]
    for padded in (_padded(vector, stride) for vector in vectors):  # kernels only read them, so equal ones are shared
        block.append(next((earlier for earlier in block if np.array_equal(earlier, padded)), padded))
    shape = family.code, n, stride, problem.columns, bool(problem.intercept)
    sample = GlmRows._make([*shape, *[0.0] * 8, packed.sample.values, packed.sample.owner, *block, family.series, 0])
    packed = packed._replace(sample=sample, records=packed.records.anew(), family=family, sign=rows.sign)
    return packed._replace(sample=_with_scales(packed, problem))


def _padded(vector: Floats, stride: int) -> Floats:
    """Zeros that are never written take no memory, and most of a binary response's vectors have nothing else."""
    padded = aligned(stride)
    if vector.any():
        padded[: len(vector)] = vector
    return padded


def pack_sets(problem: GlmProblem, sets: RiskSets) -> Packed:
    assert problem.rows is not None
    scales, sample = problem.scales[:-1] / np.sqrt(problem.weight_sum), risk_rows(problem, sets)
    terms, columns, source = pack_terms(problem), pack_columns(problem), Unsorted(problem.rows.X, sets, scales)
    return Packed(terms, columns, sample, problem.means[:-1], scales, Records(), source, POISSON, 1.0, sets)


def _pack(problem: GlmProblem) -> Packed:
    assert problem.rows is not None
    if (sets := problem.family.risk_sets(problem.rows)) is not None:
        return pack_sets(problem, sets)
    X, n, p = problem.rows.X, len(problem.rows.y), problem.columns
    values = aligned((p + 1) * round_up(n))
    values.reshape(p + 1, -1)[p, :n] = 1.0
    # Unlike a mean, a median is not drawn to an outlier, and it keeps the zeros of a rare indicator exact.
    sampled = X[:: max(n // _SAMPLED_ROWS, 1)]
    centres = np.partition(sampled, len(sampled) // 2, axis=0)[len(sampled) // 2] * problem.intercept
    scales = problem.scales[:p] / np.sqrt(problem.weight_sum)
    owner = np.append(np.repeat(np.arange(problem.terms), np.diff(problem.starts)), problem.terms)
    bare = GlmRows._make([0] * len(GlmRows._fields))._replace(n=n, stride=round_up(n), values=values, owner=owner)
    terms, columns, source = pack_terms(problem), pack_columns(problem), Uncopied(X, centres, scales)
    return repack(Packed(terms, columns, bare, centres, scales, Records(), source, POISSON, 1.0), problem)


def _with_scales(packed: Packed, problem: GlmProblem) -> GlmRows:
    """The sample with the numbers that follow from the null model, and the sizes of rounding errors."""
    sample = packed.sample
    start, weight = packed.sign * problem.null_intercept, sample.weight
    reach = 1 + np.abs(sample.offset) + abs(start)  # the size of what η is summed from
    full = reach + np.abs(sample.link)
    blur = float(4 * EPSILON * np.sqrt(weight @ (sample.count * full**2)))
    if not packed.family.canonical:  # its loss cancels against the constant
        blur += float(np.sqrt(4 * EPSILON * weight @ np.abs(sample.saturated)))
    some = slice(0, sample.n, max(sample.n // _SAMPLED_ROWS, 1))
    return sample._replace(
        start=start,
        variance=float(np.average(packed.family.information(sample.offset[some] + start), weights=weight[some])),
        typical=float(problem.unit * problem.total / problem.n),
        unit=problem.unit,
        rounding=float(4 * EPSILON * weight @ (1 + np.abs(sample.saturated) + sample.y * reach)),
        wobble=float(8 * EPSILON * full.max()),
        blur=blur,
        exact=64 * EPSILON * problem.unit + (16 * blur) ** 2,
    )
