"""Reads users' files and opens their databases. It knows nothing of trust."""
