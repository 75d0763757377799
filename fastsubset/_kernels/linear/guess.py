"""The rows of numbers that the relaxation works on. docs/methods.md has the symbols."""

from fastsubset._kernels.runtime.compile import inline, kernel
from fastsubset._kernels.runtime.lanes import SINGLES, load, store, zeros
from fastsubset._kernels.runtime.memory import Pointer, at
from fastsubset._kernels.tree.layout import PLANES, Node, Relaxation

# The planes of Node.guess, which a node hands down to its children.
A, V1, V2, V3 = range(4)  # a, and the three columns of V
HEARD = 4  # the r that they answer, which lags behind the true one
NEXT_SLACK, NEXT_TWIST = 5, 6  # where the next sweep starts
BASE = 7  # 1 if the column is dropped in the base pattern of its pair
JOINED = 8  # 1 if it has a mate. Mates are at the places 2i and 2i + 1
OTHER_PULL, OTHER_TANGLE = 9, 10  # what the rest of its term adds
TILT = 11  # see shear.py

# The lines of Relaxation.lines, which live for one visit.
TARGET = 0  # the coefficient in the correlation form
LINK = 1  # the coupling to the mate, which is then 0 in Relaxation.coupling
SLACK, TWIST, LEVEL = 2, 3, 4  # p, ω and ζ
NEWS, STEP_OF_A = 5, 6  # how far r is from HEARD, and what the sweep has added to a
MEAN, SAME, VARIANCE, COVARIANCE, RATIO = range(7, 12)  # what a pair's answer leaves for its review
DROPPED = 12  # how far the relaxation drops the column, from 0 to 1
JOINT = 13  # the entry of W − C between mates
SPREAD, MIXED = 14, 15  # the entries of its inverse on the diagonal, and between mates
IF_KEPT, IF_DROPPED = 16, 17  # by how many prices each decision is proved to raise the bound
SPARE = 18
LINES = 19

FIRST_V = 0.25  # the scale of V before any sweep


@inline
def plane(node: Node, index: int) -> Pointer:
    return at(node.guess, index * node.width)


@inline
def line(node: Node, relaxation: Relaxation, index: int) -> Pointer:
    return at(relaxation.lines, index * node.width)


@kernel
def start_guess(node: Node, relaxation: Relaxation) -> None:
    for start in range(0, node.head.free, SINGLES):
        for row in range(PLANES):
            store(plane(node, row), start, zeros(node.guess))
        for row in range(3):
            store(plane(node, V1 + row), start, FIRST_V * load(relaxation.seeds, row * node.width + start))
