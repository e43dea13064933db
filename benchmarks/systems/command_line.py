"""The command line of a generator: NAME SIZE FOLDER [--seed N]."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from systems.system import Random, System

Catalogue = dict[str, Callable[[int, Random], System]]


def main(catalogue: Catalogue, description: str, meaning_of_size: str) -> None:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("name", choices=catalogue)
    parser.add_argument("size", type=int, help=meaning_of_size)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    system = catalogue[arguments.name](arguments.size, np.random.default_rng(arguments.seed))
    system.save(arguments.folder)
    print(f"{arguments.name}: {system.matrix.shape[0]} rows, {system.matrix.nnz} entries")
