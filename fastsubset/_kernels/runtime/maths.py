"""For whole lanes of doubles: zeros, and the exponential and the logarithm to within a few units in the last place."""

import math
import struct
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir

from .compile import inline, primitive
from .lanes import DOUBLES, store, zeros
from .memory import Pointer

_WORDS = ir.VectorType(ir.IntType(64), DOUBLES)
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits
_LOG2_HIGH, _LOG2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROOT_HALF = struct.unpack("q", struct.pack("d", math.sqrt(0.5)))[0]


def _polynomial(coefficients: list[float]) -> Any:
    """With the constant term first. The even and the odd powers are summed apart, which halves the latency."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, flags = args[0], ("contract",)
        square, halves = builder.fmul(x, x), []
        for half in (coefficients[::2], coefficients[1::2]):
            value = x.type(half[-1])
            for coefficient in half[-2::-1]:
                value = builder.fadd(builder.fmul(value, square, flags=flags), x.type(coefficient), flags=flags)
            halves.append(value)
        return builder.fadd(halves[0], builder.fmul(halves[1], x, flags=flags), flags=flags)

    def plain(x: Any) -> Any:
        square = x * x
        even, odd = (reduce(lambda value, term: value * square + term, coefficients[i::2][::-1]) for i in (0, 1))
        return even + odd * x

    return primitive(plain)(lambda _, lanes: (lanes(lanes), build))


_exp_series = _polynomial([1 / math.factorial(power) for power in range(14)])
_log_series = _polynomial([2 / (2 * power + 1) for power in range(10)])


@primitive(lambda rounded: ((rounded.view(np.int64) + 1023) << 52).view(np.float64))
def _power_of_two(_: Any, rounded: Any) -> Any:
    """2 to the integer in the low bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        biased = builder.add(builder.bitcast(args[0], _WORDS), _WORDS(1023))
        return builder.bitcast(builder.shl(biased, _WORDS(52)), rounded.vector)

    return rounded(rounded), build


def _exponent_bits(builder: Any, value: Any) -> Any:
    return builder.ashr(builder.sub(builder.bitcast(value, _WORDS), _WORDS(_ROOT_HALF)), _WORDS(52))


def _plain_exponent(lanes: Any) -> Any:
    return (lanes.view(np.int64) - _ROOT_HALF) >> 52


@primitive(lambda lanes: _plain_exponent(lanes).astype(np.float64))
def _exponent(_: Any, lanes: Any) -> Any:
    """The e of x = m 2^e, with m between the roots of 1/2 and of 2."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(_exponent_bits(builder, args[0]), lanes.vector)

    return lanes(lanes), build


@primitive(lambda lanes: (lanes.view(np.int64) - (_plain_exponent(lanes) << 52)).view(np.float64))
def _mantissa(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        exponent = builder.shl(_exponent_bits(builder, args[0]), _WORDS(52))
        return builder.bitcast(builder.sub(builder.bitcast(args[0], _WORDS), exponent), lanes.vector)

    return lanes(lanes), build


@inline
def exp(x: Any) -> Any:
    """Of numbers from -700 to 700."""
    rounded = x * (1.0 / math.log(2.0)) + _ROUNDER
    power = rounded - _ROUNDER
    return _exp_series(x - power * _LOG2_HIGH - power * _LOG2_LOW) * _power_of_two(rounded)


@inline
def log(x: Any) -> Any:
    """Of positive normal numbers."""
    mantissa = _mantissa(x)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    return _exponent(x) * math.log(2.0) + ratio * _log_series(ratio * ratio)


@inline
def clear(row: Pointer, stop: int) -> None:
    for lane in range(0, stop, DOUBLES):
        store(row, lane, zeros(row))
