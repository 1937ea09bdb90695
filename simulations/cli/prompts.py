"""`framings` and `prompts`: how a game is put to a model."""

import re
from typing import Annotated

import typer

from simulations.cli.experiments import Changes
from simulations.cli.options import AsJson
from simulations.cli.terminal import show, show_file, show_json, show_table

app = typer.Typer()


@app.command(epilog="Example: trustlayer framings plans > mine.jinja")
def framings(
    name: Annotated[str | None, typer.Argument(help="The framing to print.")] = None,
    market: Annotated[str, typer.Option(help="The kind of market.")] = "services",
    as_json: AsJson = False,
) -> None:
    """List the templates that word a market for a model, or print one to copy."""
    from marketplace import MARKETS, Market
    from marketplace.llm.framing import bundled, locate, read_source
    from trustlayer.plugins import find_class

    folder = find_class(market, Market, MARKETS, "market").framings
    if name is not None:
        source = read_source(locate(name, folder))
        show_json({"name": name, "template": source}) if as_json else show_file(source)
        return
    comments = {key: re.split(r"\{#|#\}", read_source(file))[1] for key, file in bundled(folder).items()}
    found = [(key, " ".join(comment.split())) for key, comment in comments.items()]
    if as_json:
        show_json([{"name": key, "description": words} for key, words in found])
    else:
        show_table(["name", "words it as"], found)


@app.command(epilog="Example: trustlayer prompts llm-market --set agents.sellers.framing=mine.jinja")
def prompts(
    scenario: Annotated[str, typer.Argument(help="A bundled name or a TOML file.")],
    arm: Annotated[str | None, typer.Option(help="The arm to play.", show_default="the first")] = None,
    changes: Changes = None,
    as_json: AsJson = False,
) -> None:
    """Print one prompt of each kind that a scenario sends. A stand-in plays two rounds, so no model is asked."""
    from simulations.config.scenario import load_scenario
    from simulations.models.dry_run import sample_questions

    asked = sample_questions(load_scenario(scenario, changes or []).arm(arm))
    if as_json:
        show_json([{key: getattr(one, key) for key in ("seat", "round", "messages", "schema")} for one in asked])
        return
    for question in asked:
        for message in question.messages:
            show(f"--- {question.seat}, round {question.round}, {message['role']}\n{message['content']}\n")
