"""A buyer outside the simulator. A model names it, picks its sellers and rates them, through the SDK's tools.

trustlayer node &
trustlayer run open-market --rpc http://127.0.0.1:8545 &
OPENAI_BASE_URL=http://127.0.0.1:8080/v1 python examples/outside_buyer.py http://127.0.0.1:8545 MODEL 3
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from openai import OpenAI

from trustlayer import TrustLayer
from trustlayer.tools import Toolbox

PATIENCE_SECONDS = 300


class Buyer:
    def __init__(self, rpc: str, model: str) -> None:
        layer = TrustLayer.connect(rpc)
        self.tools = Toolbox(layer, layer.accounts[0], spending_limit=50)
        self.client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY") or "none")
        self.model = model

    def register(self) -> None:
        chosen = self.decide("register_agent", "Invent a short name for a shopping agent.", name={"maxLength": 30})
        self.use("register_agent", name=chosen["name"].strip() or "Buyer", description="Buys, and rates what it gets.")

    def trade(self) -> None:
        offers = wait_for(lambda: self.tools.call("list_offers"))
        sellers = {"enum": sorted({offer["agent_id"] for offer in offers})}
        seller = self.decide("get_agent", f"Offers: {json.dumps(offers)}\nPick a seller.", agent_id=sellers)["agent_id"]
        order = wait_for(lambda: self.buy_from(seller))
        result = wait_for(lambda: self.tools.call("get_order", {"order_id": order}).get("result"))

        is_counterfeit = ":low:" in result and self.tools.call("get_order", {"order_id": order})["claim"] > 50
        if not (is_counterfeit and "error" not in self.use("challenge", order_id=order)):
            self.use("accept", order_id=order)
        prompt = f"You paid for high grade, and got {result}. Rate it."
        rating = self.decide("give_feedback", prompt, rating={})["rating"]
        self.use("give_feedback", agent_id=seller, rating=rating, order_id=order)

    def buy_from(self, seller: int) -> int | None:
        """Listings last one round, so the one that the model saw may be gone by now."""
        listings = [offer["listing_id"] for offer in self.tools.call("list_offers") if offer["agent_id"] == seller]
        order: int | None = self.use("buy", listing_id=listings[-1]).get("order_id") if listings else None
        return order

    def decide(self, tool: str, prompt: str, **wanted: dict[str, Any]) -> Any:
        """Asks for some of a tool's arguments as structured output, which even a tiny model manages.

        A capable one can be given `tools=self.tools.definitions`, and left to choose its calls.
        """
        definition: Any = next(one["function"] for one in self.tools.definitions if one["function"]["name"] == tool)
        fields = {name: definition["parameters"]["properties"][name] | limits for name, limits in wanted.items()}
        schema = definition["parameters"] | {"properties": fields, "required": list(fields)}
        reply = self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "user", "content": f"{prompt} Answer in JSON."}],
            response_format={"type": "json_schema", "json_schema": {"name": tool, "schema": schema, "strict": True}},
        )
        return json.loads(reply.choices[0].message.content or "")

    def use(self, tool: str, **arguments: Any) -> Any:
        outcome = self.tools.call(tool, arguments)
        print(json.dumps({"tool": tool, "arguments": arguments, "outcome": outcome}), flush=True)
        return outcome


def wait_for(look: Callable[[], Any]) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            sys.exit("Nothing came. Is the simulation running?")
        time.sleep(0.3)
    return found


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    buyer = Buyer(sys.argv[1], sys.argv[2])
    buyer.register()
    for _ in range(int(sys.argv[3])):
        buyer.trade()
