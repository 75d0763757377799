"""Work that may end early, and still gives what it has found."""

from types import TracebackType

from fastsubset._core.clock import OutOfTime, stop


class Stoppable:
    """The clock or Ctrl-C ends this block without an exception. After Ctrl-C the steps that follow are short too."""

    interrupted = late = False

    def __enter__(self) -> "Stoppable":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        self.interrupted, self.late = isinstance(error, KeyboardInterrupt), isinstance(error, OutOfTime)
        if self.interrupted:
            stop()
        return self.interrupted or self.late
