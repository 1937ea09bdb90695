"""The engine that reaches a node over JSON-RPC."""
