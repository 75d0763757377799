"""Add given models to the sums, one by one."""

from fastsubset._kernels.runtime.compile import entry
from fastsubset._kernels.runtime.memory import at, halted, pointers
from fastsubset._kernels.tree.layout import Columns, Reflections, Terms

from .block import add_block, factorise, fit_cost
from .layout import Block, Listed, Sums, Tail, Weighting


@entry
def add_listed(
    terms: Terms,
    columns: Columns,
    factor: Reflections,
    even: Weighting,
    tail: Tail,
    block: Block,
    sums: Sums,
    listed: Listed,
    budget: float,
) -> int:
    """Work for about `budget` nanoseconds, and return how many were added. `even` has a power of 0, and is written."""
    terms_, columns_, factor_, even_ = pointers(terms), pointers(columns), pointers(factor), pointers(even)
    tail_, block_, sums_, listed_ = pointers(tail), pointers(block), pointers(sums), pointers(listed)
    model = 0
    while model < listed.models and budget > 0.0:
        which = at(listed_.which, model * terms.p)
        size = factorise(terms_, columns_, factor_, block_, which, 0)
        if halted(factor_.halt):
            break
        if size >= 0:
            even_.level[size] = listed_.log_weight[model]
            add_block(terms_, columns_, factor_, even_, tail_, block_, sums_, which, size, 0)
        budget -= 3.0 * fit_cost(terms_, columns_, size)
        model += 1
    return model
