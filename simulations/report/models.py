"""What a report says of language models: what they understood, and whether a finding survives another wording."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from math import floor, log2

from scipy.special import bdtr

from simulations.report.formatting import UNDEFINED, Cell, as_cell, listed, p_value
from simulations.schema.run import FramingEffect, RunSummary, Tally, Understanding

QUIZ_METHOD = (
    "Before it played, each model was asked about its own payoffs. Each question had two options and came in both "
    "orders, so guessing gets half right, and a model with no bias takes the first option half the time."
)

_CLEAR = 0.05


def understanding_table(rows: Sequence[Understanding]) -> list[list[str]]:
    """Returns a header, then a row for each model in each framing, scaffold and role."""
    who = [*_varying(rows), "framing", "role"]
    return [
        [*who, "payoffs right", "sees that cheating pays", "took the first option", "in ties alone"],
        *(
            [getattr(row, key) for key in who]
            + [_counted(one) for one in (row.payoffs, row.temptation, row.first, row.first_in_ties)]
            for row in rows
        ),
    ]


def topics_table(rows: Sequence[Understanding]) -> list[list[str]]:
    """Returns a header, then a row for each question that each role was asked."""
    who = [*_varying(rows), "framing"]
    named = [(", ".join(getattr(row, key) for key in who), row) for row in rows]
    marks = {(row.role, topic, name): one for name, row in named for topic, one in row.topics.items()}
    return [
        ["can it tell", *dict(named)],
        *(
            [f"{role}: {topic}", *(_counted(marks.get((role, topic, name))) for name in dict(named))]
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
                yield f"{model} {words.format(_where(found, _varying(own, ('framing', 'scaffold'))))}."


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
    tested = [row for row in under if row.p is not None]
    if len(under) < 2:
        return f"One framing cannot show that the effect on {label} is more than its wording."
    if len(tested) < len(under):
        untested = _names(row for row in under if row not in tested)
        return f"The effect on {label} was not tested under {untested}, as fewer than two seeds have it in both arms."
    contrasts = [row for row in rows if row.versus and _is_clear(row)]
    said = [_verdict(under, contrasts, label)]
    if contrasts:
        said.append(f"Its size differs clearly between {', and between '.join(map(_between, contrasts))}.")
    if even := [row for row in under if row.mean and row.effect_size is None and not _is_clear(row)]:
        seeds = 2 + floor(log2(len(under) / _CLEAR))  # the fewest at which 2 ** (1 - seeds) survives the correction
        said.append(f"Under {_names(even)} all seeds agree, so they get the sign test, which can need {seeds}.")
    return " ".join(said)


def _verdict(under: Sequence[FramingEffect], contrasts: Sequence[FramingEffect], label: str) -> str:
    effect, means = f"The effect on {label}", {row.framing: row.mean or 0 for row in under}
    clear, unclear = ([row for row in under if _is_clear(row) == wanted] for wanted in (True, False))
    if not clear:
        return f"Under no framing can the effect on {label} be told from chance."
    rises, falls = ([row for row in clear if (means[row.framing] > 0) == up] for up in (True, False))
    if rises and falls:
        signs = f"it is a rise under {_names(rises)}, and a fall under {_names(falls)}"
        return f"{effect} does not hold across framings: {signs}."
    if not unclear:
        return f"{effect} holds under every framing."
    apart, sign = [{row.framing, row.versus} for row in contrasts], 1 if rises else -1
    is_weaker = any(
        {weak.framing, strong.framing} in apart and sign * means[weak.framing] < sign * means[strong.framing]
        for weak, strong in product(unclear, clear)
    )
    split = f"across framings: it is clear under {_names(clear)}, and not under {_names(unclear)}."
    if is_weaker:
        return f"{effect} does not hold {split}"
    return f"{effect} is not shown to hold {split} Nor can these seeds show that it is weaker there."


def _between(contrast: FramingEffect) -> str:
    return f"{contrast.versus} and {contrast.framing}"


def _names(rows: Iterable[FramingEffect]) -> str:
    return listed([str(row.framing) for row in rows])


def _is_clear(row: FramingEffect) -> bool:
    return row.p_holm is not None and row.p_holm < _CLEAR


def _is_most(tally: Tally) -> bool:
    """Returns whether a fair coin would seldom be so far above half, by the two-sided binomial test."""
    return 2 * float(bdtr(tally.of - tally.count, tally.of, 0.5)) < _CLEAR if tally.of else False


def _varying(rows: Sequence[Understanding], keys: Sequence[str] = ("model", "scaffold")) -> list[str]:
    return [key for key in keys if len({getattr(row, key) for row in rows}) > 1]


def _where(rows: Sequence[Understanding], keys: Sequence[str]) -> str:
    def under(role: str) -> str:
        names = [" with ".join(getattr(row, key) for key in keys) for row in rows if row.role == role]
        return f" under {listed(names)}" if keys else ""

    return ", and ".join(f"as {role}{under(role)}" for role in dict.fromkeys(row.role for row in rows))


def _counted(tally: Tally | None) -> str:
    return f"{tally.count} of {tally.of}" if tally and tally.of else ""
