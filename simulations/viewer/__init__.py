"""A read-only web app over a folder of runs, audits, studies and certifications."""
