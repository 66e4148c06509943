"""Classify the spans of a trace by role. An episode is one request to the application."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from msgspec.structs import replace

from agentregress.conversations.model import as_text
from agentregress.conversations.spans import NEVER, Span, tool_arguments
from agentregress.conversations.transcript import entries_of
from agentregress.conversations.values import unwrap

_TURN = re.compile(r"turn[ _-]?\d+\b.*", re.IGNORECASE)


@dataclass
class Episode:
    """Every list is in order of time, except that wrappers go from the outermost inwards."""

    calls: list[Span] = field(default_factory=list)  # of the model of the agent that the user talks to
    nested: list[Span] = field(default_factory=list)  # the model calls and tool runs inside a tool
    tools: list[Span] = field(default_factory=list)
    entrances: list[Span] = field(default_factory=list)  # wrappers whose input may be the user's request
    exits: list[Span] = field(default_factory=list)  # wrappers whose output may be the reply


def in_time(span: Span) -> tuple[datetime, bool, int, int, datetime, str]:
    """Order spans by time.

    Clocks are coarse, so ties are common: a model goes before its tool, and a short history first.
    """
    tool_last = span.kind == "tool" and span.started_at is not None
    return (
        span.started_at or NEVER,
        tool_last,
        span.order,
        len(span.input),
        span.ended_at or NEVER,
        span.span_id,
    )


class Trace:
    """The spans of one trace, as a tree. They must have distinct ids, and are not changed."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = _with_tools_marked(_with_logs_folded(sorted(spans, key=in_time)))
        self._by_id = {span.span_id: span for span in self.spans}
        self._whole = [span for span in self.spans if span.kind == "trace"]

    def ancestors(self, span: Span) -> list[Span]:
        """From the parent outwards."""
        found = {span.span_id: span}
        while (parent := self._by_id.get(span.parent_id or "")) and parent.span_id not in found:
            found[parent.span_id] = span = parent
        return list(found.values())[1:]

    @property
    def lacks_spans(self) -> bool:
        """One missing parent above all the work is normal: the trace began in another service."""
        if any(child not in self._by_id for span in self.spans for child in span.child_ids):
            return True
        work = [span for span in self.spans if span.kind in ("model", "tool")]
        tops = [[span, *self.ancestors(span)][-1] for span in work]
        if any(
            top.parent_id and top.kind in ("model", "tool") and not self._has_children(top) for top in tops
        ):
            return True
        return len({top.parent_id for top in tops}) > 1

    def _has_children(self, span: Span) -> bool:
        return any(other.parent_id == span.span_id for other in self.spans)

    def episodes(self) -> Iterator[Episode]:
        whole = self._work()
        work = sorted(whole.calls + whole.tools, key=in_time)
        if not work:
            yield from self._bare_episodes()
            return
        # One trace may hold several requests: runs of the same agent, under a root that has no input.
        runs: list[tuple[Span | None, Episode]] = []
        nested = {span.span_id for span in whole.nested}
        for span in sorted(work + whole.nested, key=in_time):
            given = [one for one in reversed(self.ancestors(span)) if one.input or one.input_text]
            entrance = next(filter(_is_turn, given), given[0] if given else None)
            if not runs or _is_rerun(runs[-1][0], entrance):
                runs.append((entrance, Episode()))
            episode = runs[-1][1]
            if span.span_id in nested:
                episode.nested.append(span)
            else:
                (episode.tools if span.kind == "tool" else episode.calls).append(span)
        for entrance, episode in runs:
            own = episode.calls or episode.tools or episode.nested
            outermost = self._whole if len(runs) == 1 else []
            episode.entrances = outermost + self._wrappers(own[0])
            episode.exits = outermost + self._wrappers(own[-1])
            if (
                entrance and _is_turn(entrance) and len(runs) > 1
            ):  # those above it are about the whole session
                above = {one.span_id for one in self.ancestors(entrance)}
                episode.entrances = [one for one in episode.entrances if one.span_id not in above]
                episode.exits = [one for one in episode.exits if one.span_id not in above]
            yield episode

    def _bare_episodes(self) -> Iterator[Episode]:
        """Of a trace that has only what the application was given and gave back."""
        wrappers = [span for span in self.spans if span.kind in ("step", "trace")]
        wrappers.sort(key=lambda span: (span.kind != "trace", len(self.ancestors(span))))
        given = [span for span in wrappers if span.input or span.input_text]
        first = next(filter(_is_turn, given), given[0] if given else None)
        runs = [span for span in wrappers if span is first or _is_rerun(first, span)]
        for own in [[run] for run in runs] if len(runs) > 1 else [wrappers]:
            yield Episode(entrances=own, exits=own)

    def _wrappers(self, span: Span) -> list[Span]:
        wrappers = []
        for ancestor in reversed(self.ancestors(span)):
            if ancestor.kind == "tool":
                break
            wrappers.append(ancestor)
        return wrappers

    def _work(self) -> Episode:
        """The model calls and tool runs, each once however many layers recorded it."""
        work = Episode()
        models: list[tuple[Span, list[Span], bool]] = []
        for span in self.spans:
            if span.kind not in ("model", "tool"):
                continue
            above = self.ancestors(span)
            tool = next((index for index, one in enumerate(above) if one.kind == "tool"), None)
            if span.kind == "tool":
                if tool is None:
                    work.tools.append(span)
                elif not _is_same_run(above[tool], span):
                    work.nested.append(span)
            elif not any(one.kind == "aside" for one in above):
                models.append((span, [one for one in above[:tool] if one.kind == "model"], tool is not None))
        inner = defaultdict(list)
        for span, layers, _ in models:
            for layer in layers if span.input or span.output else ():
                inner[layer.span_id].append(span)
        for span, layers, is_nested in models:
            if span.span_id in inner or not (span.input or span.output or not any(map(_has_content, layers))):
                continue
            for layer in layers:
                if len(inner[layer.span_id]) == 1:
                    span = replace(span, input=span.input or layer.input, output=span.output or layer.output)
            calls = work.nested if is_nested else work.calls
            if not (calls and _is_same_call(calls[-1], span)):
                calls.append(span)
        return work


def _has_content(span: Span) -> bool:
    return bool(span.input or span.output)


def _is_rerun(first: Span | None, second: Span | None) -> bool:
    if first is None or second is None or first is second:
        return False
    is_new = (first.input, first.input_text) != (second.input, second.input_text)
    is_next_turn = _is_turn(first) and _is_turn(second)
    return first.parent_id == second.parent_id and (is_next_turn or (is_new and first.name == second.name))


def _is_turn(span: Span) -> bool:
    """One trace may hold a whole session, with a numbered span for each of the user's turns."""
    return bool(_TURN.fullmatch(span.name))


def _is_same_run(outer: Span, inner: Span) -> bool:
    """A framework and an MCP client may both record one run of a tool."""
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    return outer.name == inner.name


def _is_same_call(first: Span, second: Span) -> bool:
    """Two instrumentations of one client record a call side by side."""
    if not (second.started_at and first.ended_at and second.started_at < first.ended_at and second.output):
        return False
    return all(
        [entry.key for entry in entries_of(one)] == [entry.key for entry in entries_of(other)]
        for one, other in ((first.output, second.output), (first.input, second.input))
    )


def _with_logs_folded(spans: list[Span]) -> list[Span]:
    logs = defaultdict(list)
    for span in spans:
        if span.kind == "log":
            logs[span.parent_id or ""].append(span)
    if not logs:
        return spans
    owners = {span.span_id: span for span in spans if span.kind != "log"}
    for id, records in logs.items():
        records.sort(key=lambda record: record.span_id)  # which has the time in nanoseconds
        given = [message for record in records for message in record.input]
        returned = [message for record in records for message in record.output]
        owner = owners.get(id) or replace(
            records[0], span_id=id, kind="model", parent_id=None, input=[], output=[]
        )
        if owner.kind == "tool":
            arguments, result = (next((one.content for one in side), None) for side in (given, returned))
            owner = replace(
                owner, input_text=owner.input_text or arguments, output_text=owner.output_text or result
            )
        else:
            kind = "step" if owner.kind == "plumbing" else owner.kind
            owner = replace(owner, kind=kind, input=owner.input or given, output=owner.output or returned)
        owners[id] = owner
    return sorted(owners.values(), key=in_time)


def _with_tools_marked(spans: list[Span]) -> list[Span]:
    """Older instrumentation records a tool as a plain step, which has the name that a model called."""
    called = {call.name for span in spans for message in span.output for call in message.tool_calls}
    called -= {span.name for span in spans if span.kind == "tool"}
    parents = {span.parent_id for span in spans}

    def mark(span: Span) -> Span:
        result = span.output[0] if len(span.output) == 1 and span.output[0].role == "tool" else None
        names_itself = result and result.name == span.name and span.span_id not in parents
        is_root = span.parent_id is None and span.span_id in parents
        if span.kind != "step" or is_root or not (span.name in called or names_itself):
            return span
        arguments = span.input_text and as_text(tool_arguments(unwrap(span.input_text)))
        tool = replace(span, kind="tool", input=[], output=[], input_text=arguments)
        if result:
            tool.output_text, tool.call_id = result.content, result.tool_call_id
            tool.failed |= result.is_error
        return tool

    return [mark(span) for span in spans]
