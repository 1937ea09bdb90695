"""Answers a run's requests to language models."""
