"""The search for sequences of calls that break a contract. docs/targets.md is its manual."""
