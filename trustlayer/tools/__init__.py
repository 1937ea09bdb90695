"""The client's calls as tools for a language model, within a spending limit."""

from trustlayer.tools.toolbox import Toolbox

__all__ = ["Toolbox"]
