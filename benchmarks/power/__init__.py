"""The audit's power: how many planted flaws it finds. docs/power.md has the method and the results."""
