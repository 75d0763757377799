"""What to solve: a problem with a goal, written PROBLEM:GOAL, and the named sets of those."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.problems import Data, generate, read, split_name

# With each case, the check value of its optimum at the default seed, where one is known: the sum of Goal.scores.
SETS: dict[str, dict[str, float | None]] = {
    "quick": {"half25:size": None, "toep25:size": None, "lowrank25:size": None, "skewed25:size": None},
    "standard": {
        "half40:size": 317.262167,
        "toep40:size": 353.951625,
        "ibktemperature:size": 392.962636,
        "datafls:size": -257.521409,
        "ozone44:size": 371.061546,
        "half50:size": 400.976886,
        "toep50:size": 439.881231,
        "noise50:size": 206.611062,
        "boston55:size": 475.713881,
        "half60:size": 482.821568,
        "toep60:size": 515.066303,
        "boston55:aic": 4365.745177,
        "toep60:aic": 4307.575985,
        "diabetes64:aic": 6192.833092,
        "half100:aic": 6922.506966,
        "half150:aic": 6962.546859,
        "diabetes64:bic": 6237.467900,
        "toep80:bic": 4369.164405,
        "toep100:bic": 4284.918414,
        "half200:bic": 7494.902862,
    },
    "hard": {
        "half200:aic": 6974.425974,
        "crime:aic": 12893.685791,
        "noise70:size": 254.903948,
        "toep80:size": 685.454878,
        "toep100:aic": 4220.785739,
        "half70:size": 571.267406,
        "crime:bic": 13042.987791,
        "diabetes64:size": 891.512166,
        "toep150:bic": 4354.121916,
        "half80:size": 653.818860,
        "half90:size": 735.491147,
        "crime:size": 644.492797,
        "toep120:aic": 4238.337638,
        "half300:aic": 7010.335678,
        "toep200:bic": 4376.331976,
        "half400:bic": 8047.661142,
        "automobile:aic": 288.345943,
    },
    "dependent": dict.fromkeys(
        ["ozone44:size", "ozone44:aic", "automobile:aic", "automobile:bic", "forestfires:size", "forestfires:aic"]
        + ["uncentred44:size", "uncentred54:aic", "dummies45:size", "dummies60:aic"]
    ),
    "structures": dict.fromkeys(["lowrank45:size", "lowrank60:bic", "skewed44:size", "skewed54:bic", "factor40:size"]),
}
CHECKS = {case: value for cases in SETS.values() for case, value in cases.items() if value is not None}


@dataclass(frozen=True)
class Goal:
    """The best subset of each of these sizes, or with a criterion only the best of them all."""

    smallest: int
    largest: int
    criterion: str | None = None

    @property
    def sizes(self) -> range:
        return range(self.smallest, self.largest + 1)

    def scores(self, data: Data, subsets: list[list[int]]) -> dict[int | None, float]:
        """Log RSS by size; for a criterion, the least n log RSS + penalty * size, under the key None."""
        logs = {len(subset): math.log(data.rss(subset)) for subset in subsets if len(subset) in self.sizes}
        if self.criterion is None:
            return {**logs}
        n = len(data.y)
        penalty = {"aic": 2, "bic": math.log(n)}[self.criterion]
        logs[0] = math.log(data.rss([]))  # most solvers leave out the model with the intercept alone
        return {None: min(n * log + penalty * size for size, log in logs.items())}


@dataclass(frozen=True)
class Case:
    """A problem's name or path, and a goal: size (every size), aic, bic, one size (10), or a range of sizes (1-4)."""

    problem: str
    goal: str

    @classmethod
    def parse(cls, text: str) -> "Case":
        match = re.fullmatch(r"(.+):(size|aic|bic|[1-9]\d*(?:-\d+)?)", text)
        return cls(match[1], match[2]) if match else cls(text, "size")

    def __str__(self) -> str:
        return f"{self.problem}:{self.goal}"

    def load(self, seed: int | None = None, folder: Path | None = None, response: str | None = None) -> Data | None:
        """The problem's data: a family's draw, a file, or NAME.csv in the folder. None if there is no such file."""
        if synthetic := split_name(self.problem):
            return generate(*synthetic, seed)
        paths = [Path(self.problem), *([folder / f"{self.problem}.csv"] if folder else [])]
        return next((read(path, response) for path in paths if path.is_file()), None)

    def goal_for(self, data: Data) -> Goal:
        n, p = data.X.shape
        if self.goal in ("size", "aic", "bic"):
            return Goal(1, min(p, n - 2), None if self.goal == "size" else self.goal)
        smallest, _, largest = self.goal.partition("-")
        return Goal(int(smallest), int(largest or smallest))
