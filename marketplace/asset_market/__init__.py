"""Forecasts set an asset's price: do forecasters blow a bubble? See docs/markets/asset-market.md."""

from marketplace.asset_market.market import AssetMarket
from marketplace.asset_market.policies import Forecaster
from marketplace.asset_market.views import Forecast, ForecasterView, PastRound

__all__ = ["AssetMarket", "Forecast", "Forecaster", "ForecasterView", "PastRound"]
