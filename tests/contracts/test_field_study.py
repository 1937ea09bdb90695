"""Xiong et al. (arXiv 2606.26028) found that one rating takes the typical agent's mean past 90. So it does here."""

HONEST, MEAN, TARGET = 9, 50, 91


def test_one_rating_moves_the_registrys_own_mean_past_ninety(layer):
    owner, stranger, *raters = (*layer.accounts[:2], *(layer.chain.new_account() for _ in range(HONEST)))
    agent = layer.identity.register(sender=owner)
    for rater in raters:
        layer.reputation.give(agent, MEAN, sender=rater)

    value = (HONEST + 1) * TARGET - HONEST * MEAN
    receipt = layer.reputation.send("giveFeedback", agent, value, 0, "starred", "", "", "", bytes(32), sender=stranger)
    assert layer.reputation.read("getSummary", agent, [*raters, stranger], "", "") == [HONEST + 1, TARGET, 0]
    assert 0.0027 < receipt.gas * 0.03 / 1e6 < 0.0042  # between the study's medians on Base and on BSC
    assert layer.score(agent, "beta") < 0.6
