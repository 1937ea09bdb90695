"""What a URI leads to: registration files, feedback files, and the safe fetching and uploading of both."""
