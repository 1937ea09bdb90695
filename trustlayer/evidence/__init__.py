"""From a chain's events to what a trust rule reads. The index and the simulations share all of it."""
