"""Compiled contracts, and the encoding of their calls, events and errors."""
