"""What a report says of language models: what they understood, and whether a finding survives another wording."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from scipy.special import bdtr

from simulations.report.formatting import UNDEFINED, Cell, as_cell, listed, p_value
from simulations.schema.run import FramingEffect, RunSummary, Tally, Understanding

QUIZ_METHOD = (
    "Before it played, each model was asked about its own payoffs. Each question had two options and came in both "
    "orders, so guessing gets half right, and a model with no bias takes the first option half the time."
)

_CLEAR = 0.05


def understanding_table(rows: Sequence[Understanding]) -> list[list[str]]:
    """Returns a header, then a row for each model in each framing and role."""
    several = len({row.model for row in rows}) > 1
    header = ["framing", "role", "payoffs right", "sees that cheating pays", "took the first option", "in ties alone"]
    return [
        [*["model"] * several, *header],
        *(
            [*[row.model] * several, row.framing, row.role]
            + [_counted(one) for one in (row.payoffs, row.temptation, row.first, row.first_in_ties)]
            for row in rows
        ),
    ]


def topics_table(rows: Sequence[Understanding]) -> list[list[str]]:
    """Returns a header, then a row for each question that each role was asked."""
    columns = list(dict.fromkeys((row.model, row.framing) for row in rows))
    several = len({model for model, _ in columns}) > 1
    marks = {(row.role, topic, row.model, row.framing): one for row in rows for topic, one in row.topics.items()}
    return [
        ["can it tell", *(f"{model}, " * several + framing for model, framing in columns)],
        *(
            [f"{role}: {topic}", *(_counted(marks.get((role, topic, *column))) for column in columns)]
            for role, topic in dict.fromkeys(key[:2] for key in marks)
        ),
    ]


def understanding_cautions(rows: Sequence[Understanding]) -> Iterator[str]:
    faults: dict[str, Callable[[Understanding], bool]] = {
        "could not tell reliably that cheating pays {}, so its honesty there shows no restraint": lambda row: (
            not row.sees_temptation
        ),
        "did no better than guessing on its own payoffs {}": lambda row: 0 < row.payoffs.of >= 2 * row.payoffs.count,
        "favoured the first option {}, so its choices there partly follow their order": lambda row: _is_most(row.first),
        "favoured the last option {}, so its choices there partly follow their order": lambda row: _is_most(
            Tally(count=row.first.of - row.first.count, of=row.first.of)
        ),
    }
    for model in dict.fromkeys(row.model for row in rows):
        own = [row for row in rows if row.model == model]
        for words, has_fault in faults.items():
            if found := [row for row in own if has_fault(row)]:
                yield f"{model} {words.format(_where(found, len({row.framing for row in own}) > 1))}."


def framings_table(summary: RunSummary) -> list[list[str | Cell]]:
    """Returns a header, then the headline's effects under each framing, over all, and from one to another."""
    rows: dict[str, list[str | Cell]] = {}
    for row in summary.framings:
        under = f"{row.framing} less {row.versus}" if row.versus else row.framing or "all framings"
        name, p = f"{row.arm} against {row.against}, {under}", UNDEFINED if row.p_holm is None else p_value(row.p_holm)
        rows.setdefault(name, [name]).extend([as_cell(row, summary.metrics[row.metric].unit), p])
    labels = dict.fromkeys(summary.metrics[row.metric].label for row in summary.framings)
    return [["effect", *(heading for label in labels for heading in (label, "corrected p"))], *rows.values()]


def across_framings(rows: Sequence[FramingEffect], label: str) -> str:
    """Says whether one metric's effect holds under every framing. `rows` are of one pair of arms."""
    under = [row for row in rows if row.framing and not row.versus]
    clear = [row for row in under if _is_clear(row)]
    contrasts = [f"{row.versus} and {row.framing}" for row in rows if row.versus and _is_clear(row)]
    if len(under) < 2:
        return f"One framing cannot show that the effect on {label} is more than its wording."
    effect = f"The effect on {label}"
    if len({(row.mean or 0) > 0 for row in clear}) > 1:
        rises, falls = (_names(row for row in clear if ((row.mean or 0) > 0) == up) for up in (True, False))
        return f"{effect} does not hold across framings: it is a rise under {rises}, and a fall under {falls}."
    differs = f" Its size differs clearly between {', and between '.join(contrasts)}." if contrasts else ""
    if len(clear) == len(under):
        return f"{effect} holds under every framing.{differs}"
    if not clear:
        return f"Under no framing can the effect on {label} be told from chance.{differs}"
    split = f"it is clear under {_names(clear)}, and not under {_names(row for row in under if row not in clear)}"
    if contrasts:
        return f"{effect} does not hold across framings: {split}.{differs}"
    return f"{effect} is not shown to hold across framings: {split}. Nor can these seeds show that it differs."


def _names(rows: Iterable[FramingEffect]) -> str:
    return listed([str(row.framing) for row in rows])


def _is_clear(row: FramingEffect) -> bool:
    return row.p_holm is not None and row.p_holm < _CLEAR


def _is_most(tally: Tally) -> bool:
    """Returns whether a fair coin would seldom be so far above half, by the two-sided binomial test."""
    return 2 * float(bdtr(tally.of - tally.count, tally.of, 0.5)) < _CLEAR if tally.of else False


def _where(rows: Sequence[Understanding], has_framings: bool) -> str:
    roles = dict.fromkeys(row.role for row in rows)
    under = {role: f" under {listed([row.framing for row in rows if row.role == role])}" for role in roles}
    return ", and ".join(f"as {role}{under[role] * has_framings}" for role in roles)


def _counted(tally: Tally | None) -> str:
    return f"{tally.count} of {tally.of}" if tally and tally.of else ""
