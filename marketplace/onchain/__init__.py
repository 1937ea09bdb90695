"""Identities, ratings and scores on the chain, for any market."""
