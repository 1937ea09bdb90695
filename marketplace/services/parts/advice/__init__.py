"""Advisers of whom some are secretly paid to steer, after CONSCIENTIA (Sinha et al., arXiv 2604.09746)."""
