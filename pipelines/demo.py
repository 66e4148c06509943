"""The whole loop, on an example agent. No model is used, whatever keys the environment holds."""

from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from importlib.resources import files
from itertools import count
from pathlib import Path

import msgspec

from agentregress import times
from agentregress.agents.python import FunctionAgent
from agentregress.errors import InputError
from agentregress.files.disk import write_atomically
from agentregress.generation.generator import GenerationResult
from agentregress.incidents.model import Incident
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.incidents import list_incidents, update_incidents
from agentregress.pipelines.ingest import IngestReport, ingest
from agentregress.pipelines.replay import replay
from agentregress.pipelines.score_store import score_store
from agentregress.project import AgentOptions, Project
from agentregress.replay.results import SuiteResult
from agentregress.starter.demo import support_agent
from agentregress.starter.demo.traffic import hold_conversations

TRAFFIC = Path("conversations.jsonl")
_SETTINGS = """\
# The agent that 'generate' and 'test' talk to. Its fixed version is support_agent.py:mended.
agent:
  python: support_agent.py:buggy
  live_tools: [get_price]  # it looks prices up by itself, which does no harm
"""


@contextmanager
def demo_project(wanted: Path) -> Iterator["Demo"]:
    """Create the demo's folder.

    Works inside the new folder, so that the paths in its store hold for a user who goes on there.
    """
    folder = _new_folder(wanted)
    with chdir(folder):
        _copy("agentregress.starter.demo", "support_agent.py", Path())
        for name in "general.yaml", "support.yaml":
            _copy("agentregress.templates", name, Path("policies"))
        write_atomically(Path("agentregress.yaml"), _SETTINGS)
        yield Demo(folder)


class Demo:
    """The steps of the demo. Call them in the order in which they are defined."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._project = Project(rules_only=True, use_models=False)
        self._store = self._project.store

    def ingest(self) -> IngestReport:
        held = list(hold_conversations(FunctionAgent(support_agent.buggy)))
        write_atomically(TRAFFIC, msgspec.json.Encoder().encode_lines(held))
        return ingest([str(TRAFFIC)], self._store, self._project.config)

    def score(self) -> list[Incident]:
        score_store(self._store, self._project.policies, self._project.scorer)
        update_incidents(self._store, times.now())
        return list_incidents(self._store, times.now())

    def generate(self) -> list[GenerationResult]:
        with self._project.connect() as agent:
            generation = Generation.of(self._project, agent)
            return generation.from_store(self._store, self._project.policies, times.now())

    def test(self, version: str) -> SuiteResult:
        project = replace(self._project, agent=AgentOptions(python=f"support_agent.py:{version}"))
        with project.connect() as agent:
            return replay(project.tests(), agent, project)


def _copy(package: str, name: str, folder: Path) -> None:
    write_atomically(folder / name, files(package).joinpath(name).read_bytes())


def _new_folder(wanted: Path) -> Path:
    """`wanted`, or a numbered sibling: whatever is there already may hold the user's own changes."""
    for number in count(1):
        folder = wanted if number == 1 else Path(f"{wanted}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        except OSError as error:
            raise InputError(f"{folder}: cannot be made: {error.strerror}. Run it elsewhere.") from None
        break
    return folder
