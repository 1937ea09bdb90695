from trustlayer.evidence.funding import Funding


def test_a_trail_of_first_funders_ends_at_its_root_or_before_infrastructure():
    funding = Funding(infrastructure={"bridge"})
    for funder, wallet in [("bridge", "a"), ("a", "b"), ("b", "c"), ("z", "c"), ("x", "y"), ("y", "x"), ("y", "w")]:
        funding.note(funder, wallet)
    assert [funding.root(wallet) for wallet in "abczxyw"] == list("aaazxxx")  # the circle closes at x
