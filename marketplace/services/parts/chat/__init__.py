"""TruthMarketTwin's chat: a channel for each role, its placebo, three pressures, and labels on what sellers post."""
