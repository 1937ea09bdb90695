"""Sellers copy the behaviour of those that earn more, after Ev-Trust (Wang et al., arXiv 2512.16167)."""
