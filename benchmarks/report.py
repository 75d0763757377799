"""A comparison as text and as a plot."""

import io
import os
import platform
from pathlib import Path
from statistics import geometric_mean

from benchmarks.comparison import Outcome
from benchmarks.problems import split_name
from benchmarks.solvers import OURS
from fastsubset._core.files import replace_file


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    processor = next(names, platform.processor() or platform.machine())
    return f"{processor}, {os.cpu_count()} logical cores, {platform.system()}, Python {platform.python_version()}"


def _row(*cells: str) -> str:
    case, solver, seconds, ratio, answer = cells
    return f"| {case:<26} | {solver:<10} | {seconds:>9} | {ratio:>10} | {answer:<11} |"


HEADER = "\n".join(
    [_row("Case", "Solver", "Seconds", "Ratio", "Answer"), _row("---", "---", "---:", "---:", "---")],
)


def _ratio(value: float, bound: bool) -> str:
    return (">" if bound else "") + (f"{value:,.0f}x" if value >= 100 else f"{value:.3g}x")


def rows(outcome: Outcome) -> str:
    """One case as rows of a Markdown table."""
    label = f"{Path(outcome.case.problem).name}:{outcome.case.goal}"
    label += "" if outcome.seed is None else f", seed {outcome.seed}"
    lines = []
    for name, timing in outcome.timings.items():
        stopped = timing.subsets is None
        seconds = "" if timing.failure else (">" if stopped else "") + f"{timing.seconds:.3g}"
        ratio = None if name == OURS.name else outcome.ratio(name)
        answer = "failed" if timing.failure else "stopped" if stopped else outcome.verdicts.get(name, "")
        if name == OURS.name and answer == "same":
            answer = "check value"
        lines.append(_row(label, name, seconds, "" if ratio is None else _ratio(ratio, stopped), answer))
    return "\n".join(lines)


def summary(outcomes: list[Outcome]) -> str:
    """Per solver: its version, the geometric mean of its ratios, its misses and its failures."""
    lines = []
    for name in dict.fromkeys(name for outcome in outcomes for name in outcome.timings):
        ran = [outcome for outcome in outcomes if name in outcome.timings]
        line = f"{name} {max(outcome.timings[name].version for outcome in ran)}".strip()
        rated = [outcome for outcome in ran if name != OURS.name and outcome.ratio(name) is not None]
        if rated:
            mean = geometric_mean(outcome.ratio(name) for outcome in rated)
            bound = any(outcome.timings[name].subsets is None for outcome in rated)
            line += f": {_ratio(mean, bound)} the time of fastsubset (geometric mean of {len(rated)})"
        if misses := [outcome.misses[name] for outcome in ran if name in outcome.misses]:
            line += "; missed {} of {} optima".format(*map(sum, zip(*misses, strict=True)))
        lines.append(line)
        lines += [f"  failed on {one.case}: {one.timings[name].failure}" for one in ran if one.timings[name].failure]
    return "\n".join(lines)


def plot(outcomes: list[Outcome], path: Path) -> None:
    """Draw seconds against the number of terms, with one panel for each family and goal."""
    from matplotlib.figure import Figure

    panels: dict[str, list[tuple[int, Outcome]]] = {}
    for outcome in outcomes:
        if synthetic := split_name(outcome.case.problem):
            goal = "every size" if outcome.case.goal == "size" else outcome.case.goal.upper()
            panels.setdefault(f"{synthetic[0]}, {goal}", []).append((synthetic[1], outcome))
    figure = Figure(figsize=(1.5 + 4.5 * len(panels), 4), layout="constrained")
    names = dict.fromkeys(name for outcome in outcomes for name in outcome.timings)
    for axes, title in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels, strict=True):
        for index, name in enumerate(names):
            runs = [(p, outcome.timings[name]) for p, outcome in panels[title] if name in outcome.timings]
            finished = sorted((p, run.seconds) for p, run in runs if run.subsets is not None)
            stopped = [(p, run.seconds) for p, run in runs if run.subsets is None and not run.failure]
            if finished:
                axes.plot(*zip(*finished, strict=True), "o-", color=f"C{index}", label=name)
            if stopped:
                axes.plot(*zip(*stopped, strict=True), "^", color=f"C{index}", mfc="none", label=f"{name}, stopped")
        axes.set(title=title, xlabel="candidate terms", ylabel="seconds", yscale="log")
        axes.locator_params(axis="x", integer=True)
        axes.label_outer()
        axes.grid(alpha=0.3)
        axes.legend()
    figure.supxlabel(hardware(), fontsize="x-small")
    image = io.BytesIO()
    figure.savefig(image, format=path.suffix[1:] or "png", dpi=150)
    replace_file(path, image.getvalue())
