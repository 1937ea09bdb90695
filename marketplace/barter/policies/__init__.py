"""Barter's bundled traders."""
