"""Writing a file whole or not at all."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/[^/]+)/fd/\d+")  # whoever holds one would miss a new file


def replace_file(path: str | os.PathLike[str], content: bytes, mode: int = 0o666) -> None:
    """Whatever stops the process or the machine, the file holds either its old content or the new.

    A link is followed, and a file keeps its permissions; a new one gets `mode`, less the umask. A device or a
    pipe is simply written to.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old and (not stat.S_ISREG(old.st_mode) or _DESCRIPTOR.fullmatch(os.path.abspath(path))):
        with open(path, "ab") as stream:
            stream.write(content)
        return
    try:
        _swap(Path(os.path.realpath(path)), content, old, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error  # not the temporary file's name


def _swap(path: Path, content: bytes, old: os.stat_result | None, mode: int) -> None:
    if old:
        os.close(os.open(path, os.O_WRONLY))  # a rename alone would also replace a read-only file
    temporary = path.with_name(f"{path.name[:40]}.{os.urandom(6).hex()}.partial")
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, 0o600 if old else mode)) as file:
            if old:
                with suppress(OSError, AttributeError):  # only root may give a file away, and Windows has no owners
                    os.chown(temporary, -1, old.st_gid)
                    os.chown(temporary, old.st_uid, -1)
                with suppress(OSError):  # FAT has no permissions
                    os.chmod(temporary, stat.S_IMODE(old.st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    with suppress(OSError):  # Windows and some network file systems cannot sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
