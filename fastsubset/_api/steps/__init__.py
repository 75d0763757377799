"""The steps that the public functions share: prepare the data, search, and vet what was found."""

from .capping import refuse_saturation, setting_for
from .preparing import design_of, prepare_search
from .searching import interrupt_with, origin_of, select_by
from .vetting import check_result, warn_of_redundancy, warn_of_separation

__all__ = [
    "check_result",
    "design_of",
    "interrupt_with",
    "origin_of",
    "prepare_search",
    "refuse_saturation",
    "select_by",
    "setting_for",
    "warn_of_redundancy",
    "warn_of_separation",
]
