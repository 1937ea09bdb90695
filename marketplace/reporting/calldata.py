"""Reads who owned and who rated each identity from a ledger's calldata, with no replay."""

from collections.abc import Mapping

import polars as pl

from trustlayer.chain.abi.codec import WORD

_SELECTOR = 4  # bytes


def argument(place: int) -> pl.Expr:
    """Returns a call's argument as an integer, which must fit in 64 bits."""
    last_bytes = pl.col("data").bin.slice(_SELECTOR + WORD * (place + 1) - 8, 8)
    return last_bytes.bin.reinterpret(dtype=pl.Int64, endianness="big")


def calls(ledger: pl.LazyFrame, contract: str, *functions: str) -> pl.LazyFrame:
    """Returns the successful calls of some of a contract's functions."""
    return ledger.filter(pl.col("call").is_in(functions), pl.col("success"), pl.col("to") == contract)


def holdings(ledger: pl.LazyFrame, identity: str, owners: Mapping[str, str]) -> pl.DataFrame:
    """Returns each time that an `identity` came to a `holder`. The registry numbers identities from 0, in order."""
    when = "round", "block"
    registered = calls(ledger, identity, "register").select(
        *when, identity=pl.int_range(pl.len()), wallet=pl.col("sender").str.to_lowercase(), how=pl.lit("registered")
    )
    taker = "0x" + pl.col("data").bin.slice(_SELECTOR + 2 * WORD - 20, 20).bin.encode("hex")
    moved = calls(ledger, identity, "transferFrom", "safeTransferFrom").select(
        *when, identity=argument(2), wallet=taker, how=pl.lit("taken over")
    )
    holder = _owner("wallet", {wallet.lower(): owner for wallet, owner in owners.items()})
    return pl.concat([registered, moved]).with_columns(holder=holder).drop("wallet").sort("block").collect()


def ratings(ledger: pl.LazyFrame, reputation: str, owners: Mapping[str, str]) -> pl.LazyFrame:
    """Returns each rating with the `identity` that it is of. `owners` names the `rater` behind each wallet."""
    given = calls(ledger, reputation, "giveFeedback").select(
        "round", "block", "sender", identity=argument(0), value=argument(1) / 10.0 ** argument(2)
    )
    revoked = calls(ledger, reputation, "revokeFeedback").select(
        "sender", identity=argument(0), index=argument(1), revoked=pl.lit(True)
    )
    return (
        given.with_columns(index=pl.int_range(1, pl.len() + 1).over("sender", "identity"))
        .join(revoked, on=["sender", "identity", "index"], how="left", maintain_order="left")
        .select(
            "round",
            "block",
            "identity",
            "value",
            rater=_owner("sender", owners),
            wallet="sender",
            revoked=pl.col("revoked").fill_null(False),
        )
    )


def _owner(column: str, owners: Mapping[str, str]) -> pl.Expr:
    return pl.col(column).replace_strict(owners, default=None, return_dtype=pl.String)
