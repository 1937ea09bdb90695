"""`agent list`: search of the agents."""

from typing import Annotated

import typer

from simulations.cli.files import about
from simulations.cli.options import Fetching, Indexing, Reader, command
from simulations.cli.terminal import one_line, progress_bar, show, show_json, show_table, tell

app = typer.Typer()


@command(app, "agent list invoice --mcp-tool parse_invoice --x402 --fetch", name="list")
def list_(
    reader: Reader,
    indexing: Indexing,
    fetching: Fetching,
    words: Annotated[
        list[str] | None, typer.Argument(help="Each must be in the name, description, tools, skills or tags.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="A part of the name.")] = None,
    service: Annotated[str | None, typer.Option(help="A service's name, or a part of its endpoint.")] = None,
    tag: Annotated[str | None, typer.Option(help="A whole tag of its feedback, or a tag or skill in its file.")] = None,
    owner: Annotated[str | None, typer.Option(metavar="ADDRESS", help="The present owner.")] = None,
    mcp_tool: Annotated[str | None, typer.Option(metavar="NAME", help="An MCP tool that its file lists.")] = None,
    a2a_skill: Annotated[str | None, typer.Option(metavar="NAME", help="An A2A skill that its file lists.")] = None,
    x402: Annotated[bool | None, typer.Option("--x402/--no-x402", help="Whether it claims to take x402.")] = None,
    active: Annotated[bool | None, typer.Option("--active/--inactive", help="By its file; active if unsaid.")] = None,
    fetch: Annotated[bool, typer.Option("--fetch", help="First fetch the files that are not inline.")] = False,
) -> None:
    """List or search the agents, through the local index."""
    index = indexing.open(reader.layer)
    if fetch:
        with progress_bar("fetching files", unless_quick=True) as progress:
            index.fetch_files(fetching.fetcher, progress)
    found = index.agents(
        " ".join(words) if words else None,
        name=name,
        service=service,
        tag=tag,
        owner=owner,
        mcp_tool=mcp_tool,
        a2a_skill=a2a_skill,
        x402=x402,
        active=active,
    )
    if reader.as_json:
        show_json(
            [
                {"agent_id": one.agent_id, "owner": one.owner} | about(one.registration) | one.profile.summary()
                for one in found
            ]
        )
    elif found:
        rows = [
            (agent, file.name, ", ".join(one.name for one in file.services), holder, len(file.problems) or "")
            for agent, holder, _, file in found
        ]
        show_table(["id", "name", "services", "owner", "problems"], [[one_line(str(x), 42) for x in r] for r in rows])
    else:
        show("No agent was found.")
    if not fetch and (unfetched := index.unfetched()):
        tell(f"{unfetched:,} of the files are not inline, and have not been read. Pass --fetch to read them.")
    if unreadable := index.unreadable():
        tell(f"{unreadable:,} of the files could not be read, and were not searched. `agent show ID` says why.")
