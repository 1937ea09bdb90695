"""Reads content from IPFS through HTTP gateways, and trusts none of them."""
