"""What a model server's error means: wait, ask otherwise, fail one episode, or halt the run."""

import re
import time
from collections.abc import Mapping, Set
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

# What a request can do without, and the words by which a server's refusal points at it.
_OPTIONAL = {
    "temperature": "temperature",
    "max_completion_tokens": "max_completion_tokens",
    "json_schema": "json.?schema|response.?format|structured output|grammar",
    "json_object": "json.?object|response.?format|json mode",
}
_BAD_KEY = re.compile(r"api.?key.{0,20}(not valid|invalid|expired)|(invalid|incorrect).{0,3}api.?key", re.I)
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit|funds)|credit balance|(out of|no|more) credits|spend(ing)?.limit|"
    r"billing.(hard|not|is)|usage limits?\b|account.{0,30}(suspended|deactivated|disabled|arrears)",
    re.I,
)
_NO_MODEL = re.compile(
    r"model.not.found|invalid.model|not a valid model|decommissioned|model.{0,80}does not exist", re.I
)


class Failure(NamedTuple):
    """`status` is HTTP's, or 0 if the connection failed."""

    status: int
    text: str
    headers: Mapping[str, str] = {}

    @property
    def is_bad_key(self) -> bool:
        return self.status == 401 or (self.status in (400, 403) and bool(_BAD_KEY.search(self.text)))

    @property
    def is_of_this_request(self) -> bool:
        is_lasting = self.is_bad_key or _NO_CREDIT.search(self.text) or _NO_MODEL.search(self.text)
        return self.status in (400, 413, 422) and not is_lasting

    @property
    def is_transient(self) -> bool:
        return (
            self.status in (0, 408, 409)
            or self.status >= 500
            or (self.status == 429 and not _NO_CREDIT.search(self.text))
        )

    def blamed(self, dropped: Set[str]) -> str | None:
        """Returns a part of the request that it names, and that has not been left out yet."""
        named = (part for part, words in _OPTIONAL.items() if re.search(words, self.text, re.I))
        return next((part for part in named if part not in dropped), None) if self.is_of_this_request else None

    def asked_wait(self) -> float | None:
        """Returns how many seconds the server asks us to wait, if it does."""
        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after-ms"]) / 1000)
        with suppress(KeyError, ValueError):
            return max(0.0, float(self.headers["retry-after"]))
        with suppress(KeyError, OverflowError, ValueError):
            return max(0.0, parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time())
        return None
