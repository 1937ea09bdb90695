"""Keeps a user's tokens off the chain, out of messages, and away from unencrypted connections."""

import re
from urllib.parse import parse_qsl, urlsplit

from trustlayer.errors import TrustLayerError, Unreadable, printable
from trustlayer.offchain.registration_addresses import is_local
from trustlayer.offchain.web import split_url

_SECRET_PARAMETER = re.compile(r"key|token|secret|passw|auth|credential|jwt|signature|^sig$", re.IGNORECASE)


def host_of(url: str, what: str, example: str) -> str:
    """Returns the host and port of a user's URL. Messages name only these, since the rest may hold a key."""
    try:
        return split_url(url).netloc.rpartition("@")[2]
    except Unreadable:
        raise TrustLayerError(f"{what} needs a web address, such as {example}") from None


def require_no_secret(url: str) -> None:
    """Raises if a URL that is to be published has a password, or a parameter that is named like a key."""
    parts = urlsplit(url)
    named = [name for name, _ in parse_qsl(parts.query) if _SECRET_PARAMETER.search(name)]
    if named or "@" in parts.netloc:
        secret = f"the parameter {printable(named[0], 40)}" if named else "a user name or a password"
        raise TrustLayerError(
            f"the address of {parts.hostname} has {secret}, and would be published for all to read. Leave that out."
        )


def bearer_header(token: str, url: str) -> dict[str, str]:
    """Returns the header that sends a token to this URL, or none for an empty token."""
    if not (token := re.sub(r"(?i)^bearer\s+", "", token.strip())):
        return {}
    parts = urlsplit(url)
    if not re.fullmatch(r"[!-~]+", token):  # an HTTP library would quote it in its own error
        raise TrustLayerError(f"the token for {parts.hostname} has a space, a line break or a letter beyond ASCII")
    if parts.scheme != "https" and not is_local(url):
        raise TrustLayerError(f"a token is not sent to {parts.hostname} over plain HTTP: use https://")
    return {"Authorization": f"Bearer {token}"}


def without_token(text: str, header: dict[str, str]) -> str:
    """Returns a server's words as a part of one line, without the token of `bearer_header` if they repeat it."""
    for value in header.values():
        text = text.replace(value.removeprefix("Bearer "), "[token]")
    return printable(text.strip(), 200)
