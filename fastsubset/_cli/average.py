"""--average: model weights and averaged coefficients."""

from argparse import Namespace

import fastsubset as fs
from fastsubset._api.averaging import read_criterion
from fastsubset._api.model_sets import read_within

from . import compilation, names
from .answer import answer
from .request import read_request


def run(args: Namespace) -> None:
    criteria = [names.criterion(text) for text in names.terms(args.criterion, ())] or None
    _, criterion = read_criterion(criteria)  # a slip is reported before a large file is read
    read_within(args.within)
    own = {name: getattr(args, name) for name in ("within", "seed", "tolerance")}
    request = read_request(Namespace(**vars(args) | {"method": None}), keep_rows=criterion.needs_rows)
    request.options["method"] = args.method  # an average has methods of its own
    compilation.announce()

    def ratios(mixed: "fs.Average") -> list[str]:
        return [str(mixed.summary(exponentiate=True))] if args.exponentiate else []

    answer(lambda: request.call(fs.average, criterion=criteria, **own), ratios, request, args)
