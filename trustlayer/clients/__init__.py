"""One typed client for each contract."""
