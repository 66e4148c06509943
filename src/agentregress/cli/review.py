"""What `triage --html` and `label --html` share."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from agentregress.project import Project

if TYPE_CHECKING:
    from agentregress.reports.review import Item

Html = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Write a page on which to review them in a browser.")
]


def write_page(
    path: Path, items: "Sequence[Item]", project: Project, inputs: Mapping[str, Sequence[object] | None]
) -> int:
    """Returns how many items the page has. `inputs` are the options that named the traces."""
    from agentregress.reports.review import write_review_page
    from agentregress.reports.terminal import note
    from agentregress.words import count

    shown = [item for item in items if item.conversation.has_agent_turn]
    if len(shown) < len(items):
        note(f"Left out {count(len(items) - len(shown), 'conversation')} with no agent turn to label.")
    given = {**inputs, "--db": [project.db], "--policies": [project.policies_path]}
    given["--config"] = [project.settings] if isinstance(project.settings, Path) else None
    options = [part for name, values in given.items() for one in values or () if one for part in (name, one)]
    write_review_page(path, shown, project.config.masking, [str(part) for part in options])
    note(f"Wrote {path} with {len(shown):,} to review. Open it in a browser.")
    if shown and not project.config.masking.hides_personal_data("export"):
        note("It holds the conversations unmasked, so keep it out of git.")
    return len(shown)
