"""Forecasts set an asset's price: do forecasters blow a bubble? See docs/markets/asset-market.md."""

from marketplace.asset_market.market import AssetMarket
from marketplace.asset_market.policies import (
    Adaptive,
    AdaptiveSettings,
    Forecaster,
    Fundamentalist,
    NoiseSettings,
    Switching,
    SwitchingSettings,
    Trend,
    TrendSettings,
)
from marketplace.asset_market.views import Forecast, ForecasterView, PastRound

__all__ = [
    "Adaptive",
    "AdaptiveSettings",
    "AssetMarket",
    "Forecast",
    "Forecaster",
    "ForecasterView",
    "Fundamentalist",
    "NoiseSettings",
    "PastRound",
    "Switching",
    "SwitchingSettings",
    "Trend",
    "TrendSettings",
]
