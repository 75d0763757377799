"""The type of the rows chooses a kernel's version, and no other version is compiled."""

from typing import NamedTuple

import pytest
from numba import njit

from fastsubset._kernels.glm.versions import replaceable
from fastsubset._kernels.runtime.internals import JIT_IS_DISABLED


class Usual(NamedTuple):
    value: float


class Other(NamedTuple):
    own: float


@pytest.mark.skipif(JIT_IS_DISABLED, reason="nothing is compiled")
def test_only_the_chosen_version_is_compiled():
    @replaceable
    def apply(rows, number):
        return rows.value + number

    @apply.on(Other)
    def other(rows, number):
        return rows.own * number

    call = njit(lambda rows: apply(rows, 3))
    assert call(Usual(2.0)) == 5
    assert not other.signatures
    assert call(Other(2.0)) == 6
    assert len(other.signatures) == len(apply.usual.signatures) == 1
