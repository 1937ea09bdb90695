"""The checks that every market must pass, on one episode. Each raises `ConformanceError`, which says what is wrong."""
