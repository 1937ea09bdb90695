"""Puts a file on IPFS through a Kubo node or Pinata, and checks the content id that comes back."""

import os
from abc import ABC, abstractmethod
from itertools import islice
from typing import Any

from trustlayer._io.files import too_large
from trustlayer.errors import TrustLayerError, Unavailable, Unreadable
from trustlayer.offchain.credentials import bearer_header, host_of, without_token
from trustlayer.offchain.documents import MAX_BYTES, as_bytes, read_json
from trustlayer.offchain.ipfs.unixfs import Cid, is_file_of

KUBO_URL = "http://127.0.0.1:5001"
PINATA_URL = "https://uploads.pinata.cloud"

_ANSWER_BYTES = 2**16


class Uploader(ABC):
    """A service that keeps files on IPFS. `seconds` is how long it may stay silent."""

    _example: str
    _path: str

    def __init__(self, url: str, token: str, seconds: float) -> None:
        kind, url = type(self).__name__, url.strip()
        self._name = f"{kind} at {host_of(url, kind, self._example)}"
        self._url = url.rstrip("/").removesuffix(self._path.rpartition("/")[0]) + self._path
        self._header = bearer_header(token, url)
        self._seconds = seconds

    def upload(self, content: bytes | str) -> str:
        """Uploads and pins a file, and returns its `ipfs://` URI.

        Raises if the id that the service gives is not that of these very bytes, by a hash computed here. A file that is
        too large for a default `Fetcher` is refused.
        """
        content = as_bytes(content)
        if len(content) > MAX_BYTES:
            raise TrustLayerError(f"nobody would read this file from IPFS: {too_large(MAX_BYTES)}")
        try:
            cid = Cid.parse(self._add(content))
        except (LookupError, TypeError, ValueError):
            raise TrustLayerError(f"{self._name} answered with no content id") from None
        if not is_file_of(cid, content):
            raise TrustLayerError(f"{self._name} gave the id {cid}, which is not this file's")
        return f"ipfs://{cid}"

    @abstractmethod
    def _add(self, content: bytes) -> str:
        """Sends the file, and returns the id that the service claims."""

    def _post(self, content: bytes, **fields: Any) -> Any:
        import requests

        def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers.update(self._header)
            return request

        kind = ("file.json", "application/json") if content.lstrip()[:1] == b"{" else ("file", "text/plain")
        try:
            with requests.post(
                self._url,
                files={"file": (kind[0], content, kind[1])},
                auth=authorize if self._header else None,  # as a plain header, ~/.netrc would replace it
                timeout=self._seconds,
                allow_redirects=False,
                stream=True,
                **fields,
            ) as response:
                answer = b"".join(islice(response.iter_content(1), _ANSWER_BYTES))
        except requests.RequestException as error:  # whose message quotes the URL
            cause = "did not answer in time" if isinstance(error, requests.Timeout) else "cannot be reached"
            raise Unavailable(f"{self._name} {cause} ({type(error).__name__})") from None
        if not 200 <= (status := response.status_code) < 300:
            failure = Unavailable if status == 429 or status >= 500 else TrustLayerError
            said = without_token(answer.decode(errors="replace"), self._header)
            advice = f". {self._advice(status)}" if self._advice(status) else ""
            raise failure(f"{self._name} answered HTTP {status}{f': {said}' if said else ''}{advice}")
        try:
            return read_json(answer, [])
        except Unreadable:
            return None

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            return "Check the token." if self._header else "It may need a token."
        return f"Its API is at an address such as {self._example}." if status in (404, 405) else ""


class Kubo(Uploader):
    """A Kubo node, or a service with its RPC API. `token` is by default that in `TRUSTLAYER_KUBO_TOKEN`, if any.

    Example: `Kubo().upload(b"{}")`
    """

    _example = KUBO_URL
    _path = "/api/v0/add"

    def __init__(self, url: str = KUBO_URL, *, token: str | None = None, seconds: float = 60) -> None:
        super().__init__(url, os.environ.get("TRUSTLAYER_KUBO_TOKEN", "") if token is None else token, seconds)

    def _add(self, content: bytes) -> str:
        # The layout is spelt out, since a node's own settings may choose one that cannot be computed here.
        layout = {"cid-version": "1", "hash": "sha2-256", "raw-leaves": "true", "chunker": "size-262144"}
        return str(self._post(content, params=layout | {"max-file-links": "174", "pin": "true"})["Hash"])


class Pinata(Uploader):
    """Pinata's pinning service. `token` is by default that in `PINATA_JWT`, and `url` that in `TRUSTLAYER_PINATA_URL`.

    Example: `Pinata().upload(b"{}")`
    """

    _example = PINATA_URL
    _path = "/v3/files"

    def __init__(self, url: str | None = None, *, token: str | None = None, seconds: float = 60) -> None:
        if not (token := os.environ.get("PINATA_JWT", "") if token is None else token).strip():
            raise TrustLayerError("Pinata needs the JWT of an API key: put it in PINATA_JWT")
        super().__init__(url or os.environ.get("TRUSTLAYER_PINATA_URL") or PINATA_URL, token, seconds)

    def _add(self, content: bytes) -> str:
        return str(self._post(content, data={"network": "public"})["data"]["cid"])  # its default is private
