"""Child processes that put kernels in the cache. Numba compiles on one thread, so only they can use another core."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack


def start_child(function: Callable[..., None], children: ExitStack, *arguments: int) -> subprocess.Popen[bytes]:
    """It ends with `children` at the latest, and starts none of its own."""
    call = f"from {function.__module__} import {function.__name__}; {function.__name__}(*{arguments})"
    script = f"{call}; import os; os._exit(0)"  # freeing the compiler's objects would take a second
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_NUM_THREADS": "1"}
    child = subprocess.Popen([sys.executable, "-P", "-c", script], env=settings, stderr=subprocess.DEVNULL)
    children.callback(child.wait)
    children.callback(child.kill)
    return child
