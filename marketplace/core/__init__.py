"""What every market is built on: seats, views, actions, the episode and its ledger."""
