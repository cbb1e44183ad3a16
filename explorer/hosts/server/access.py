"""Who may do what on a served page: anyone may read, and the token or Panel's login unlocks the rest."""

import hmac
from typing import Any

from explorer.hosts.dispatch import Answer
from explorer.hosts.server.settings import settings
from explorer.model.errors import InputError
from explorer.protocol.app import Unlock
from explorer.protocol.messages import Request
from explorer.worker import Monitor

ADVICE = "Open the link that the server printed, which holds the token."
NO_TOKEN = f"Compiling, applying passes and running need the server's token, since they run code. {ADVICE}"
OLD_TOKEN = f"Your token is not this server's, which may have restarted, so you can only look. {ADVICE}"


class Access:
    """One page's rights. `restriction` says why it may not run code, and is None if it may."""

    def __init__(self, is_trusted: bool) -> None:
        self.restriction = None if is_trusted else NO_TOKEN

    def guarding(self, answer: Answer) -> Answer:
        """Wrap `answer` so that it sees only the requests that this page may make."""

        def guarded(request: Request[Any], monitor: Monitor) -> Any:
            if isinstance(request, Unlock):
                return self._unlock(request.token)
            if request.needs_token and self.restriction:
                raise InputError(f"This needs the server's token, since it runs code. {ADVICE}")
            return answer(request, monitor)

        return guarded

    def _unlock(self, token: str) -> bool:
        if self.restriction and token:
            is_right = hmac.compare_digest(token.encode(), settings().token.encode())
            self.restriction = None if is_right else OLD_TOKEN
        return self.restriction is None
