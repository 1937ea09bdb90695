"""Reads content from IPFS through HTTP gateways, and trusts none of them."""

from trustlayer.ipfs.location import Location, locate

__all__ = ["Location", "locate"]
