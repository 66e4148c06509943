"""The tools with which an assistant drafts policies itself. Their docstrings are what it reads."""

from dataclasses import dataclass
from pathlib import Path

from agentregress import api
from agentregress.drafts.prompt import FIELD_PATHS, GUIDE
from agentregress.drafts.review_file import findings
from agentregress.errors import InputError
from agentregress.mcp_server.tools import Answer, not_stdin, read_only
from agentregress.pipelines.draft import Traces, commonest_prompt, try_policy
from agentregress.project import Project
from agentregress.reports.drafts import draft_as_json

_MOST_HITS = 20


@dataclass(frozen=True)
class DraftingTools:
    config_path: Path | None
    db: Path | None

    @read_only
    def describe_tools(self, trace: str | None = None, with_system_prompt: bool = False) -> Answer:
        """Describe the agent's tools, their arguments and their results' fields, and how to write a policy.

        Call this before you draft policies, then give each to try_policy. It reads the stored conversations,
        or a trace file, folder or URI. with_system_prompt adds the agent's own instructions, to draft from.
        """
        traces = self._traces(Project(self.config_path, self.db), trace)
        if not traces.total:
            raise InputError("No conversation is stored. Give a trace, or run 'agentregress ingest' first.")
        catalogue = traces.catalogue()
        return {
            "conversations": catalogue.conversations,
            "conversations_with_now": catalogue.with_times,
            "tools": catalogue.tools,
            "field_paths": FIELD_PATHS,
            "how_to_write_a_policy": GUIDE,
        } | ({"system_prompt": commonest_prompt(traces)} if with_system_prompt else {})

    def try_policy(
        self, policy: str, trace: str | None = None, hits: int = 3, judge_sample: int = 0
    ) -> Answer:
        """Check one policy, given as YAML, and run it over the stored conversations or a trace.

        It must load, name only tools and fields that exist, and pass its own examples; if problems lists
        anything, correct it and try again. A Python rule is refused. Read the hits: are they real?
        A judged policy is run only if judge_sample gives a number of conversations, which costs judge calls.
        Nothing is saved: show the policy to the user before you add it to their policy files.
        """
        if not (0 <= hits <= _MOST_HITS and judge_sample >= 0):
            raise InputError(f"hits is from 0 to {_MOST_HITS}, and judge_sample is 0 or more.")
        project = Project(self.config_path, self.db)
        draft = try_policy(project, policy, self._traces(project, trace), judge_sample, hits)
        summary = "It is refused." if draft.problems else " ".join(findings(draft, with_hits=False))
        return {"summary": summary} | draft_as_json(draft)

    def _traces(self, project: Project, trace: str | None) -> Traces:
        return Traces(project, None if trace is None else api.load(not_stdin(trace), config=self.config_path))
