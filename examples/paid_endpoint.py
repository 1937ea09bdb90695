"""An agent sells an HTTP endpoint through x402. A client finds it, pays, and rates it with a proof of payment.

pip install '.[x402]'
trustlayer node &
python examples/paid_endpoint.py http://127.0.0.1:8545
"""

import sys
from threading import Thread

from flask import Flask, request
from werkzeug.serving import make_server
from x402 import AssetAmount, x402ClientSync, x402FacilitatorSync, x402ResourceServerSync
from x402.http import PaymentOption, RouteConfig, decode_payment_response_header
from x402.http.clients import x402_requests
from x402.http.middleware.flask import payment_middleware
from x402.mechanisms.evm import EthAccountSigner, FacilitatorWeb3Signer
from x402.mechanisms.evm.exact import (
    register_exact_evm_client,
    register_exact_evm_facilitator,
    register_exact_evm_server,
)

from trustlayer import Payment, Registration, Service, TrustLayer
from trustlayer.chain import Chain, mnemonic_account

SELLER, CLIENT, FACILITATOR = map(mnemonic_account, range(3))
CHAIN_ID = 31337
NETWORK = f"eip155:{CHAIN_ID}"
PRICE = 2


def word_counter(layer: TrustLayer[Chain], rpc: str) -> Flask:
    """The agent's service, behind a paywall."""
    app = Flask(__name__)

    @app.post("/count")
    def count() -> dict[str, int]:
        return {"words": len(request.get_data().split())}

    # The facilitator checks each payment, sends it to the node, and pays its gas.
    facilitator = x402FacilitatorSync()
    register_exact_evm_facilitator(facilitator, FacilitatorWeb3Signer(FACILITATOR.key.hex(), rpc), NETWORK)
    paywall = register_exact_evm_server(x402ResourceServerSync(facilitator), NETWORK)

    dollar = layer.dollar
    domain = {"name": dollar.read("name"), "version": dollar.read("version")}
    price = AssetAmount(amount=str(dollar.units(PRICE)), asset=dollar.address, extra=domain)
    terms = PaymentOption(scheme="exact", pay_to=SELLER.address, price=price, network=NETWORK)
    payment_middleware(app, {"POST /count": RouteConfig(accepts=terms)}, paywall)
    return app


def buy_and_rate(layer: TrustLayer[Chain]) -> None:
    """The client knows nothing of the agent but what the registry says."""
    agent = layer.index.agents(name="Word counter")[0]
    endpoint = agent.registration.services[0].endpoint
    print(f"Found agent {agent.agent_id} at {endpoint}")
    print(f"Paid score before: {layer.score(agent.agent_id, 'paid'):.3f}")

    wallet = register_exact_evm_client(x402ClientSync(), EthAccountSigner(CLIENT), NETWORK)
    token, most = layer.dollar.address, str(layer.dollar.units(PRICE))
    wallet.set_spend_controls(
        {"allowed_assets": [{"network": NETWORK, "asset": token, "max_amount_per_payment": most}]}
    )
    with x402_requests(wallet) as session:  # answers a 402 with a signed payment, and asks again
        reply = session.post(endpoint, data="trust but verify", timeout=60)
    reply.raise_for_status()
    transaction = decode_payment_response_header(reply.headers["PAYMENT-RESPONSE"]).transaction
    print(f"Got {reply.json()} for {PRICE} dollars, paid in {transaction}")

    payee = layer.identity.wallet(agent.agent_id) or agent.owner
    proof = Payment(CLIENT.address, payee, CHAIN_ID, bytes.fromhex(transaction.removeprefix("0x")))
    layer.reputation.give(agent.agent_id, 100, endpoint=endpoint, payment=proof, sender=CLIENT.address)
    print(f"Paid score after: {layer.score(agent.agent_id, 'paid'):.3f}")


def main(rpc: str) -> None:
    layer = TrustLayer.connect(rpc, chain_id=CHAIN_ID)
    # Unthreaded, Werkzeug ends a reply only by hanging up, and a 402 that leaves the request unread can stall.
    server = make_server("127.0.0.1", 0, word_counter(layer, rpc), threaded=True)
    Thread(target=server.serve_forever, daemon=True).start()

    service = Service(name="web", endpoint=f"http://127.0.0.1:{server.port}/count")
    file = Registration(name="Word counter", description="Counts words.", services=[service], x402_support=True)
    layer.identity.ensure_registered(file, sender=SELLER.address)

    buy_and_rate(layer)
    server.shutdown()


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
