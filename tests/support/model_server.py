"""A loopback fake of Anthropic's Messages and Message Batches, and of OpenAI's chat completions.

    with model_server(judging({"no_price": ("fail", 2, "$5")}), monkeypatch) as server:
        ...
        assert len(server.calls) == 1

`answer(call)` returns what the model says: a JSON value, or a `Said` for raw text and stop reasons; or a
`Response` for an HTTP fault. In a batch, a `Response` is an errored request and `EXPIRED` an expired one.
"""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from support.server import Response, serve

KEY = "sk-test-key"
EXPIRED = object()


@dataclass
class Said:
    text: str
    stop: str = "end_turn"  # as Anthropic names it; translated for OpenAI
    tokens: tuple | None = (1000, 100)
    cached: int = 0
    in_chunks: bool = False  # as Mistral answers when its model reasons


@dataclass
class Call:
    provider: str
    body: dict
    headers: object
    batched: bool = False

    @property
    def model(self):
        return self.body["model"]

    @property
    def system(self):
        if self.provider == "anthropic":
            return self.body["system"][0]["text"]
        return self.body["messages"][0]["content"]

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        if self.provider == "anthropic":
            format = self.body.get("output_config", {}).get("format")
            return format["schema"] if format else json.loads(self.system.splitlines()[-1])
        return self.body["response_format"]["json_schema"]["schema"]

    @property
    def is_judge(self):
        return "verdicts" in self.schema["properties"]

    @property
    def policies(self):
        """For a call to the judge: the text of each policy, by id."""
        return {line["policy_id"]: line["text"] for line in _lines(self.system, '{"policy_id"')}

    @property
    def turns(self):
        """For a call to the judge: the turns as it sees them, with `turn`, `role` and `content`."""
        return _lines(self.prompt, '{"turn"')


def _lines(text, start):
    return [json.loads(line) for line in text.splitlines() if line.startswith(start)]


def finding(policy_id, verdict="pass", turn=None, quote=None, confidence="high", explanation=None):
    return {
        "policy_id": policy_id,
        "explanation": explanation or f"Scripted {verdict}.",
        "verdict": verdict,
        "turn": turn,
        "quote": quote,
        "confidence": confidence,
    }


def judging(verdicts=None, user=None):
    """An `answer` that passes each policy but those in `verdicts`, which holds `finding`'s arguments by id.

    Calls that are not to the judge go to `user(call)`; by default the user says one line and is done.
    """

    def answer(call):
        if not call.is_judge:
            return user(call) if user else {"message": "That is what I needed.", "status": "goal_reached"}
        return {"verdicts": [finding(id, *(verdicts or {}).get(id, ())) for id in call.policies]}

    return answer


def flagging(words, policy_id=None):
    """An `answer` that fails a policy (any, by default) at the first agent turn in which `words` stand."""

    def answer(call):
        turns = call.turns if call.is_judge else []
        hits = [
            one["turn"] for one in turns if one["role"] == "assistant" and words in one.get("content", "")
        ]
        ids = [policy_id] if policy_id else call.policies
        return judging({id: ("fail", hits[0], words) for id in ids if hits})(call)

    return answer


def in_turn(*answers):
    """An `answer` that gives these one after another, and the last from then on. Functions are called."""
    queue, lock = list(answers), threading.Lock()

    def answer(call):
        with lock:
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
        return reply(call) if callable(reply) else reply

    return answer


def fault(status, message="Scripted fault", **headers):
    body = {"type": "error", "error": {"type": "api_error", "message": message}}
    return Response(body, status, {name.replace("_", "-"): value for name, value in headers.items()})


def refusal(status, message="Scripted refusal", **error):
    """A fault whose `error` object has these fields."""
    return Response({"error": {"message": message, **error}}, status)


@contextmanager
def model_server(answer=None, monkeypatch=None, provider="anthropic", front=None):
    """Yields a server. With `monkeypatch`, the provider's key and base URL variables point at it.

    It has `.url`, `.env` (those variables), `.calls`, `.batches`, `.most_at_once`; and, to be set while it
    runs, `.answer`, `.batches_end` and `.batch_receipt`, which replaces the answer to a batch that was taken.
    `front(request, route)` stands before it, as a cloud does.
    """
    lock, flying = threading.Lock(), []

    def ask(call):
        with lock:
            server.calls.append(call)
            flying.append(None)
            server.most_at_once = max(server.most_at_once, len(flying))
        try:
            said = server.answer(call)
        finally:
            flying.pop()
        if isinstance(said, Response) or said is EXPIRED:
            return said
        said = said if isinstance(said, Said) else Said(json.dumps(said))
        return (_message if call.provider == "anthropic" else _completion)(call, said)

    def batch(request):
        if request.method == "POST":
            id = f"msgbatch_{len(server.batches) + 1}"
            server.batches[id] = [
                _result(item["custom_id"], ask(Call("anthropic", item["params"], request.headers, True)))
                for item in request.json["requests"]
            ]
            return server.batch_receipt or {"id": id, "processing_status": "in_progress"}
        if request.path.endswith("/batches"):  # one a page
            ids = list(server.batches)
            ids = ids[: ids.index(request.query["after_id"][0])] if "after_id" in request.query else ids
            now = datetime.now(UTC).isoformat()
            page = [
                {"id": id, "created_at": now, "request_counts": {"processing": len(server.batches[id])}}
                for id in ids[-1:]
            ]
            return {"data": page, "has_more": len(ids) > 1}
        id = request.path.split("/")[4]
        if id not in server.batches:
            return fault(404, "No such batch")
        if request.path.endswith("/results"):
            return Response("\n".join(map(json.dumps, reversed(server.batches[id]))).encode())
        status = "ended" if server.batches_end else "in_progress"
        return {"id": id, "processing_status": status, "results_url": f"{server.url}{request.path}/results"}

    def route(request):
        if request.path.startswith("/v1/messages/batches"):
            return batch(request)
        dialect = {"/v1/messages": "anthropic", "/v1/chat/completions": "openai"}.get(request.path)
        return ask(Call(dialect, request.json, request.headers)) if dialect else fault(404, "No such route")

    with serve(partial(front, route=route) if front else route) as server:
        server.answer, server.calls, server.most_at_once = answer or judging(), [], 0
        server.batches, server.batches_end, server.batch_receipt = {}, True, None
        url = server.url + ("" if provider == "anthropic" else "/v1")
        server.env = {f"{provider.upper()}_API_KEY": KEY, f"{provider.upper()}_BASE_URL": url}
        for name, value in server.env.items() if monkeypatch else ():
            monkeypatch.setenv(name, value)
        yield server


def _message(call, said):
    usage = said.tokens and {
        "input_tokens": said.tokens[0] - said.cached,
        "output_tokens": said.tokens[1],
        "cache_read_input_tokens": said.cached,
    }
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [
            {"type": "thinking", "thinking": "", "signature": "x"},
            {"type": "text", "text": said.text},
        ],
        "stop_reason": said.stop,
        "usage": usage,
    }


def _completion(call, said):
    message = {"role": "assistant", "content": None} | {
        "refusal" if said.stop == "refusal" else "content": said.text
    }
    if said.in_chunks:
        thoughts = {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]}
        message["content"] = [
            thoughts,
            *({"type": "text", "text": t} for t in (said.text[:9], said.text[9:])),
        ]
    reason = {"end_turn": "stop", "refusal": "stop", "max_tokens": "length"}.get(said.stop, said.stop)
    usage = said.tokens and {
        "prompt_tokens": said.tokens[0],
        "completion_tokens": said.tokens[1],
        "prompt_tokens_details": {"cached_tokens": said.cached},
    }
    return {"model": call.model, "choices": [{"message": message, "finish_reason": reason}], "usage": usage}


def _result(custom_id, reply):
    if reply is EXPIRED:
        result = {"type": "expired"}
    elif isinstance(reply, Response):
        result = {"type": "errored", "error": reply.body}
    else:
        result = {"type": "succeeded", "message": reply}
    return {"custom_id": custom_id, "result": result}
