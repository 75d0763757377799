"""Newton's method. The Hessian is a weighted sum of squares of the forks' contrasts, so a step is one of least squares.

Nothing is subtracted from it, so the usual care for dependent columns and for separation applies.
"""

from fastsubset._kernels.glm.fit import is_fleeing, trace
from fastsubset._kernels.glm.layout import Newton
from fastsubset._kernels.glm.newton import INWARD, find_step, recall, weigh
from fastsubset._kernels.glm.products import combine
from fastsubset._kernels.runtime.lanes import DOUBLES, copy_lanes, load, total, zeros
from fastsubset._kernels.runtime.maths import clear
from fastsubset._kernels.runtime.memory import at, halted

from .flows import accumulate, all_drawn, contrast, set_flows, set_risks, sum_risks
from .layout import CHANCE, MOVE, REST, THROUGH, RiskRows, array

_least_squares = find_step.usual


@weigh.on(RiskRows)
def _weigh(sample: RiskRows, newton: Newton, length: float, negligible: float, damping: float) -> float:
    """`Newton.variance` holds the forks' odds."""
    loss = set_risks(sample, newton, newton.eta, newton.change, length)
    loss += sum_risks(sample, newton, newton.variance)
    set_flows(sample, newton, newton.variance, negligible * sample.unit / sample.n)
    return 2.0 * loss


@find_step.on(RiskRows)
def _find_step(sample: RiskRows, newton: Newton) -> None:
    progress, source, x, z, stride = newton.progress[0], newton.source, sample.values, newton.own, sample.stride
    last, move = progress.count - 1, array(sample, newton, MOVE)
    for first in range(0, progress.count, 4):
        if halted(newton.halt):
            break
        a, b = source[first] * stride, source[min(first + 1, last)] * stride
        c, d = source[min(first + 2, last)] * stride, source[min(first + 3, last)] * stride
        contrast(sample, newton, (at(x, a), at(x, b), at(x, c), at(x, d)), (at(z, a), at(z, b), at(z, c), at(z, d)))
    for index in range(progress.count):  # a contrast has the rounding of the values themselves
        values, squares = at(x, source[index] * stride), zeros(x)
        for row in range(0, stride, DOUBLES):
            squares += load(newton.weight, row) * load(values, row) * load(values, row)
        newton.noise[index] = total(squares)
    progress.own = True
    _least_squares(sample, newton)
    progress.own = False
    copy_lanes(move, newton.change, stride)
    accumulate(sample, newton, move, newton.change)


@recall.on(RiskRows)
def _recall(sample: RiskRows, newton: Newton, negligible: float) -> bool:
    """Take back the forks that were left out but that the step would run into."""
    move, before, wanted = array(sample, newton, MOVE), 0, False
    for row in range(sample.n):
        before += newton.weight[row] > 0.0
        inward = move[row] if newton.variance[row] == 0.0 else -move[row]
        if newton.weight[row] == 0.0 and inward > INWARD and sample.barrier[row] == 0.0:
            wanted, newton.recalled[row], newton.progress[0].recalled = True, 1.0, True
    if wanted:
        weigh(sample, newton, 0.0, negligible, 0.0)
        for row in range(sample.n):
            before -= newton.weight[row] > 0.0
    return wanted and before < 0


@is_fleeing.on(RiskRows)
def _is_fleeing(sample: RiskRows, newton: Newton) -> bool:
    """On their way to infinity, a fork's log odds move by 1 or more in every step."""
    move = array(sample, newton, MOVE)
    for row in range(sample.n):  # noqa: SIM110
        if abs(move[row]) > 0.5 and newton.weight[row] > 0.0:
            return True
    return False


@trace.on(RiskRows)
def _trace(sample: RiskRows, newton: Newton) -> float:
    """A row's score is its score residual (Lin and Wei, 1989).

    `lead` sums, over the flow at a fork, by how much the mean there exceeds that of the risk set that the flow is from.
    """
    progress, move, squares = newton.progress[0], array(sample, newton, MOVE), 0.0
    chance, rest, through = array(sample, newton, CHANCE), array(sample, newton, REST), array(sample, newton, THROUGH)
    for index in range(progress.count):
        if halted(newton.halt):
            break
        clear(move, sample.stride)
        progress.own = True
        combine(sample, newton, at(newton.root, index * progress.stride), index + 1, move)
        progress.own, lead = False, 0.0
        for block in range(sample.blocks - 1, -1, -1):
            first, last = sample.starts[block], sample.starts[block + 1] - 1
            q, keep, z = chance[first], rest[first], move[first]
            bend, ahead = 0.0, keep * z
            if sample.draws[block] < sample.draws[block + 1]:
                _, left, bend = all_drawn(sample, block, q, keep)
                ahead = z * left / (sample.earlier[last] + sample.weight[last])
            shift = (through[first] * q * keep + bend) * z
            inside, lead = q * lead + shift, keep * lead - shift
            for row in range(last, first, -1):
                shift = through[row] * chance[row] * rest[row] * move[row]
                score = sample.weight[row] * (ahead + rest[row] * move[row]) - chance[row] * inside - shift
                squares += sample.copy[row] * score * score
                inside, ahead = rest[row] * inside - shift, ahead - chance[row] * move[row]
            score = sample.weight[first] * sample.y[first] * ahead - inside
            squares += sample.copy[first] * score * score
        progress.work += 3.0 * sample.span
    return squares
