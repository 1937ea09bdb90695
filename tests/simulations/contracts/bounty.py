"""The test escrow `Bounty` as a target, once for each flaw that it can be given."""

from simulations.audit import Target


class Sound(Target):
    contract = "../../contracts/artifacts/Bounty.json"
    parties = ("poster", "hunter", "stranger")
    in_ether = True
    flaw = 0

    def deploy(self):
        self.bounty = self.create(self.contract, self.flaw)
        self.deals = {}

    def offers(self):
        yield self.bounty.post(("hunter", (3_600, b"mark"), ["a", "b"])).by("poster", 10**18)

    def rights(self):
        for number, (poster, _, deadline, prize) in self.deals.items():
            if prize:
                yield self.bounty.award(number).by(poster)
            if prize and self.now > deadline:
                yield self.bounty.split(number)

    def withdrawals(self):
        yield self.bounty.withdraw()

    def on_post(self, terms):
        hunter, (length, _), _ = terms
        self.deals[self.call.result] = [self.call.sender, hunter, self.now + length % (365 * 86_400), self.call.value]
        self.lock(self.call.sender, self.call.value)

    def on_award(self, number):
        poster, hunter, _, prize = deal = self.deals[number]
        self.only(poster, "the poster")
        self.release(hunter, prize)
        deal[3] = 0

    def on_split(self, number):
        poster, hunter, deadline, prize = deal = self.deals[number]
        self.require(self.now > deadline, "the deadline must have passed")
        self.release(hunter, prize // 2)
        self.release(poster, prize - prize // 2)
        deal[3] = 0


class Reentrant(Sound):
    flaw = 1


class Blockable(Sound):
    flaw = 2


class Backdoor(Sound):
    flaw = 3


class KeepsDust(Sound):
    flaw = 4


class NoTimeout(Sound):
    """The contract does as it is told, but the rules leave the money to the poster's good will."""

    def rights(self):
        return (right for right in super().rights() if right.function == "award")
