"""Arrays, frames, formulas and moments in; one numeric problem and the means to encode new rows out."""

from .design.encoder import Encoder
from .preparation import Design, prepare
from .reduce.moments import Moments

__all__ = ["Design", "Encoder", "Moments", "prepare"]
