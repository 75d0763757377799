"""What the kernels work on, grouped by role. Python fills these with arrays; inside a kernel they hold pointers.

Throughout, [X y] has unit columns, so an RSS is a share of the total, and a length is the root of an RSS.
"""

from typing import Any, NamedTuple

import numpy as np

from fastsubset._kernels.runtime.memory import Pointer

OUT, IN, FREE = 0, 1, 2  # the state of a term in a node

# A node is UNOPENED while it is only its states and sizes. Once opened it has a matrix over its free columns: the
# inverse Gram matrix if it works BACKWARD from the model of all of them, the Gram matrix if it works FORWARD.
UNOPENED, BACKWARD, FORWARD = 0, 1, 2

# What a visit asks for, if not a term to branch on: to end the node, visit it again, halve its sizes, or go FORWARD.
DEAD, AGAIN, SPLIT, FINISH = -1, -2, -3, -4

HEAD = np.dtype(
    [
        ("kind", np.int64),
        ("low", np.int64),  # the sizes low..high are still alive; each model of another size is dealt with
        ("high", np.int64),
        ("size", np.int64),  # the rank of the terms that are IN
        ("free", np.int64),  # columns in the matrix
        ("nullity", np.int64),  # BACKWARD: by how much their rank is less; see linear/circuits.py
        ("offset", np.int64),  # of the matrix in the arena
        ("stride", np.int64),
        ("cursor", np.int64),  # where a forward finish stopped for lack of room for hits
        ("until", np.int64),  # if not 0: the models that add only terms from this one on are searched elsewhere
        ("rough", np.int64),  # its IN columns cannot be eliminated accurately from the problem's Gram matrix
        ("walking", np.int64),  # it is being finished forward, so that is how to open it again
        ("rss", np.float64),  # BACKWARD: with every free column. FORWARD: with none
        ("growth", np.float64),  # FORWARD: see Stack.growth; this is the response's
        ("price", np.float64),  # the RSS that one column is worth here; 0 until it is known
        ("slack", np.float64),  # relative rounding error of an RSS
        ("blur", np.float64),  # absolute rounding error of a length
        ("floor", np.float64),  # every model here has RSS >= max(floor, base - slope * size)
        ("base", np.float64),
        ("slope", np.float64),
    ]
)
TALLY = np.dtype([("level", np.int64), ("hits", np.int64), ("nodes", np.int64), ("work", np.float64)])

PLANES = 12  # rows of Stack.guess; linear/guess.py names them


class Terms(NamedTuple):
    """The terms of a problem and the constraints between them."""

    p: int
    grouped: bool  # some term has several columns
    margins: int  # how many terms others need. Only those, and the forced ones, can be in a model and add no rank
    starts: Pointer
    forced: Pointer
    links: Pointer  # choosing c for term j implies implied[links[2j + c]:links[2j + c + 1]]
    implied: Pointer  # 2 * term + choice, transitively closed
    clique: Pointer  # per term, the first of a set of terms that all exclude each other


def most_terms(terms: Terms, largest: int) -> int:
    """That a model of up to this size can hold, beyond the forced ones."""
    return min(terms.p, largest + terms.margins)


class Columns(NamedTuple):
    """The columns of [X y]."""

    p: int  # without y
    stride: int
    values: Pointer  # one padded row per column of the triangular factor
    height: Pointer  # from here on a column is zero
    noise: Pointer
    gram: Pointer
    inverted: bool  # whether there is the next
    inverse: Pointer  # of the Gram matrix of X, bordered by the coefficients of the model of all, and its RSS


class Stack(NamedTuple):
    """The open nodes of one depth-first search, one per level."""

    heads: Any
    tally: Any  # one record; its work is in rough nanoseconds
    width: int  # of a level in the per-column arrays
    capacity: int
    state: Pointer  # per term
    term: Pointer  # per free column
    value: Pointer  # per free column. BACKWARD: its coefficient. FORWARD: its product with the residual
    growth: Pointer  # FORWARD: a bound on the 1-norm of the combination that the column now is; scales its rounding
    guess: Pointer  # BACKWARD: the relaxation's variables, which a child starts from
    arena: Pointer
    halt: Pointer  # once this is set the kernels hurry back, and all that the stack holds is void


class Node(NamedTuple):
    """One level of the stack."""

    head: Any
    tally: Any
    width: int
    state: Pointer
    term: Pointer
    value: Pointer
    growth: Pointer
    guess: Pointer
    matrix: Pointer
    halt: Pointer


class Limits(NamedTuple):
    """Per size, what a model must do to matter."""

    length: Pointer  # have a shorter residual than this
    tied: Pointer  # and, unless shorter than this too, come before the rival
    rival: Pointer  # sizes by terms


class Hits(NamedTuple):
    """The models that may be within the limits, until Python takes them."""

    capacity: int
    which: Pointer  # models by terms


class Strategy(NamedTuple):
    """Choices that change the work and never the answer. Tests force each of them on and off."""

    only_first: bool = False  # only the winner of a tie is wanted, so a later copy of a column can go
    ridge: float = 0.0  # if above 0, every eigenvalue of the Gram matrix is this or more, and the search goes forward
    proofs: bool = True  # whether the additive bound prunes
    finish: float = 1.0  # scales what a forward walk may cost and still be preferred to branching
    bend: float = 0.38  # how far, in prices, the limits may be from a straight line before the sizes are halved


class Scratch(NamedTuple):
    """Rows that live for one visit."""

    need: Pointer  # per size: the lower bound on RSS that ends it; 0 once it has ended
    bound: Pointer  # per size
    cost: Pointer  # per column: the rise in RSS from dropping its term
    first: Pointer  # per column, for whoever needs them
    second: Pointer
    third: Pointer
    sums: Pointer  # per term
    pairs: Pointer  # eight rows, which forward.py names
    widths: Pointer  # per term: its columns in the node
    mates: Pointer  # per column


class Relaxation(NamedTuple):
    """The single-precision workspace of the additive bound. Its matrices are stored in slabs of 16 columns."""

    coupling: Pointer  # the correlation form of the inverse Gram matrix, with zeros on the diagonal and between mates
    triangle: Pointer
    share: Pointer  # per column: 1 / the columns of its term; 0 in the padding
    weight: Pointer  # the majorant's diagonal
    pull: Pointer  # its squared residual coefficient
    tangle: Pointer  # its squared coupling to the undecided columns
    lines: Pointer  # more rows, which linear/guess.py names
    unit: Pointer
    seeds: Pointer  # fixed irregular numbers in (-1, 1), three rows
    traits: Pointer  # what rating.py knows of each column
    network: Pointer  # and its fixed weights


class Reflections(NamedTuple):
    """The workspace of a Householder QR of some columns."""

    values: Pointer
    height: Pointer
    noise: Pointer
    source: Pointer  # per column: which of the problem's it is
    owner: Pointer  # per column: its term
    basis: Pointer  # the columns that carry rank, in order
    reflector: Pointer
    solution: Pointer
    length: Pointer  # per free column: what the IN terms leave of it
    halt: Pointer  # once this is set the kernels hurry back, and what they wrote is void
