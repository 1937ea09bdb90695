"""The one reader of tables, for ratings, funders and tasks. Every cell comes out as text, beside its line."""
