from benchmarks.power.flaws import Flaw

FLAWS: list[Flaw] = []
