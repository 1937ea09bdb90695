"""What `score` and `agent score` share: who asks, which payments count, and how the evidence is told."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from trustlayer.index import Standing

NOBODY = "none"

Token = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        envvar="TRUSTLAYER_TOKEN",
        help="What agents are paid in, outside the market.",
        show_default="the chain's USDC",
    ),
]


@dataclass
class Asking:
    viewer: Annotated[
        str | None,
        typer.Option(
            metavar="RATER",
            help=f"Who asks, for a personal rule, or {NOBODY} for a stranger.",
            show_default="the key in TRUSTLAYER_KEY",
        ),
    ] = None
    token: Token = None

    @property
    def named(self) -> str | None:
        return None if self.viewer == NOBODY else self.viewer

    @property
    def own(self) -> str | None:
        """The address of the caller's key, unless the command names a viewer."""
        from trustlayer.clients.keys import signer_from_environment

        signer = signer_from_environment() if self.viewer is None else None
        return None if signer is None else signer.address


def evidence_of(standing: "Standing[Any]") -> dict[str, object]:
    """Returns a score and all that is behind it, for JSON."""
    return {key: value for key, value in standing._asdict().items() if key != "agent"} | {"backed_by": standing.basis}


def unchecked_note(count: int) -> str:
    return (
        f"Feedback files that may hold a proof of payment and cannot be fetched now: {count:,}. "
        "Their ratings count as unpaid until they can."
    )
