"""What a URI leads to: registration files, feedback files, and the safe fetching of both."""
