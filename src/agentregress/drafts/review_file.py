"""Write drafts to a file for a person to review. It replaces no file, and no command loads it unasked."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count as counting
from pathlib import Path
from textwrap import wrap

from msgspec.structs import replace

from agentregress.drafts.model import Draft, Drafted
from agentregress.errors import InputError
from agentregress.files.disk import file_name
from agentregress.files.yaml_writer import to_yaml
from agentregress.policies.model import Policy
from agentregress.words import clip

FOLDER = Path("drafts")
_WIDTH = 110


def settle(drafted: Drafted, taken: Collection[str]) -> None:
    """Merge drafts that decide alike, and give the rest free ids: of two with one id, the last would win."""
    ids = set(taken)
    firsts: list[tuple[object, Draft]] = []
    for policy, draft in drafted.kept:
        decider = (policy.when, policy.rule, policy.judge, None if policy.rule else policy.text)
        if first := next((one for other, one in firsts if other == decider), None):
            first.sentences = list(dict.fromkeys([*first.sentences, *draft.sentences]))
            first.conversations += draft.conversations
            drafted.drafts = [one for one in drafted.drafts if one is not draft]
            continue
        firsts.append((decider, draft))
        names = (policy.id if number == 1 else f"{policy.id}_{number}" for number in counting(1))
        draft.policy = replace(policy, id=next(name for name in names if name not in ids))
        ids.add(draft.policy.id)


def check_destination(out: Path, loaded: Sequence[Path]) -> None:
    """`loaded` has the files and folders from which policies are read."""
    if out.exists() or out.is_symlink():
        raise InputError(f"{out} exists, and drafts never replace a file. Pass another --out.")
    if place := _loaded_from(out, loaded):
        raise InputError(
            f"{out} is in {place}, so the drafts would be in force before anyone has read them. "
            "Pass an --out elsewhere."
        )


def _loaded_from(path: Path, loaded: Sequence[Path]) -> Path | None:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    for place in loaded:
        for file, folder in (path.resolve(), place.resolve()), (path.absolute(), place.absolute()):
            if file == folder or (is_yaml and file.is_relative_to(folder) and ".." not in file.parts):
                return place
    return None


def save(text: str, out: Path | None, name: str, loaded: Sequence[Path]) -> Path:
    """Write to `out`, or else to the first free name in `FOLDER`. A file with this very text is reused."""
    stem = file_name(name.lower())
    suffix = ".yaml.draft" if _loaded_from(FOLDER / f"{stem}.yaml", loaded) else ".yaml"
    numbered = (FOLDER / f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in counting(1))
    for path in [out] if out else numbered:
        try:
            if path.is_file() and path.read_bytes() == text.encode():
                return path
            if not (path.exists() or path.is_symlink()):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(text.encode())
                return path
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}. Pass another --out.") from None
    raise InputError(f"{out} exists, and drafts never replace a file. Pass another --out.")


def review_text(drafted: Drafted, policies: Path) -> str:
    head = (
        f"Drafted by a model from {drafted.source}. None of this is in force. Read each policy and its hits, "
        f"correct or delete what is wrong, and move the rest into {policies}."
    )
    lines = _comment(head)
    for error in drafted.errors:
        lines += _comment(f"Not complete: {error}")
    lines.append("policies:" if drafted.kept else "policies: []")
    for policy, draft in drafted.kept:
        notes = [line for note in findings(draft) for line in _comment(note, "  ")]
        listed = to_yaml({"policies": [_described(policy, draft, drafted)]}, compact=True)
        lines += [*notes, listed.removeprefix("policies:\n")]
    if drafted.refused:
        lines += _comment("Drafts that did not pass the checks:")
    for draft in drafted.refused:
        lines += ["#", *(line for problem in draft.problems for line in _comment(problem))]
        lines += [f"#     {_printable(line)}".rstrip() for line in draft.yaml.strip().splitlines()]
    if drafted.uncovered:
        lines += ["", *_comment("Sentences that no policy covers:")]
    for one in drafted.uncovered:
        lines += _comment(f"- line {one.sentence.line}: {one.sentence.text} ({one.reason})")
    return "\n".join(lines).rstrip() + "\n"


def findings(draft: Draft, with_hits: bool = True) -> Iterator[str]:
    """What a reviewer should know of a draft that passed the checks."""
    if draft.unchecked:
        yield f"Its examples were not run. {draft.unchecked}"
    yield str(draft.trial)
    yield from (f"- {clip(str(hit), 300)}" for hit in draft.trial.hits if with_hits)


def _described(policy: Policy, draft: Draft, drafted: Drafted) -> Policy:
    """The source goes into `description`, so that it stays with the policy once that is accepted."""
    origin = [f'{drafted.source}, line {one.line}: "{one.text}"' for one in draft.sentences]
    origin += [f"Proposed from {', '.join(draft.conversations)}."] * bool(draft.conversations)
    return replace(policy, description="\n".join(origin))


def _comment(text: str, margin: str = "") -> list[str]:
    first = f"{margin}# "
    later = first + "  " * text.startswith("- ")
    return wrap(
        _printable(text), _WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
    )


def _printable(text: str) -> str:
    """Nothing in it can end a comment, or make the file unreadable."""
    return "".join(character if character.isprintable() else " " for character in text)
