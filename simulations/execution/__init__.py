"""Plays a scenario's episodes, on this machine or on a cluster."""
