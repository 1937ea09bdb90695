"""Reads a table of ratings as people save it. What is inferred is logged, and what is ambiguous is refused."""

from trustlayer.ratings_file.cells import plain_id
from trustlayer.ratings_file.reader import RatingsFile, before_mark, read_funders, read_ratings
from trustlayer.ratings_file.scale import Scale
from trustlayer.ratings_file.times import spelt_time

__all__ = ["RatingsFile", "Scale", "before_mark", "plain_id", "read_funders", "read_ratings", "spelt_time"]
