"""A search's open tasks and incumbents in a file. docs/contributing.md defines the format."""

import json
import logging
import math
import os
import re
import time
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastsubset._core.errors import UsageError, warn
from fastsubset._core.files import replace_file
from fastsubset._core.problem import States
from fastsubset._family.theta import EVERY_THETA, Stretch
from fastsubset._kernels.tree.layout import FREE, IN, OUT
from fastsubset._search.engines.engine import Engine, Task
from fastsubset._search.goals.by_fit import Goal

from .fingerprint import Subject, differences, fingerprint
from .offering import offer_models
from .revision import is_affected, with_present_sizes

FORMAT = "fastsubset checkpoint"
VERSION = 2
INTERVAL = 1.0  # seconds between saves, at least
_WORK_PER_SAVE = 50  # and at least this many times as long as a save takes
_HEAD = 4096  # bytes in which a file must name the format, so that a large file of another kind is not read
_SYMBOLS = b"01?"
_STATES = bytes([OUT, IN, FREE])
_TO_TEXT, _FROM_TEXT = bytes.maketrans(_STATES, _SYMBOLS), bytes.maketrans(_SYMBOLS, _STATES)

_log = logging.getLogger("fastsubset")


class Start(NamedTuple):
    tasks: list[Task]
    gap: float = math.inf  # what an earlier run proved


class Checkpoint:
    def __init__(self, path: str | os.PathLike[str], subject: Subject | None, goal: Goal, root: Task) -> None:
        if subject is None:
            raise UsageError("This kind of search cannot be saved. Leave checkpoint out.")
        self._name, self._path = os.fspath(path), Path(os.path.realpath(os.path.expanduser(path)))
        self._subject, self._goal, self._root = subject, goal, root
        self._fingerprint = fingerprint(subject, range(root.low, root.high + 1), goal.top)
        self._due, self._warned = 0.0, False

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def open(self, engine: Engine) -> Start:
        """Give the goal the saved models, if there is a file. Find out now if the search could not be saved."""
        start = Start([self._root])
        try:
            if self._path.exists():
                start = self._resume(engine, *self._read())
            if start.tasks:
                self._write(*start)
        except OSError as error:
            raise self._refusal(f"cannot be used: {error.strerror}", "Name a file in a writable folder.") from error
        return start

    def save(self, tasks: list[Task], gap: float) -> None:
        """A failure leaves the earlier file in place, and is no reason to give up the search."""
        try:
            self._write(tasks, gap)
        except OSError as error:
            self._due = time.monotonic() + INTERVAL
            if not self._warned:
                message = f"The checkpoint {self._name!r} could not be updated: {error.strerror}. The search goes on."
                warn(message)
            self._warned = True

    def _write(self, tasks: list[Task], gap: float) -> None:
        began = time.monotonic()
        state: dict[str, Any] = {
            "fingerprint": self._fingerprint,
            "gap": gap if math.isfinite(gap) else None,
            "models": [_text(which) for which in np.where(self._goal.models().which, IN, OUT).astype(np.uint8)],
            "tasks": [[_text(task.state), int(task.low), int(task.high)] for task in tasks],
        }
        if any(task.until for task in tasks):
            state["until"] = [task.until for task in tasks]
        if any(task.stretch != EVERY_THETA for task in tasks):
            state["theta"] = [[end if end < math.inf else None for end in task.stretch] for task in tasks]
        document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(state), "state": state}
        replace_file(self._path, json.dumps(document).encode() + b"\n", 0o600)
        self._due = time.monotonic() + max(INTERVAL, _WORK_PER_SAVE * (time.monotonic() - began))
        _log.debug("Saved %d models and %d open tasks to %s.", len(state["models"]), len(tasks), self._name)

    def _read(self) -> tuple[dict[str, Any], bool]:
        """The file's state, if it is whole and belongs to this search, and whether its tasks still hold."""
        if not self._path.is_file():
            raise self._refusal("is not a file", "Name a file, such as search.json.")
        with self._path.open("rb") as file:
            head = file.read(_HEAD)
            if FORMAT.encode() not in head:
                raise self._refusal("is damaged, or is not a fastsubset checkpoint")
            content = head + file.read()
        named = re.search(rb'"version":\s*(\d{1,9})', head)  # a later version may share no more than its first keys
        if named and (version := int(named[1])) > VERSION:
            cause = f"has format version {version}, which is newer than this release's {VERSION}"
            raise self._refusal(cause, "Upgrade fastsubset, or name another file.")
        try:
            document = json.loads(content)
            state: dict[str, Any] = document["state"]
            if document["version"] not in (1, VERSION) or document["sha256"] != _checksum(state):
                raise ValueError("wrong checksum")
            saved, old = state["fingerprint"], document["version"] == 1
            known = with_present_sizes(saved, self._subject, self._fingerprint["sizes"]) if old else saved
            changed = differences(known, self._fingerprint)
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise self._refusal("is damaged") from error
        if changed:
            cause = f"was made for other data or options: it differs in {', '.join(changed)}"
            raise self._refusal(cause, "Repeat the original call, or name another file.")
        return state, not (old and (known != saved or is_affected(self._subject)))

    def _resume(self, engine: Engine, state: dict[str, Any], sound: bool) -> Start:
        if not sound:
            _log.info("The rules for this search have changed since %s was saved, so it starts again.", self._name)
            root = self._root
            state = {"models": state.get("models"), "tasks": [[_text(root.state), root.low, root.high]], "gap": None}
        try:
            ends = state.get("until", [0] * len(state["tasks"]))
            tasks = [
                self._task(text, low, high, end) for (text, low, high), end in zip(state["tasks"], ends, strict=True)
            ]
            if "theta" in state:
                tasks = [task._replace(stretch=_stretch(*own)) for task, own in zip(tasks, state["theta"], strict=True)]
            models = [self._task(model, self._root.low, self._root.high) for model in state["models"]]
            gap = math.inf if state["gap"] is None else float(state["gap"])
        except (ValueError, TypeError, KeyError) as error:
            raise self._refusal("is damaged") from error
        offer_models(engine, self._goal, models)
        _log.info("Resumed from %s, with %d models and %d open tasks.", self._name, len(models), len(tasks))
        return Start(tasks, gap)

    def _task(self, text: str, low: int, high: int, until: int = 0) -> Task:
        """The kernels trust a task, so it is checked here. It has only the root's bounds until it is opened."""
        root, symbols = self._root, bytes(text, "ascii")
        within = root.low <= low <= high <= root.high and 0 <= until <= len(symbols)
        if len(symbols) != len(root.state) or symbols.strip(_SYMBOLS) or not within:
            raise ValueError("not a task of this problem")
        state = np.frombuffer(symbols.translate(_FROM_TEXT), np.uint8).copy()
        return root._replace(state=state, low=int(low), high=int(high), until=int(until))

    def _refusal(self, cause: str, remedy: str = "Delete it to start afresh, or name another file.") -> UsageError:
        return UsageError(f"The checkpoint {self._name!r} {cause}. It was left as it is. {remedy}")


def _stretch(low: float, high: float | None) -> Stretch:
    stretch = Stretch(float(low), math.inf if high is None else float(high))
    if not 0 <= stretch.low < stretch.high:
        raise ValueError("not a range of theta")
    return stretch


def _text(state: States) -> str:
    return state.tobytes().translate(_TO_TEXT).decode()


def _checksum(state: Any) -> str:
    return sha256(json.dumps(state, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
