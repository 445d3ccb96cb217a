import argparse
import random
import time

from tests.faults import __doc__
from tests.faults.ordeal import STORES, survive

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("stores", nargs="*", default=STORES)
    parser.add_argument("--faults", type=int, default=200, help="for each store")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"Seed {arguments.seed}", flush=True)
    for store in arguments.stores:
        began = time.monotonic()
        counts = survive(store, arguments.faults, seed=arguments.seed, may_mount=True)
        print(f"{store} passed in {time.monotonic() - began:.0f} s:", dict(counts), flush=True)
