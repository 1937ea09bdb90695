"""Real services: buyers order tasks, and sellers answer them with a model, a cheaper model, or a guess."""
