"""Send an alert to a command or a webhook. Raises `AlertError` unless it is known to be delivered."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence

from agentregress.errors import NOT_UTF8, AgentRegressError, InputError
from agentregress.reports.nightly.model import MaskedIncident
from agentregress.retrying import TryAgain, is_transient, retry_after, with_retries
from agentregress.words import clip, count

COMMAND_SECONDS = 300
_MOST_IDS = 1000  # an environment variable holds about 128 KB
_RETRIES = 2


class AlertError(AgentRegressError):
    """An alert was not delivered, and is still due."""


def failure_variables(conversation_ids: Sequence[str]) -> dict[str, str]:
    return {
        "FAIL_COUNT": str(len(conversation_ids)),
        "FAIL_IDS": ",".join(conversation_ids[:_MOST_IDS]).encode()[:100_000].decode(errors="ignore"),
    }


def incident_variables(entry: MaskedIncident) -> dict[str, str]:
    incident = entry.incident
    return {
        "INCIDENT_ID": incident.id,
        "EVENT": str(entry.news),
        "POLICY_ID": incident.policy_id,
        "SEVERITY": incident.severity,
        "EXPLANATION": clip(incident.example.explanation, 1000),
        "EVIDENCE": clip(incident.example.evidence or "", 1000),
        "URL": entry.link or "",
        "TEST": incident.test_path or "",
    }


def run_command(command: str, variables: Mapping[str, str]) -> None:
    """Run the alert's shell command.

    The data travels in `AGENTREGRESS_*` variables, and never becomes part of the command.
    """
    data = {f"AGENTREGRESS_{name}": _as_utf8(value.replace("\0", "")) for name, value in variables.items()}
    try:
        subprocess.run(
            command,
            shell=True,
            env=os.environ | data,
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,  # stdout is for results
            timeout=COMMAND_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise AlertError(f"The --on-fail command exited with status {error.returncode}.") from None
    except subprocess.TimeoutExpired:
        raise AlertError(f"The --on-fail command did not finish in {COMMAND_SECONDS} s.") from None
    except OSError as error:
        raise AlertError(f"The --on-fail command could not be started: {error.strerror}.") from None
    except UnicodeEncodeError:
        raise AlertError(f"The --on-fail command could not be started. {NOT_UTF8}") from None


def _as_utf8(text: str) -> str:
    """What reaches a process as the UTF-8 bytes of `text`, whichever encoding the locale has."""
    return os.fsdecode(text.encode(errors="replace"))


def check_webhook(url: str) -> str:
    if not url.startswith(("https://", "http://")):
        raise InputError("The webhook is not a URL. It must start with https://.")
    return url


def post_to_webhook(url: str, entry: MaskedIncident) -> None:
    """Post the alert. The URL is a secret, so no error message holds it."""
    import httpx2

    def attempt(tried: int) -> None:
        try:
            response = httpx2.post(url, json=_slack_message(entry), timeout=15)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise AlertError(f"The webhook could not be reached ({type(error).__name__}).") from None
        if response.is_success:
            return
        failure = AlertError(f"The webhook answered HTTP {response.status_code}.")
        wait = retry_after(response.headers, 0.5 * (tried + 1))
        raise TryAgain(failure, wait) if is_transient(response.status_code) and wait <= 60 else failure

    with_retries(attempt, _RETRIES)


def _slack_message(entry: MaskedIncident) -> dict[str, object]:
    incident, example = entry.incident, entry.incident.example
    lines = [
        f"{str(entry.news).capitalize()} incident {incident.id}: {incident.policy_id} ({incident.severity}), "
        f"{count(incident.count, 'conversation')}",
        f"Turn {example.turn}: {clip(example.explanation, 300)}",
        f'"{clip(example.evidence or "", 300)}"',
    ]
    # Slack reads <!channel> as a mention, and its imitators read @here as one.
    text = (
        "\n".join(lines)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
        .replace("@", "@\u200b")
    )
    link = (entry.link or "").replace("<", "%3C").replace(">", "%3E")
    return {"text": f"{text}\n{link}".rstrip(), "mrkdwn": False, "unfurl_links": False}
