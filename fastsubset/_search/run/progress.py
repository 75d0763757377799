"""The progress bar."""

import sys
import time
from typing import Any

_DELAY = 1.5  # seconds before a bar that was not asked for appears


class Progress:
    """Counts work of unknown extent, or up to `total`. With `wanted` None, only on a terminal or in a notebook."""

    def __init__(self, wanted: bool | None, unit: str = "nodes", total: int | None = None) -> None:
        self._wanted, self._unit, self._total = wanted, unit, total
        self._due = time.monotonic() + (0.0 if wanted else _DELAY)
        self._bar: Any = None

    @property
    def visible(self) -> bool:
        if time.monotonic() < self._due:
            return False
        if self._wanted is None:
            return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return self._wanted

    def show(self, done: int, note: str = "") -> None:
        """Draw the bar, if it is visible."""
        if not self.visible:
            return
        if self._bar is None:
            from tqdm import tqdm

            bar = type("Bar", (tqdm,), {"monitor_interval": 0})  # tqdm's monitor thread would outlive the search
            self._bar = bar(total=self._total, initial=done, unit=f" {self._unit}", unit_scale=True, leave=False)
        self._bar.n = done
        self._bar.set_postfix_str(note)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
