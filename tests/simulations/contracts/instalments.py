"""The test escrow `Instalments` as a target. The same two rights release each part of the pay."""

from simulations.audit import DOLLAR, Target


class Thirds(Target):
    contract = "../../contracts/artifacts/Instalments.json"
    parties = ("client", "worker")
    token_calls_back = False
    part, parts, kept = 1_234_567 * DOLLAR, 3, 0

    def deploy(self):
        self.escrow = self.create(self.contract, self.token, "worker", self.part, self.parts, self.kept)
        self.left, self.is_submitted = 0, False

    def offers(self):
        yield self.escrow.open().by("client")

    def rights(self):
        if self.left:
            yield self.escrow.claim().by("worker") if self.is_submitted else self.escrow.submit()

    def on_open(self):
        self.left = self.parts
        self.lock(self.call.sender, self.part * self.parts)

    def on_submit(self):
        self.is_submitted = True

    def on_claim(self):
        self.left, self.is_submitted = self.left - 1, False
        self.release("worker", self.part)


class Thousandths(Thirds):
    """It takes more calls to end than the audit plays."""

    part, parts = DOLLAR, 1_000


class KeepsTheLast(Thirds):
    kept = 1
