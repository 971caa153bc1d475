"""`python -m benchmarks.soak pool 100 --seed 7`: play one night, and leave the docs alone."""

import argparse

from benchmarks.measuring import table
from benchmarks.soak import NIGHTS, soak

parser = argparse.ArgumentParser(prog="python -m benchmarks.soak")
parser.add_argument("night", choices=NIGHTS)
parser.add_argument("kills", type=int)
parser.add_argument("--seed", type=int, default=1)
args = parser.parse_args()
print(table(list(soak({args.night: args.kills}, args.seed))))
