"""Reads a scenario and checks it."""
