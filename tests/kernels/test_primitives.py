"""The vector primitives against NumPy, and the arithmetic of kernels, both compiled and as plain Python."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pytest
from numba import njit

from fastsubset._kernels.runtime.compile import _OPTIONS
from fastsubset._kernels.runtime.lanes import (
    across,
    below,
    copy_lanes,
    dot,
    either,
    larger,
    load,
    magnitude,
    root,
    rough_log,
    smaller,
    store,
    subtract,
    total,
    widened,
    with_sign,
    woven,
    zeros,
)
from fastsubset._kernels.runtime.maths import clear, exp, log
from fastsubset._kernels.runtime.memory import at, copy, halted, pointers
from fastsubset._kernels.runtime.plain import run_plain

compiled = cache(njit(**_OPTIONS))
SPECIAL = [0.0, np.nan, np.inf, -np.inf]


class Arrays(NamedTuple):
    a: Any
    b: Any
    out: Any


def plain(function, *args):
    return run_plain(function, args)


@pytest.fixture(params=["compiled", "plain"])
def call(request):
    return plain if request.param == "plain" else lambda function, *args: compiled(function)(*args)


def lane_by_lane(arrays, width):
    a, b, out = pointers(arrays)
    x, y = load(a, 0), load(b, 0)
    same = changed = zeros(a)
    changed += x
    changed /= y
    rows = x + y, x - y, x * y, changed, 2 - x, x * 0.3, x / 0.0, larger(x, y), smaller(x, y), below(x, y)
    for row, lanes in enumerate(rows + (below(0.5, x), larger(x, 0.5), magnitude(x), root(x), same)):
        store(at(out, row * width), 0, lanes)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arithmetic_on_lanes(dtype, call):
    width = 64 // np.dtype(dtype).itemsize
    x, y = np.random.default_rng(0).standard_normal((2, width)).astype(dtype)
    x[:4], y[2:6] = SPECIAL, SPECIAL
    call(lane_by_lane, Arrays(x, y, out := np.ones((15, width), dtype)), width)
    with np.errstate(all="ignore"):
        expected = [x + y, x - y, x * y, x / y, 2 - x, x * dtype(0.3), x / 0, np.where(x > y, x, y)]
        expected += [np.where(x < y, x, y), x < y, x > 0.5, np.fmax(x, 0.5), np.abs(x), np.sqrt(x), np.zeros(width)]
    np.testing.assert_array_equal(out, expected)


def in_pairs(arrays, width):
    a, b, out = pointers(arrays)
    x, y = load(a, 0), load(b, 0)
    for row, lanes in enumerate((across(x), woven(x, y), with_sign(x, y), either(x, y, 2.0), either(x, 3.0, y))):
        store(out, row * width, lanes)
    return total(load(b, 1))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_pairs_choices_and_total(dtype, call):
    width = 64 // np.dtype(dtype).itemsize
    a, b = np.random.default_rng(1).standard_normal((2, width + 1)).astype(dtype)
    a[:4], lane = SPECIAL, np.arange(width)
    summed = call(in_pairs, Arrays(a, b, out := np.zeros((5, width), dtype)), width)
    x, y = a[:width], b[:width]
    expected = x[lane ^ 1], np.where(lane % 2, y, x), abs(x) * np.sign(y), np.where(x > 0, y, 2), np.where(x > 0, 3, y)
    np.testing.assert_array_equal(out, expected)
    assert summed == pytest.approx(math.fsum(b[1:]), abs=20 * float(np.finfo(dtype).eps))


def on_rows(arrays, start, stop):
    a, b, out = pointers(arrays)
    copy_lanes(out, a, stop)
    copy(at(out, 40), b, stop)
    clear(at(out, 80), stop)
    product = dot(a, b, start, stop)
    subtract(a, 0.5, b, start, stop)
    return product


@pytest.mark.parametrize(("start", "stop", "end"), [(0, 0, 0), (0, 1, 8), (8, 24, 24), (8, 33, 40), (16, 8, 8)])
def test_rows_go_by_whole_lanes(start, stop, end, call):
    a, b = np.random.default_rng(2).standard_normal((2, 40))
    product = call(on_rows, Arrays(changed := a.copy(), b, out := np.ones((3, 40))), start, stop)
    place = np.arange(40)
    assert product == pytest.approx(a[start:end] @ b[start:end], abs=1e-14)
    np.testing.assert_array_equal(changed, a - 0.5 * b * ((start <= place) & (place < end)))
    np.testing.assert_array_equal(out, [np.where(place < end, a, 1), np.where(place < stop, b, 1), place >= end])


def exp_and_log(arrays, count):
    a, b, out = pointers(arrays)
    for start in range(0, count, 8):
        store(out, start, exp(load(a, start)))
        store(out, count + start, log(load(b, start)))


def test_exp_and_log_are_within_a_few_units_in_the_last_place(call):
    rng, tiny = np.random.default_rng(3), np.logspace(-17, 0, 500)
    a = np.concatenate([np.linspace(-700, 700, 2001), rng.uniform(-2, 2, 999), tiny, -tiny])
    edges = [2.3e-308, 1.7e308, 0.5**0.5, 2**0.5]
    b = np.concatenate([np.exp(a[:2996]), edges, 1 + tiny, 1 - tiny / 2])
    call(exp_and_log, Arrays(a, b, out := np.zeros((2, len(a)))), len(a))
    np.testing.assert_array_max_ulp(out[0], np.exp(a), 4)
    np.testing.assert_array_max_ulp(out[1], np.log(b), 4)


def in_singles(arrays):
    a, _, out = pointers(arrays)
    store(out, 0, load(a, 0))
    store(out, 8, load(a, 8))
    store(out, 16, rough_log(load(out, 0)))
    store(a, 16, widened(out, 3))


def test_doubles_as_singles_and_their_rough_log(call):
    a = np.append(2.0 ** np.arange(-30, 50, 10), np.logspace(-7.3, 9.1, 8))
    call(in_singles, Arrays(both := np.append(a, np.zeros(8)), a, out := np.zeros(32, np.float32)))
    np.testing.assert_array_equal(both[16:], out[3:11])
    np.testing.assert_array_equal(out[:16], a.astype(np.float32))
    power = np.floor(np.log2(a))
    np.testing.assert_allclose(out[16:], power + a / 2**power - 1, atol=2e-5)


def awkward_numbers(arrays, zero, whole):
    flags, words, out = pointers(arrays)
    big = 1e200 + zero
    first = 1.0 / zero, -1 / whole, zero / zero, 1.0 / -zero, big**2, (zero - 1.0) ** 0.5, math.sqrt(zero - 1.0)
    second = math.log(zero), math.log1p(zero - 2.0), math.exp(big), 1.0 * (7 // whole), 1.0 * (7 % whole)
    third = 1.0 * ((zero < 1) + (zero < 2)), 1.0 * (flags[0] - 3), 1.0 * halted(flags), 0.1
    for place, value in enumerate(first + second + third):
        out[place] = value
    flags[1] = 259 + whole
    words[0] += np.uint64(2**63 + 5)
    words[1] *= np.uint64(2**62)


def test_numbers_behave_as_in_machine_code(call):
    arrays = Arrays(np.ones(2, np.uint8), np.array([2**63, 5], np.uint64), np.zeros(16, np.float32))
    call(awkward_numbers, arrays, 0.0, 0)
    inf, nan = np.inf, np.nan
    expected = [inf, -inf, nan, -inf, inf, nan, nan, -inf, nan, inf, 0, 0, 2, -2, 1, np.float32(0.1)]
    np.testing.assert_array_equal(arrays.out, expected)
    assert (arrays.a.tolist(), arrays.b.tolist()) == ([1, 3], [5, 2**62])


def with_records(records):
    first = records[0]
    records[1] = first
    first.count += first.share > 0
    records[1].share /= 2


def test_a_record_is_a_view_and_is_copied_by_assignment(call):
    call(with_records, records := np.array([(3, 0.5), (0, 0)], [("count", np.int64), ("share", np.float64)]))
    assert records.tolist() == [(4, 0.5), (3, 0.25)]


def reach(row, how, index):
    if how == "read":
        row[0] = row[index]
    elif how == "write":
        row[index] = 0.0
    elif how == "at":
        row[0] = at(row, index)[0]
    elif how == "load":
        load(row, index)
    elif how == "store":
        store(row, index, zeros(row))
    elif how == "dot":
        dot(row, row, index, index + 1)
    elif how == "subtract":
        subtract(row, 1.0, row, index, index + 1)
    else:
        copy(at(row, index), at(row, 8), 2)


@pytest.mark.parametrize(
    ("how", "last"),
    {"read": 19, "write": 19, "at": 19, "load": 12, "store": 12, "dot": 12, "subtract": 12, "copy": 18}.items(),
)
def test_plain_python_checks_every_index(how, last):
    row = np.zeros(60)[20:40]
    for index in (0, last):
        plain(reach, row, how, index)
    for index in (-1, last + 1):
        with pytest.raises(IndexError):
            plain(reach, row, how, index)


def test_plain_python_refuses_a_copy_that_overlaps():
    with pytest.raises(ValueError, match="overlap"):
        plain(reach, np.zeros(20), "copy", 7)
