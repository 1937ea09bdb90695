"""Reads a table of ratings as people save it. What is inferred is logged, and what is ambiguous is refused."""

from trustlayer.ratings_file.reader import RatingsFile, read_funders, read_ratings
from trustlayer.rules.tags import Scale

__all__ = ["RatingsFile", "Scale", "read_funders", "read_ratings"]
