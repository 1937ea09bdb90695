"""Paid evidence, after Ventirozos and Shardlow (arXiv 2606.24783): staked reviewers sell reports on listings."""
