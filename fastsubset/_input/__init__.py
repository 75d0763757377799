"""Arrays, frames, formulas and moments in; one numeric problem and the means to encode new rows out."""

from .assembly import Design
from .design.encoder import Encoder
from .preparation import prepare
from .reduce.moments import Moments

__all__ = ["Design", "Encoder", "Moments", "prepare"]
