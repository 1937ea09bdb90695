"""Learning methods that know nothing of any market."""
