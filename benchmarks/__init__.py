"""`make bench`. Each benchmark measures a plain alternative in the same run, and says if it met its target."""
