"""Experiments: a scenario goes in; a run folder with tables, statistics and a report comes out."""
