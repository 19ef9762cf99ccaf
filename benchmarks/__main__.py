"""Runs one benchmark. Each is a module of this package with a ``main(arguments)``."""

import argparse
import importlib
import os
import pkgutil

import benchmarks


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(benchmarks.__path__) if module.name[0] != "_"]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Every run uses one thread.")
    parser.add_argument("name", choices=names)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="see NAME --help")
    chosen = parser.parse_args()
    # The numerical libraries read these when they are imported.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = "1"
    importlib.import_module(f"benchmarks.{chosen.name}").main(chosen.arguments)


if __name__ == "__main__":
    main()
