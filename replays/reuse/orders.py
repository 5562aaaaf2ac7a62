"""The calls that a run has put in batches and not collected. They are billed all the same."""

from ledger.runs import Run
from sat.core.events import AttemptFailed, ReplyReceived, RequestSent

_KINDS = [kind.__name__ for kind in (RequestSent, AttemptFailed, ReplyReceived)]


class Orders:
    """One that is only queued counts too: resuming its run sends it without another look."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.members: dict[str, str] = {}  # who was asked, by fingerprint
        self.seq = 0  # the last event that has been read
        self._fingerprints: dict[str, str] = {}  # by path

    def catch_up(self) -> None:
        start, head = self.seq + 1, self.run.head
        self.seq = head.seq
        if head.type == "RunFinished":
            self.members.clear()
            return
        for kind, path, payload in self.run.payloads(*_KINDS, start=start, end=head.seq):
            if fingerprint := self._fingerprints.pop(path, None):
                self.members.pop(fingerprint, None)
            # Decoding every direct request would add seconds for each large run.
            if kind == RequestSent.__name__ and '"batched":' in payload:
                sent = RequestSent.model_validate_json(payload)
                if sent.batched:
                    self._fingerprints[path] = sent.batched.inputs
                    self.members[sent.batched.inputs] = sent.member
