"""Why an expression came out as it did: the values that decided it, or the part that cannot be evaluated."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from agentregress.conversations.model import as_text
from agentregress.errors import closest
from agentregress.policies.rules.where.operators import OPERATORS, SEARCHES, is_quoted_number
from agentregress.policies.rules.where.reads import HISTORIES, Source
from agentregress.policies.rules.where.tree import COMPARISONS, Node
from agentregress.text.nested import leaves
from agentregress.words import clip

if TYPE_CHECKING:
    from agentregress.policies.rules.where.expression import Expression

_WIDTH = 60
_LONGEST_LABEL = 40
_MOST = 4  # facts in one explanation
_OPPOSITES = {"==": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "in": "not in"}
_KINDS = {dict: "a map", list: "a list", str: "text", bool: "true or false", type(None): "null"}
_FAILED = object()


class Reasons:
    """Evaluates the parts of an expression on one event's values."""

    def __init__(self, expression: "Expression", values: Mapping[Source, Any]) -> None:
        self._expression = expression
        self._context = expression.context(values)

    def deciding_values(self) -> str:
        """Such as 'amount 180 > total 120'."""
        return ", ".join(list(dict.fromkeys(self._facts(self._expression.tree)))[-_MOST:])

    def failure(self, missing: Mapping[str, str]) -> str:
        """`missing` says, for each variable that has no value, why."""
        node = self._expression.tree
        if (value := self._value(node)) is not _FAILED:
            return f"it gives {_kind(value)}, not true or false"
        while part := self._failing_part(node):
            node = part
        if node.op == "name":
            return missing.get(node.name, f"{node} has no value")
        values = [self._value(part) for part in node.parts]
        if node.op == "call" and node.name == "has":
            node, values = node.parts[0], [self._value(node.parts[0].parts[0])]
        if node.op in ("field", "index") and isinstance(values[0], dict):
            key = node.name or values[1]
            nearest = closest(str(key), map(str, values[0]))
            advice = (
                f"Did you mean '{nearest}'?" if nearest else "If it may be absent, test it with has() or 'in'"
            )
            return f"{_code(node.parts[0])} has no field {_show(key) or 'of that name'}. {advice}"
        operands = [
            f"{_code(part)} is {' '.join(filter(None, [_kind(value), self._shown(part) and _detail(value)]))}"
            for part, value in zip(
                node.parts[: 1 if node.op in ("macro", "field") else None], values, strict=False
            )
            if not _is_literal(part)
        ]
        failure = f"{_code(node)} does not work{' when ' * bool(operands)}{' and '.join(operands)}"
        return ". ".join(filter(None, [failure, _advice(node, values)]))

    def _value(self, node: Node) -> Any:
        try:
            return self._expression.evaluate(node, self._context)
        except Exception:
            return _FAILED

    def _items(self, macro: Node) -> Iterator[Any]:
        """Binds the macro's variable to each item in turn."""
        items = self._value(macro.parts[0])
        for item in items if isinstance(items, list | dict) else ():
            self._context.add_variable(macro.variable, item)
            yield item

    def _failing_part(self, node: Node) -> Node | None:
        parts = node.parts
        if node.op == "call" and node.name == "has":
            parts = parts[0].parts
        elif node.op == "?" and isinstance(condition := self._value(parts[0]), bool):
            parts = (parts[1 if condition else 2],)
        elif node.op == "macro" and self._value(parts[0]) is not _FAILED:
            bodies = (body for _ in self._items(node) for body in parts[1:])
            return next((body for body in bodies if self._value(body) is _FAILED), None)
        return next((part for part in parts if self._value(part) is _FAILED), None)

    def _facts(self, node: Node) -> list[str]:
        value, parts = self._value(node), node.parts
        if node.op == "!":
            return self._facts(parts[0])
        if node.op in ("&&", "||"):
            if value == (node.op == "||"):
                parts = tuple(part for part in parts if self._value(part) is value)[:1]
            return [fact for part in parts for fact in self._facts(part)]
        if node.op == "?":
            return self._facts(parts[1 if self._value(parts[0]) else 2]) or self._facts(parts[0])
        if node.op == "macro" and node.name in ("exists", "all"):
            return self._facts_of_item(node)
        if node.op in COMPARISONS:
            if parts[0].op == "call" and parts[0].name == "size" and self._value(parts[0].parts[0]) == []:
                return self._why_empty(parts[0].parts[0])
            return [self._comparison(node.op if value else _OPPOSITES[node.op], *parts)]
        if _is_literal(node):
            return []
        subject = parts[0] if node.op == "call" and parts and node.name != "has" else None
        shown = subject and self._shown(subject)
        return [f"{_code(node)} is {as_text(value)}{f' for {shown}' if shown else ''}"]

    def _facts_of_item(self, macro: Node) -> list[str]:
        """Those of the item that decided, or else of the last that came nearest to deciding."""
        over, body = macro.parts
        scored = [(self._nearness(body, macro.name != "all"), item) for item in self._items(macro)]
        if not scored:
            return self._why_empty(over)
        self._context.add_variable(macro.variable, max(reversed(scored), key=lambda pair: pair[0])[1])
        if not (over.op == "call" and over.name == "lists.range" and body.op in ("&&", "||")):
            return self._facts(body)
        # That a place lies within a list is a guard, and says nothing of the agent.
        guards = [
            one for one in body.parts if one.op in COMPARISONS and one.parts[0].source == macro.variable
        ]
        noise = {fact for guard in guards for fact in self._facts(guard)}
        facts = self._facts(body)
        return [fact for fact in facts if fact not in noise] or facts

    def _why_empty(self, node: Node) -> list[str]:
        if node.op == "call" and node.name in HISTORIES:
            noun = "result from" if node.name == "results" else "call to"
            return [f"no earlier {noun} {clip(self._value(node.parts[0]), _WIDTH)}"]
        if node.op == "call" and node.name == "latest":
            return self._why_empty(node.parts[0])
        if node.op == "macro" and node.name == "filter":
            return self._facts_of_item(node)
        return [f"{_code(node)} is empty"]

    def _nearness(self, body: Node, wanted: bool) -> float:
        """The share of the conditions that an item passes, from the left, on its way to `wanted`."""
        if self._value(body) is wanted:
            return 1
        if body.op == "macro" and body.name == ("exists" if wanted else "all"):
            return max((self._nearness(body.parts[1], wanted) for _ in self._items(body)), default=0)
        parts = body.parts if body.op == ("&&" if wanted else "||") else ()
        for passed, part in enumerate(parts):
            if (share := self._nearness(part, wanted)) < 1:
                return (passed + share) / len(parts)
        return 0

    def _comparison(self, op: str, left: Node, right: Node) -> str:
        is_namesake = _label(left) == _label(right)
        if op == "==" and (is_namesake or _is_literal(right)) and self._shown(left):
            return self._operand(left, clip(_label(left), _LONGEST_LABEL))
        sides = (self._operand(one, str(one) if is_namesake else _label(one)) for one in (left, right))
        return f" {op} ".join(sides)

    def _shown(self, node: Node) -> str:
        """Text that a function has cut or changed is left out, as masking would not recognise it."""
        value, inner = self._value(node), node.parts[0] if node.op == "index" else node
        is_changed = inner.op == "call" and inner.name not in HISTORIES and not _is_literal(node)
        return "" if is_changed and isinstance(value, str | list) else _show(value)

    def _operand(self, node: Node, label: str) -> str:
        if not (shown := self._shown(node)):
            return clip(label, _WIDTH)
        if _is_literal(node) or len(label) > _LONGEST_LABEL or node.op == "?":
            return shown
        return (
            f"{label} {shown}"
            if node.op in ("name", "field") or label.isidentifier()
            else f"{label} = {shown}"
        )


def _advice(node: Node, values: list[Any]) -> str:
    """The remedy for a part that fails on these operands."""
    kinds = {type(value) for value in values}
    if node.op in ("field", "macro"):
        kinds = {type(values[0])}
    if type(None) in kinds:
        return "Test for null first, with != null"
    if node.op == "field" and list in kinds:
        return "Go through a list with exists(x, ...)"
    if node.op == "in" and type(values[1]) is str:
        return "Search a text with contains()"
    if node.op not in OPERATORS and node.name not in SEARCHES:
        return "date() reads only ISO dates and times" if node.name == "date" else ""
    if any(is_quoted_number(leaf) for value in values for _, leaf in leaves(value)):
        return "Text is never a number: convert with double() for an amount, or string() for an id"
    if kinds & {datetime, timedelta}:
        return "Make a time with date(), and a duration with duration('24h')"
    return "Go through a list with exists(x, ...)" if list in kinds and node.op != "in" else ""


def _is_literal(node: Node) -> bool:
    return not any(one.op == "name" or (one.op == "call" and one.name in HISTORIES) for one in node.walk())


def _label(node: Node) -> str:
    """A field goes by its own name."""
    if node.op == "field":
        return node.name
    if node.op == "call" and node.name in ("date", "double", "int", "string") and node.parts:
        return _label(node.parts[0])
    return " ".join(node.rewritten(_label).split())


def _code(node: Node) -> str:
    return f"`{clip(str(node), _WIDTH)}`"


def _kind(value: Any) -> str:
    names = {**_KINDS, datetime: "a time", timedelta: "a duration"}
    return names.get(type(value), "a number")


def _detail(value: Any) -> str:
    shown = _show(value) if isinstance(value, str | float | int) else ""
    return shown and f"({shown})"


def _show(value: Any) -> str:
    """A value is shown whole or not at all, since masking cannot recognise a part of one."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat().removesuffix("+00:00").removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        hours = value / timedelta(hours=1)
        return f"{round(hours / 24, 2):g} days" if abs(hours) >= 48 else f"{round(hours, 2):g} hours"
    if isinstance(value, list):
        items = [_show(item) for item in value]
        text = f"[{', '.join(items)}]" if all(items) else ""
    elif isinstance(value, str):
        text = f'"{value}"'
    else:
        text = as_text(value) if value is None or isinstance(value, int) else ""
    return text if len(text) <= _WIDTH and text.isprintable() else ""
