import argparse
import sys

from benchmarks.power import escrows, rules
from simulations.audit import Effort

SETS = {"escrows": escrows.measure, "rules": rules.measure}
HALVES = ("held-out", "seen")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measures how many planted flaws the audit finds.")
    parser.add_argument("only", nargs="*", help=f"any of {', '.join([*SETS, *HALVES])}; by default all")
    parser.add_argument("--quick", action="store_true", help="measure the quick audit")
    given = parser.parse_args()
    if unknown := set(given.only) - {*SETS, *HALVES}:
        parser.error(f"there is no set or half {unknown.pop()!r}")
    halves = [half for half in HALVES if half in given.only] or HALVES
    names = [name for name in SETS if name in given.only] or SETS
    missed = [name for name in names if not SETS[name](halves, Effort(quick=given.quick))]
    sys.exit(f"Not met: {', '.join(missed)}" if missed else 0)
