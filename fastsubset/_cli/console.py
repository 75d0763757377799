"""Results go to standard output, and everything else to standard error."""

import re
import sys

_WORD, _MESSAGE = 300, 6000  # characters. A message may quote a name or a cell, which can be as long as its file.


def tell(message: str) -> None:
    """One line for the person who ran the command."""
    line = re.sub(r"\S+", lambda word: _shortened(word[0], _WORD), " ".join(message.splitlines()))
    print("fastsubset:", _shortened(line, _MESSAGE), file=sys.stderr, flush=True)


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 2 :]}"


def write(*blocks: object) -> None:
    """Parts of a result, with an empty line between them."""
    print("\n\n".join(str(block).rstrip("\n") for block in blocks), flush=True)
