"""Attacks on the service market, by one owner with a shop, a buyer, a validator and as many wallets as it likes."""
