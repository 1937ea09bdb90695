"""What `equilibrium` and `sensitivity` share: each plays many variants of a scenario, and keeps only their outcomes."""
