"""Run one study, and print its tables as Markdown."""

import argparse

from . import coverage, growth, prostate, simulations


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.studies", description=__doc__)
    parser.add_argument("study", choices=["prostate", *simulations.DESIGNS, "growth", "coverage"])
    parser.add_argument("--replicates", type=int, default=1000, help="data sets for each row or column (1000)")
    parser.add_argument("--eic", action="store_true", help="add EIC to a simulation: 100 more searches a replicate")
    parser.add_argument("--intervals", type=int, default=2000, help="for each cell of the coverage study (2000)")
    parser.add_argument("--setups", nargs="+", choices=coverage.SETUPS, default=coverage.SETUPS, help="of that study")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args(arguments)
    if options.replicates < 2 or options.seed < 0 or (options.threads is not None and options.threads < 1):
        parser.error("--replicates must be at least 2, --seed at least 0 and --threads at least 1")
    if options.intervals < 10:
        parser.error("--intervals must be at least 10")
    if options.study == "coverage":
        print(coverage.report(options.setups, options.intervals, options.seed, options.threads))
    elif options.study == "prostate":
        print(prostate.report(options.seed, options.threads))
    elif options.study == "growth":
        print(growth.report(options.replicates, options.seed, options.threads))
    else:
        design = simulations.DESIGNS[options.study]
        print(simulations.report(design, options.replicates, options.eic, options.seed, options.threads))


if __name__ == "__main__":
    main()
