"""The calls that a run has put in batches and not collected. They are billed all the same."""

import orjson

from ledger.runs import Run


class OutstandingCalls:
    """One that is only queued counts too: resuming its run sends it without another look."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.members: dict[str, str] = {}  # who was asked, by fingerprint
        self._seq = 0  # the last event that has been read
        self._fingerprints: dict[str, str] = {}  # by path

    def catch_up(self) -> None:
        start, head = self._seq + 1, self.run.head
        self._seq = head.seq
        if head.type == "RunFinished":
            self.members.clear()
            return
        kinds = "RequestSent", "AttemptFailed", "ReplyReceived"
        for kind, path, payload in self.run.payloads(*kinds, start=start, end=head.seq):
            if fingerprint := self._fingerprints.pop(path, None):
                self.members.pop(fingerprint, None)
            if kind == "RequestSent" and "batched" in (sent := orjson.loads(payload)):
                fingerprint = self._fingerprints[path] = sent["batched"]["inputs"]
                self.members[fingerprint] = sent["member"]
