"""TruthMarketTwin's good (Lei et al., arXiv 2605.10059): batches made from a budget, and bought from one."""
