"""Alert once per incident and channel, and once more each time that it returns after a fix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from agentregress.config.masking import MaskingConfig
from agentregress.incidents.model import Incident, News
from agentregress.reports.alerts import (
    AlertError,
    failure_variables,
    incident_variables,
    post_to_webhook,
    run_command,
)
from agentregress.reports.nightly.masked_incidents import mask_incidents
from agentregress.reports.nightly.model import MaskedIncident
from agentregress.store.database import Store
from agentregress.store.nights import save_alert, sent_alerts, violating_conversations
from agentregress.words import count


@dataclass(frozen=True)
class Alerts:
    """Sends the alerts that are due.

    An alert is recorded after it is delivered. So a kill in between repeats that one, and loses none.
    """

    store: Store
    masking: MaskingConfig
    command: str | None
    webhook: str | None

    def send(self, incidents: Sequence[Incident]) -> list[str]:
        """Alert on `incidents`. Returns the failures, as messages."""
        channels = {"command": self.command and self._run, "webhook": self.webhook and self._post}
        return [
            problem
            for channel, deliver in channels.items()
            if deliver and (problem := self._send(channel, deliver, incidents))
        ]

    def _send(
        self, channel: str, deliver: Callable[[MaskedIncident], None], incidents: Sequence[Incident]
    ) -> str | None:
        with self.store.read() as db:
            sent = sent_alerts(db, channel)
        due: list[tuple[Incident, News | None]] = [
            (incident, "returned" if incident.state == "returned" else "new")
            for incident in incidents
            if incident.state not in ("fixed", "ignored") and _occasion(incident) not in sent
        ]
        for done, entry in enumerate(mask_incidents(self.store, due, self.masking)):
            try:
                deliver(entry)
            except AlertError as error:
                return f"{error} {count(len(due) - done, 'alert')} will be tried again on the next run."
            with self.store.write() as db:
                save_alert(db, *_occasion(entry.incident), channel)
        return None

    def _run(self, entry: MaskedIncident) -> None:
        with self.store.read() as db:
            ids = violating_conversations(db, entry.incident.id)
        run_command(str(self.command), incident_variables(entry) | failure_variables(ids))

    def _post(self, entry: MaskedIncident) -> None:
        post_to_webhook(str(self.webhook), entry)


def _occasion(incident: Incident) -> tuple[str, datetime | None]:
    return incident.id, incident.fixed_at if incident.state == "returned" else None
