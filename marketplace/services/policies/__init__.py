"""The service market's bundled sellers and buyers."""
