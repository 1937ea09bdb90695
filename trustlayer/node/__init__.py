"""A local chain with the registries and the warrant market on it, served over HTTP JSON-RPC."""

from trustlayer.node.server import Node

__all__ = ["Node"]
