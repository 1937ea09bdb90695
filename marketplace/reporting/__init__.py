"""What a market shows of an episode: metrics, charts and stories."""
