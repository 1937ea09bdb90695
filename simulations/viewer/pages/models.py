"""What models were asked and answered, beside what then happened."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from simulations.report.formatting import listed
from simulations.store.run_folder import QUIZ
from simulations.viewer import decisions as recorded
from simulations.viewer import transactions
from simulations.viewer.address import Address, NotFound
from simulations.viewer.blocks import Block, Column, Field, Form, Link, Links, Page, Quote, Quotes, Row, Table, Text
from simulations.viewer.episode import Episode, arm_name, folder_link, of_run
from simulations.viewer.pages.episodes import rows_as_tables
from simulations.viewer.root import Root, ViewedRun

_OF_THE_ANSWER = {"needed a repair": pl.col("repairs") > 0, "gave no valid answer": pl.col("failed")}
_SEARCHED = {"": "answers", "prompt": "prompts"}
_SPEAKERS = {"system": "System prompt", "user": "Prompt"}
_USE = {"prompt_tokens": "tokens sent", "completion_tokens": "received", "seconds": "seconds"}


def decisions(root: Root, at: Address) -> Page:
    run = root.open_run(at["in"])
    everywhere = list(_recordings(run))
    wanted = [one for one in everywhere if at["arm"] in ("", one[0]) and at["seed"] in ("", one[1])]
    found = [_with_conduct(run, at, arm, seed) for arm, seed in wanted if seed != QUIZ or at["seed"] == QUIZ]
    if not everywhere:
        raise NotFound(f"{at['in']} has asked no model.")
    arms = {arm: arm_name(run.manifest.scenario, arm) for arm, _ in everywhere}
    kinds = list(dict.fromkeys(words for _, own in found for words in own))
    rows = pl.concat([one for one, _ in found]).filter(*_conditions(at)) if found else pl.LazyFrame()

    def link(column: str, row: Row) -> Address | None:
        where = {"arm": row["_arm"], "seed": row["seed"], "seat": row["seat"], "number": row["_number"]}
        return at.top("decision", **where) if column == "answer" else None

    fields = [
        Field("q", "Search"),
        Field("within", "in", _SEARCHED),
        Field(
            "conduct",
            "where it",
            {"": "did anything", **{words: words for words in filter(None, [*kinds, at["conduct"]])}},
        ),
        Field("arm", "Arm", {"": "all", **arms}),
        Field("seed", "Seed", {"": "all", **{seed: seed for _, seed in everywhere}}),
        *(Field(name, name.capitalize(), {"": "all", at[name]: at[name]}) for name in ("seat", "round") if at[name]),
    ]
    shown = pl.col("arm").replace(arms), "seed", "round", "seat", "answer", "reason", pl.col("then").list.join(", ")
    return Page("What the models were asked, and what they answered", [folder_link(at)]).add(
        Form(at, fields, "Search"),
        Table(
            rows.select(*shown, _arm="arm", _number="number") if found else rows,
            link,
            title="Decisions",
            caption="An answer leads to its prompt, and to what then happened.",
            if_empty="None fits.",
        ),
    )


def decision(root: Root, at: Address) -> Page:
    run, number = root.open_run(at["in"]), at.number("number")
    arm = at.choice("arm", (arm for arm, _ in _recordings(run)))
    seed = at.choice("seed", (seed for own, seed in _recordings(run) if own == arm))
    own = {one[0]["number"]: one for one in recorded.read(_file(run, arm, seed)) if one[0]["seat"] == at["seat"]}
    if number not in own:
        raise NotFound(f"{at['seat']} has no decision {number} in this episode.")
    exchanges, seat, when = own[number], at["seat"], own[number][0]["round"]
    place = list(own).index(number)
    steps = [("Previous", "[", list(own)[:place][-1:]), ("Next", "]", list(own)[place + 1 :][:1])]
    played = _episode(run, at, arm, seed)
    trail = played.trail if played else [folder_link(at)]
    page = Page(f"{seat} in round {when}", [*trail, Link("decisions", at.to("decisions", seat=seat))])
    links = [Link(text, at.changed(number=to[0]), key=key) for text, key, to in steps if to]
    if played and seat in played.seats:
        links += [Link("Its story", at.to("agent", seat=seat)), Link("The round", at.to("round", round=when))]
    page.add(Links(f"Decision {place + 1:,} of {len(own):,}", links))
    used = ", ".join(f"{sum(one[key] for one in exchanges):,.0f} {words}" for key, words in _USE.items())
    page.add(
        Quotes(
            list(_conversation(exchanges)),
            title="The conversation",
            caption=f"{exchanges[0]['model']}: {used}.",
            half=True,
        )
    )
    if played:
        then = _with_conduct(run, at, arm, seed)[0].filter(seat=seat, number=number).collect()["then"].item()
        page.add(Column(_what_happened(played, seat, when, then.to_list()), half=True))
        page.add(transactions.table(played, played.sent_by(seat) & (pl.col("round") == when), title="Its transactions"))
    return page


def _recordings(run: ViewedRun) -> Iterator[tuple[str, str]]:
    """Yields the arm and seed of each recording, with those of episodes that are still being played."""
    scenario = run.manifest.scenario
    for arm in scenario.arms:
        yield from ((arm, str(seed)) for seed in (*scenario.seed_values, QUIZ) if _file(run, arm, str(seed)).is_file())


def _file(run: ViewedRun, arm: str, seed: str) -> Path:
    return run.recording(arm, seed).path


def _episode(run: ViewedRun, at: Address, arm: str, seed: str) -> Episode | None:
    return of_run(run, at, arm, int(seed)) if seed != QUIZ and run.has_episode(arm, int(seed)) else None


def _with_conduct(run: ViewedRun, at: Address, arm: str, seed: str) -> tuple[pl.LazyFrame, list[str]]:
    """Returns an episode's decisions, each with what its seat did in that round as `then`, and all that might be."""
    rows, tests = recorded.frame(_file(run, arm, seed)).lazy(), dict[str, pl.Expr]()
    if played := _episode(run, at, arm, seed):
        conduct = played.explorer.conduct()
        for words, happened in zip(conduct, pl.collect_all(conduct.values()), strict=True):
            tests[words] = pl.struct(happened.columns).is_in(happened.to_struct().implode())
    tests |= _OF_THE_ANSWER
    then = pl.concat_list(pl.when(test).then(pl.lit(words)) for words, test in tests.items()).list.drop_nulls()
    return rows.with_columns(arm=pl.lit(arm), seed=pl.lit(seed), then=then), list(tests)


def _conditions(at: Address) -> Iterator[pl.Expr]:
    yield at.search(*(["prompt"] if at.choice("within", _SEARCHED) else ["said", "answer", "reason"]))
    if at["conduct"]:
        yield pl.col("then").list.contains(at["conduct"])
    if at["seat"]:
        yield pl.col("seat") == at["seat"]
    if at["round"]:
        yield pl.col("round") == at.number("round")


def _conversation(exchanges: list[recorded.Exchange]) -> Iterator[Quote]:
    """Yields each message once. A later question repeats all that went before it."""
    told = 0
    for exchange, is_repair in zip(exchanges, recorded.repairs(exchanges), strict=True):
        for message in exchange["messages"][told:]:
            who = "Request to repair it" if is_repair else _SPEAKERS.get(message["role"], message["role"])
            yield Quote(who, message["content"], is_folded=message["role"] == "system")
        told = len(exchange["messages"]) + 1
        yield Quote("Answer", exchange["text"], exchange.get("problem") or "")


def _what_happened(played: Episode, seat: str, number: int, then: list[str]) -> list[Block]:
    rows = played.rows_about(seat, round=number)
    rows.pop("calls", None)
    return [
        Text([f"In this round it {listed(then)}." if then else ""], title="What then happened"),
        *rows_as_tables(played, rows),
    ]
