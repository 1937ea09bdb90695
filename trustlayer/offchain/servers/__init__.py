"""Asks a running A2A or MCP server what it offers, and answers in the keys of a registration file."""
