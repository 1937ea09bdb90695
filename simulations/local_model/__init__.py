"""An open model on this machine: its weights, the llama.cpp server, and the life of that server."""

DEFAULT_MODEL = "HuggingFaceTB/SmolLM3-3B"
