"""`agent list`'s filters, published tasks, and ids written as CHAIN:ID on the command line."""

from pathlib import Path

from tests.simulations.test_sdk_commands import cli  # noqa: F401
from tests.support import TESTS, Shop, rpc


def test_an_agent0_file_is_found_by_its_words_tool_skill_and_flags(cli):  # noqa: F811
    cli("agent register --account 0", TESTS / "cases/agent0-style.json")
    cli("agent register --account 0", '{"name": "Other"}')
    searches = ["parse_invoice", "bookkeeping invoices", "--mcp-tool parse_invoice", "--a2a-skill bookkeeping"]
    for search in (*searches, "--x402", "--inactive"):
        (found,) = cli(f"agent list {search}")
        assert (found["agent_id"], found["mcp_tools"], found["active"]) == (0, ["parse_invoice"], False)
    assert [one["name"] for search in ("--no-x402", "--active") for one in cli(f"agent list {search}")] == ["Other"] * 2
    assert cli.text("agent list bookkeeping --active") == "No agent was found.\n"


def test_a_search_says_how_many_files_it_could_not_fetch(cli, remote, website):  # noqa: F811
    remote.identity.register(f"{website({}).url}/gone", sender=remote.accounts[0])
    assert cli("agent list --active --fetch --allow-private") == []
    assert "1 of the files could not be read" in cli.err


def test_a_published_task_is_shown_with_its_order_until_that_lapses(cli, remote, node):  # noqa: F811
    Shop(remote)
    listing = cli("warrant sell 0 --claim 9 --price 1 --account 0")["listing_id"]
    Path("task.txt").write_text("Bonjour")
    order = cli(f"warrant buy {listing} --task task.txt --publish --account 5")["order_id"]
    assert cli(f"warrant show {order}")["task"] == "Bonjour"
    rpc(node.url, "evm_increaseTime", 7200)
    assert (cli(f"warrant show {order}")["task"], remote.warrants.task(order)) == (None, b"Bonjour")


def test_arguments_and_options_take_an_id_of_this_chain_and_refuse_anothers(cli, remote):  # noqa: F811
    Shop(remote)
    assert cli("agent show 31337:1") == cli(f"agent show {remote.identity.registry_id}:1") == cli("agent show 1")
    listing = cli("warrant sell 31337:0 --claim 9 --price 1 --warrant 1 --validator 31337:1 --account 0")["listing_id"]
    assert remote.warrants.listing(listing).validator == 1
    assert cli("warrant offers --agent 31337:1") == []
    height = remote.chain.height()
    for line in ("agent score 8453:0", "feedback give 8453:0 90 --account 1", "warrant orders --agent 8453:0"):
        assert "8453:0 is an agent on chain 8453, and this is chain 31337" in cli.error(line)
    assert "'base:0' is not an agent's id" in cli.error("agent show base:0")
    assert remote.chain.height() == height
