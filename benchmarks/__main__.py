import sys

from benchmarks import (
    copies,
    decisions,
    engines,
    envs,
    index,
    node,
    parallel,
    phase,
    rules,
    scale,
    simulation,
    sybils,
    viewer,
)
from simulations.cli.terminal import show
from trustlayer.errors import suggest

_MODULES = (engines, simulation, copies, envs, scale, parallel, phase, node, index, rules, sybils, viewer, decisions)
BENCHMARKS = {module.__name__.rpartition(".")[2]: module.measure for module in _MODULES}

if __name__ == "__main__":
    if unknown := [name for name in sys.argv[1:] if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark {unknown[0]!r}. {suggest(unknown[0], BENCHMARKS)}")
    missed = []
    for name in sys.argv[1:] or [name for name in BENCHMARKS if name != "decisions"]:  # which downloads a model
        show(f"\n== {name}")
        if not BENCHMARKS[name]():
            missed.append(name)
    sys.exit(f"Not met: {', '.join(missed)}" if missed else 0)
