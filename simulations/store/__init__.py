"""The folders that runs, audits and certifications are kept in."""
