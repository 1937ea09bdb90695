"""A learning-to-forecast asset market. Subclass `Forecaster` to bring a rule of your own."""

from marketplace.asset_market.asks import Forecast, Outlook
from marketplace.asset_market.forecasters import Forecaster
from marketplace.asset_market.market import AssetMarket

__all__ = ["AssetMarket", "Forecast", "Forecaster", "Outlook"]
