"""Keep one comment on a pull request up to date."""

from itertools import count

import httpx2
import msgspec

from agentregress.errors import SourceError

_PAGE = 100


class _Comment(msgspec.Struct):
    id: int
    body: str | None = None


def upsert_comment(repository_url: str, token: str, pull_request: int, marker: str, text: str) -> None:
    """Post or update our comment.

    `repository_url` is the API's `/repos/OWNER/NAME`. Our comment is the one that starts with `marker`.
    """
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    comments, body = f"issues/{pull_request}/comments", {"body": f"{marker}\n{text}"}
    try:
        with httpx2.Client(base_url=repository_url, headers=headers, timeout=30) as client:
            if ours := _find(client, comments, marker):
                client.patch(f"issues/comments/{ours.id}", json=body).raise_for_status()
            else:
                client.post(comments, json=body).raise_for_status()
    except httpx2.HTTPStatusError as error:
        raise SourceError(
            f"GitHub answered HTTP {error.response.status_code}. The job needs 'pull-requests: write', "
            "which a pull request from a fork does not get."
        ) from None
    except (httpx2.HTTPError, msgspec.DecodeError) as error:
        raise SourceError(f"GitHub gave no usable answer: {error}") from None


def _find(client: httpx2.Client, comments: str, marker: str) -> _Comment | None:
    for page in count(1):
        response = client.get(comments, params={"per_page": _PAGE, "page": page}).raise_for_status()
        listed = msgspec.json.decode(response.content, type=list[_Comment])
        ours = next((comment for comment in listed if (comment.body or "").startswith(marker)), None)
        if ours or len(listed) < _PAGE:
            break
    return ours
