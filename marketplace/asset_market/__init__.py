"""Forecasts set an asset's price: do forecasters blow a bubble? See docs/markets/asset-market.md."""

from marketplace.asset_market.asks import Forecast, ForecasterView, PastRound
from marketplace.asset_market.market import AssetMarket
from marketplace.asset_market.policies import Forecaster

__all__ = ["AssetMarket", "Forecast", "Forecaster", "ForecasterView", "PastRound"]
