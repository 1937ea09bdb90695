"""What a user who writes a policy finds in `marketplace.services`."""

import re
from typing import get_args

import polars as pl
from pydantic import BaseModel

from marketplace import View, services
from simulations.config.scenario import load_scenario
from tests.support import TESTS

PAGE = (TESTS.parent / "docs/markets/service-market.md").read_text()


def views(base=View):
    """Those that a seat of the market is shown, but for a coalition's."""
    for view in base.__subclasses__():
        yield from views(view)
        if re.match(r"marketplace\.services\.(asks|parts)", view.__module__) and hasattr(view, "question"):
            yield view


def models_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
        inner = [field.annotation for field in annotation.model_fields.values()]
    else:
        inner = get_args(annotation)
    for one in inner:
        yield from models_in(one)


def test_every_view_and_action_is_public_and_documented_and_so_is_what_they_hold():
    asked = {kind for view in views() for kind in (view, view.action)}
    held = {model.__name__ for kind in asked for model in models_in(kind)}
    assert {"AdviceView", "AnswerKey", "ValidatorRecord"} <= held <= set(services.__all__)
    assert [kind for kind in asked if f"`{kind.__name__}`" not in PAGE] == []


def test_the_pages_buyer_hears_advice_and_acts_on_it(tmp_path):
    (tmp_path / "majority.py").write_text(*re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    changes = [f"agents.buyers.policy={tmp_path}/majority.py:Majority", "market.rounds=5"]
    tables = load_scenario("advisers", changes).arm("learning").play(0)
    seconded = pl.len().over("round", "buyer", "listing") > 1
    assert tables["advice"].select((pl.col("believed") == seconded).all()).item()
    assert tables["advice"]["bought"].any() and tables["refusals"].is_empty()
