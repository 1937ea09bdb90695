"""TruthMarketTwin's good (Lei et al., arXiv 2605.10059): batches made from a budget, and bought from one."""

from marketplace.services.parts.batches.good import Batches, BatchSettings

__all__ = ["BatchSettings", "Batches"]
