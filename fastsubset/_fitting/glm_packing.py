"""A binomial or Poisson problem as the kernels read it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.clock import check
from fastsubset._core.problem import Floats
from fastsubset._family.problem import GlmProblem
from fastsubset._kernels.glm.layout import FAR, GlmRows
from fastsubset._kernels.glm.newton import EPSILON
from fastsubset._kernels.runtime.memory import aligned, round_up
from fastsubset._kernels.tree.layout import Columns, Terms

from .packing import pack_columns, pack_terms

_SAMPLED_ROWS = 1000
_BLOCK_CELLS = 1 << 16  # are transposed within the cache


class Records(dict[bytes, Floats]):
    """The kernel's record of each model that has been fitted, by the bytes of its `which`."""

    cells = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, ()


@dataclass
class Uncopied:
    X: Floats
    copied: int = 0  # rows


class Packed(NamedTuple):
    """Column j of the sample is that of the rows, less centres[j], over scales[j]."""

    terms: Terms
    columns: Columns
    sample: GlmRows
    centres: Floats
    scales: Floats
    records: Records
    source: Uncopied

    def load(self) -> None:
        """Copy the columns into the sample, on the clock. The model without terms can be fitted before that."""
        sample, source = self.sample, self.source
        while (first := source.copied) < sample.n:
            if first:
                check()
            block = (source.X[first : first + max(_BLOCK_CELLS // (sample.p + 1), 64)] - self.centres) / self.scales
            sample.values.reshape(-1, sample.stride)[:-1, first : first + len(block)] = block.T
            source.copied = first + len(block)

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
    sample = packed.sample._replace(weight=packed.sample.weight * (old.total / new.total))
    new.memo["packed"] = packed._replace(sample=_with_scales(sample, new), records=Records())


def _pack(problem: GlmProblem) -> Packed:
    rows, family, p = problem.rows, problem.family, problem.columns
    assert rows is not None
    n, stride = len(rows.y), round_up(len(rows.y))
    block = aligned((p + 8) * stride).reshape(p + 8, stride)
    values, (y, weight, trials, offset, saturated, count, link) = block[: p + 1], block[p + 1 :]
    # Unlike a mean, a median is not drawn to an outlier, and it keeps the zeros of a rare indicator exact.
    sampled = rows.X[:: max(n // _SAMPLED_ROWS, 1)]
    centres = np.partition(sampled, len(sampled) // 2, axis=0)[len(sampled) // 2] * problem.intercept
    scales = problem.scales[:p] / np.sqrt(problem.weight_sum)
    values[p, :n], y[:n], offset[:n], saturated[:n] = 1.0, rows.y, rows.offset, family.conjugate(rows.y)
    weight[:n], trials[:n] = rows.weights * rows.frequencies / problem.total, rows.weights
    count[:n] = family.count(rows.y, rows.weights)
    count[count < np.exp(-FAR)] = 0.0
    link[count > 0] = family.link(count[count > 0])
    owner = np.append(np.repeat(np.arange(problem.terms), np.diff(problem.starts)), problem.terms)
    shape, arrays = (family.code, n, stride, p, bool(problem.intercept)), (y, weight, trials, offset, saturated)
    sample = GlmRows._make([*shape, *[0.0] * 8, values.reshape(-1), owner, *arrays, count, link])
    sample = _with_scales(sample, problem)
    return Packed(pack_terms(problem), pack_columns(problem), sample, centres, scales, Records(), Uncopied(rows.X))


def _with_scales(sample: GlmRows, problem: GlmProblem) -> GlmRows:
    """With the numbers that follow from the null model, and the sizes of rounding errors."""
    start, weight = problem.null_intercept, sample.weight
    reach = 1 + np.abs(sample.offset) + abs(start)  # the size of what η is summed from
    full = reach + np.abs(sample.link)
    blur = float(4 * EPSILON * np.sqrt(weight @ (sample.count * full**2)))
    some = slice(0, sample.n, max(sample.n // _SAMPLED_ROWS, 1))
    return sample._replace(
        start=start,
        variance=float(np.average(problem.family.variance(sample.offset[some] + start), weights=weight[some])),
        typical=float(problem.unit * problem.total / problem.n),
        unit=problem.unit,
        rounding=float(4 * EPSILON * weight @ (1 + np.abs(sample.saturated) + sample.y * reach)),
        wobble=float(8 * EPSILON * full.max()),
        blur=blur,
        exact=64 * EPSILON * problem.unit + (16 * blur) ** 2,
    )
