"""Finding the messages in what a model or an application was given, and in what it gave back."""

import re
from typing import Any

from agentregress.conversations.chunks import server_events, streamed_reply
from agentregress.conversations.dates import machine_time
from agentregress.conversations.messages import chat_messages, is_message, name_results, parse_messages
from agentregress.conversations.model import Message, Role, as_text
from agentregress.conversations.parts import is_parts, read_parts, unwrap_parts
from agentregress.conversations.values import Record, as_list, as_record, label, pick, unwrap

HISTORY_KEYS = (
    *("messages", "contents", "conversations", "conversation", "traj", "trajectory", "transcript", "turns"),
    *("dialogue", "dialog", "chat", "all_messages", "chat_history", "message_history", "history", "events"),
)
_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction", "system_prompt")
_QUESTION = (
    *("new_message", "user_message", "userMessage", "user_input", "user_query", "user_prompt", "user_msg"),
    *("question", "query", "message", "input", "prompt", "prompts", "task", "text", "content", "query_str"),
    *("inputText", "contents", "q"),
)
_ANSWER = (
    *("final_output", "final_answer", "answer", "reply", "response", "output", "output_text", "outputText"),
    *("completion", "message", "content", "text", "raw", "result", "return_values"),
)
_WRAPPERS = ("body", "request", "kwargs", "args", "inputs", "input", "params", "payload", "data", "state")
_REPLY_WRAPPERS = ("output", "outputs", "message", "messages", "response", "body", "result", "data", "update")

_SPEAKER = re.compile(r"^(system|user|human|assistant|ai|tool): ", re.IGNORECASE | re.MULTILINE)
_PRINTED_CALLS = re.compile(r"\[\{'(?:name|id)': ")


def request_messages(value: Any) -> list[Message]:
    """The messages of a request, its system prompt first. Empty if it holds none in a known shape."""
    if messages := chat_messages(value) or _listed(value := unwrap(value), "user"):
        return messages
    if isinstance(value, list):  # the arguments of a traced function
        return next(filter(None, map(request_messages, value[:4])), [])
    if not isinstance(value, dict):
        return []
    others = [key for key in _QUESTION if key in value and key != "contents"]
    history = next(filter(None, (_listed(value[key], "user") for key in HISTORY_KEYS if key in value)), [])
    latest = next(filter(None, (_listed(value[key], "user") for key in others)), [])
    if history and not any(key in value for key in ("messages", "contents")):  # the new turn is beside it
        question = question_in({key: value[key] for key in others})
        latest = latest or ([Message("user", question)] if question else [])
        history += [] if history[-1:] == latest[-1:] else latest
    if messages := history or latest:
        return messages if messages[0].role == "system" else system_messages(value) + messages
    return next(filter(None, (request_messages(value[key]) for key in _WRAPPERS if value.get(key))), [])


def prompt_messages(value: Any) -> list[Message]:
    """Like `request_messages`, for what is known to have gone to a model: bare text is a user's turn."""
    if messages := request_messages(value):
        return messages
    value = unwrap(value)
    if isinstance(value, dict) and value == {"content": "role"}:  # what a tracer leaves of an empty prompt
        return []
    question = question_in(value)
    if question and _SPEAKER.match(question):  # messages that a tracer has printed as one text
        pieces = _SPEAKER.split(question)[1:]
        turns = zip(pieces[::2], pieces[1::2], strict=True)
        return parse_messages([_printed(role, text.strip()) for role, text in turns])
    return [*system_messages(as_record(value)), Message("user", question)] if question else []


def _printed(role: str, text: str) -> Record:
    """LangChain prints the calls of a message after its text."""
    start = _PRINTED_CALLS.search(text) if role.lower() == "ai" else None
    if start and (calls := as_list(text[start.start() :])):
        return {"role": role, "content": text[: start.start()], "tool_calls": calls}
    return {"role": role, "content": text}


def system_messages(request: Record) -> list[Message]:
    value = pick(request, *_SYSTEM) or pick(as_record(request.get("config")), *_SYSTEM)
    value = value.get("parts", value) if isinstance(value, dict) else unwrap_parts(value)
    text = " ".join(part for part in read_parts(value) if isinstance(part, str))
    return [Message("system", text)] if text else []


def reply_messages(value: Any) -> list[Message]:
    """The messages of a response. Empty if it holds none in a known shape."""
    if messages := chat_messages(value):
        return messages
    value = server_events(unwrap(value))
    if isinstance(value, list):
        listed = streamed_reply(value) or _listed(value, "assistant")
        return listed or [one for item in value for one in _nested_reply(item)]
    if not isinstance(value, dict):
        return []
    for key in ("choices", "candidates", "generations"):
        if options := as_list(value.get(key)):
            return name_results([message for option in options for message in _option(option)])
    if is_message(value):
        return parse_messages(value, "assistant")
    if pick(value, "tool_calls", "toolCalls", "function_call") or is_parts(value.get("content")):
        return parse_messages({**value, "role": "assistant"})
    return next(filter(None, (_nested_reply(value.get(key)) for key in (*_REPLY_WRAPPERS, "content"))), [])


def completion_messages(value: Any) -> list[Message]:
    """Like `reply_messages`, for what is known to have come from a model: anything else is its text."""
    if messages := reply_messages(value):
        return messages
    data = unwrap(value)
    if is_parts(data):
        return parse_messages({"role": "assistant", "content": data})
    if data in (None, "", [], {}):
        return []
    # A reply that is JSON is kept whole, since any field of it may be what a policy is about.
    wrapped = isinstance(data, dict) and (len(data) == 1 or not (isinstance(value, str) or _says_more(data)))
    text = (answer_in(data) if wrapped else None) or as_text(data if isinstance(data, str) else value)
    return [Message("assistant", text)]


def _says_more(data: Record) -> bool:
    """Whether a field besides the reply holds words, unlike the ids and counts that a wrapping has."""
    texts = (text for key, text in data.items() if isinstance(text, str) and not key.startswith("reasoning"))
    return any(" " in text and text != answer_in(data) and not machine_time(text) for text in texts)


def question_in(value: Any) -> str | None:
    """The user's words in the input of an application, whose shape is its own."""
    if isinstance(value, dict) and isinstance(value.get("body"), str):  # of a request, or of a letter
        value = {**value, "body": as_record(value["body"]) or None, "letter": value["body"]}
    return _text_in(value, _QUESTION + _WRAPPERS, ("question", "query", "message", "input", "request"))


def answer_in(value: Any) -> str | None:
    """The reply in the output of an application, whose shape is its own."""
    return _text_in(value, _ANSWER, ("reply", "answer", "response", "message"))


def _text_in(value: Any, keys: tuple[str, ...], endings: tuple[str, ...]) -> str | None:
    if isinstance(value, str):
        return value if value.strip() else None
    if is_parts(value):
        return " ".join(part for part in read_parts(value) if isinstance(part, str)) or None
    if isinstance(value, list):  # positional arguments, of which the longest text is the likeliest
        return max(filter(None, (_text_in(item, keys, endings) for item in value)), key=len, default=None)
    if not isinstance(value, dict):
        return None
    for key in (*keys, "messages", *(key for key in value if key.lower().endswith(endings))):
        if key in value and (text := _text_in(value[key], keys, endings)):
            return text
    sentences = [text for text in value.values() if isinstance(text, str) and " " in text]
    return sentences[0] if len(sentences) == 1 else None


def _listed(value: Any, role: Role, levels: int = 4) -> list[Message]:
    """`value` as messages if it is one, or a list that has some, within a few `levels` of lists."""
    if value is None:
        return []
    if messages := chat_messages(value):
        return messages
    value = unwrap(value)
    if is_message(value):
        return parse_messages([value], role)
    if not isinstance(value, list) or not value:
        return []
    if isinstance(value[0], list) and not is_message(value[0]):
        return _listed(value[0], role, levels - 1) if levels else []
    items = [item for item in map(unwrap, value) if isinstance(item, dict) or is_message(item)]
    if not any(map(is_message, items)):
        return []
    are_parts = all(isinstance(item, dict) and "role" not in item and is_parts([item]) for item in items)
    return parse_messages(
        {"role": role, "content": items} if are_parts and role == "assistant" else items, role
    )


def _nested_reply(value: Any) -> list[Message]:
    return reply_messages(value) if isinstance(value, dict | list) else []


def _option(option: Any) -> list[Message]:
    """One choice, candidate or generation."""
    if isinstance(option, list):
        return [message for item in option for message in _option(item)]
    fields = as_record(option)
    fields = as_record(fields.get("kwargs")) or fields
    message = pick(fields, "message", "delta", "content")
    if isinstance(message, dict):
        return parse_messages(message, "assistant")
    text = label(fields, "text", "message", "content")
    return [] if text is None else [Message("assistant", text)]
