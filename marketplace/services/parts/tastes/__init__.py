"""Buyers that act for users with tastes of their own, after Reusens, Goethals and Martens (arXiv 2606.18005)."""
