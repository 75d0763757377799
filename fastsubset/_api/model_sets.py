"""What users write as `within`, read as a set of models."""

import math
import re
from numbers import Real

from fastsubset._core.errors import UsageError
from fastsubset._search.averaging import ModelSet

_ODDS = 20.0  # Madigan and Raftery (1994)
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_FORMS = (
    "within must be a largest delta such as 2, a cumulative weight such as '95%', 'occam' or 'strict' (with other odds "
    "as in 'occam:100'), or 'all'"
)


def read_within(given: object) -> ModelSet:
    text = "all" if given is None else "".join(given.lower().split()) if isinstance(given, str) else ""
    if isinstance(given, Real) and not isinstance(given, bool):
        text = "all" if given == math.inf else repr(float(given))
    if text in ("all", "100%"):
        return ModelSet()
    if re.fullmatch(_NUMBER, text) and 0 < float(text) < 1:
        raise UsageError(
            f"within={text} could be a weight or a delta. Write '{100 * float(text):g}%' or 'delta:{text}'."
        )
    if match := re.fullmatch(rf"(?:delta(?::|<?=))?({_NUMBER})", text):
        return ModelSet(f"the models with delta up to {float(match[1]):g}", float(match[1]))
    if (match := re.fullmatch(rf"({_NUMBER})%", text)) and 0 < float(match[1]) < 100:
        return ModelSet(f"the best models that hold {float(match[1]):g}% of the weight", level=float(match[1]) / 100)
    if (match := re.fullmatch(rf"(occam|strict)(?::({_NUMBER}))?", text)) and 1 <= float(match[2] or _ODDS) < math.inf:
        odds, strict = float(match[2] or _ODDS), match[1] == "strict"
        label = f"Occam's {'strict ' * strict}window of odds {odds:g}"
        return ModelSet(label, 2 * math.log(odds), strict=strict)
    raise UsageError(f"{_FORMS}; not {given!r}.")
