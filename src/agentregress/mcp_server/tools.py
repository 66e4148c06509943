"""The tools. Their docstrings are what the assistant reads.

The agent, the suite and the policies come from the project's config, which is read anew on every call. No
argument can name a program to run, a host to call, or a place to write outside the export root.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from agentregress import api, times
from agentregress.conversations.model import as_text, stable_hash
from agentregress.errors import InputError
from agentregress.mcp_server.delivery import deliver, export_root
from agentregress.pipelines import bundles
from agentregress.pipelines.baselines import Baselines
from agentregress.pipelines.generate import Generation, check_new_tests
from agentregress.pipelines.history import load_stored
from agentregress.pipelines.incidents import list_incidents, update_incidents
from agentregress.pipelines.regression import run_regression
from agentregress.pipelines.replay import ReplayOptions, replay
from agentregress.policies.tally import Scored
from agentregress.project import Project
from agentregress.replay.results import SuiteResult
from agentregress.replay.selection import SuiteFilter
from agentregress.replay.suite import read_tests, suite_paths
from agentregress.reports import findings
from agentregress.reports.exports import SUFFIXES, Format, export
from agentregress.reports.incidents import backlog_warnings
from agentregress.reports.masked import masked, masked_score
from agentregress.reports.nightly.masked_incidents import mask_incidents
from agentregress.store.verdicts import count_backlog
from agentregress.testfiles.bundles.bundle import parse_bundle, read_bundle
from agentregress.testfiles.bundles.plan import ImportMode
from agentregress.words import clip

Answer = dict[str, Any]
Tool = TypeVar("Tool", bound=Callable[..., Answer])
READ_ONLY: set[str] = set()  # the names of the tools that write nothing
_MOST = 50


def read_only(tool: Tool) -> Tool:
    READ_ONLY.add(tool.__name__)
    return tool


@dataclass(frozen=True)
class Tools:
    config_path: Path | None
    db: Path | None

    def score_trace(self, trace: str, rules_only: bool = False) -> Answer:
        """Check a trace file, a folder, or a URI such as langfuse://trace/ID against the project's policies.

        status is pass, fail, or error, which means that it could not be told and is never a pass.
        """
        conversations = api.load(not_stdin(trace), config=self.config_path)
        result = api.score(conversations, rules_only=rules_only, config=self.config_path, db=self.db)
        worst = sorted(result.scores, key=lambda score: ("fail", "error", "pass").index(score.status))
        masking = self._project().config.masking
        return {
            "status": ("pass", "fail", "error")[result.exit_code],
            "total": len(worst),
            "conversations": [Scored.of(masked_score(score, masking))._asdict() for score in worst[:_MOST]],
            "policies_left_out": result.policies_left_out,
        }

    def list_incidents(self, limit: int = _MOST) -> Answer:
        """List the stored violations, grouped by cause, worst first.

        warnings say how much of the store is unchecked: a short list then does not mean that all is well.
        """
        project, now = self._project(), times.now()
        store = project.store
        update_incidents(store, now)
        incidents = list_incidents(store, now)
        entries = mask_incidents(store, [(one, None) for one in incidents[:limit]], project.config.masking)
        with store.read() as db:
            warnings = list(backlog_warnings(*count_backlog(db)))
        return {
            "total": len(incidents),
            "incidents": [entry.incident for entry in entries],
            "warnings": warnings,
        }

    def generate_tests(self, incident_ids: list[str] | None = None, trace: str | None = None) -> Answer:
        """Write a test for the given incidents, for the violations in a trace, or for every open incident.

        If the project has an agent, each test is proven against it and shortened. `left` gives the lines
        that might hold personal data: have them looked at before a commit.
        """
        if incident_ids and trace is not None:
            raise InputError("Give either incident_ids or trace.")
        project = self._project()
        with project.connect_if_configured() as agent:
            generation = Generation.of(project, agent)
            if trace is None:
                outcomes, more = generation.from_project(project, times.now(), incident_ids or ()), {}
            else:
                outcomes, unchecked = generation.from_source(not_stdin(trace), project)
                more = {"could_not_check": sorted(unchecked)}
        left = [file.left for file in check_new_tests(outcomes, project.config.masking) if file.leftovers]
        return {"tests": outcomes, **more} | ({"left": left} if left else {})

    @read_only
    def list_tests(self, tags: list[str] | None = None) -> Answer:
        """List the project's tests, or those with any of the tags."""
        tests = [
            {
                "id": test.id,
                "severity": test.level,
                "tags": test.tags,
                "enabled": test.enabled,
                "file": str(path),
            }
            for path, test in read_tests(suite_paths(None, self._project().config))
            if not tags or set(tags) & set(test.tags)
        ]
        return {"tests": tests}

    def run_tests(self, tags: list[str] | None = None, ids: list[str] | None = None) -> Answer:
        """Run all enabled tests against the project's agent, or those with any of the tags or ids.

        A test that did not pass has details. export_results gives the whole report.
        """
        project = self._project()
        tests, how = project.tests(), ReplayOptions(SuiteFilter(ids or (), tags or ()))
        with project.connect() as agent:
            result = replay(tests, agent, project, how)
        return _summary(masked(result, project.config.masking))

    def run_regression_suites(self, handbook: str | None = None) -> Answer:
        """Run the prompt-and-assert suites in regression/. This costs judge calls, so do it only when asked.

        handbook is a folder of docs, from which the hint for each failure then quotes.
        """
        project, folder = self._project(), Path(handbook) if handbook else None
        with project.connect() as agent:
            suites, result = run_regression(None, folder, agent, project, ReplayOptions(), mask=True)
        return {"run_id": result.id, "status": result.status, "suites": suites}

    def export_results(
        self, format: Format = "markdown", run: str = "last", save_to: str | None = None
    ) -> Answer:
        """Export a test run: last, last~1, or a run_id. Markdown fits a pull request's comment.

        It comes back as content; or, if save_to is given or it is too large, as a file at saved_to.
        """
        project = self._project()
        result = load_stored(run, project.store)
        return deliver(export(result, format, project.config), save_to, f"run-{result.id}{SUFFIXES[format]}")

    @read_only
    def list_baselines(self, test_id: str | None = None) -> Answer:
        """List the snapshot baselines of one test, or of all."""
        return {"baselines": Baselines(self._project()).listed(test_id)}

    def capture_baseline(self, test_id: str) -> Answer:
        """Play a test once and save the run as its current baseline.

        If the run differs from the current baseline, saved_to is null: show the drift to the user, and call
        accept_baseline if they want it.
        """
        project = self._project()
        with project.connect() as agent:
            return {"comparison": Baselines(project).capture(test_id, agent)}

    def diff_baseline(self, test_id: str) -> Answer:
        """Play a test once and list how the run differs from its current baseline."""
        project = self._project()
        with project.connect() as agent:
            return {"comparison": Baselines(project).diff(test_id, agent)}

    def accept_baseline(self, test_id: str) -> Answer:
        """Make the run whose drift was last shown the test's current baseline."""
        return {"comparison": Baselines(self._project()).accept(test_id)}

    def delete_baselines(self, test_id: str, numbers: list[int]) -> Answer:
        """Delete baselines of a test, by the numbers that list_baselines gives."""
        return {"deleted": Baselines(self._project()).delete(test_id, numbers)}

    def keep_only_current_baseline(self, test_id: str) -> Answer:
        """Delete every baseline of a test but the current one."""
        return {"deleted": Baselines(self._project()).keep_only_current(test_id)}

    def export_tests(
        self, tags: list[str] | None = None, save_to: str | None = None, include_sensitive: bool = False
    ) -> Answer:
        """Export test definitions as a portable bundle: all, or those with any of the tags.

        It comes back as content; or, if save_to is given or it is too large, as a file at saved_to. Set
        include_sensitive only if the user agrees to unmasked data.
        """
        text, number = bundles.export_tests(
            self._project().config, None, tags or (), include_sensitive=include_sensitive
        )
        return {"tests": number} | deliver(text, save_to, f"tests-{stable_hash(text)[:8]}.json")

    @read_only
    def preview_import(
        self,
        path: str | None = None,
        bundle: str | Answer | None = None,
        mode: ImportMode = "fail_on_conflict",
    ) -> Answer:
        """Count what import_tests would add, update, skip, refuse and warn of. Nothing is written."""
        return self._import(path, bundle, mode, preview=True)

    def import_tests(
        self,
        path: str | None = None,
        bundle: str | Answer | None = None,
        mode: ImportMode = "fail_on_conflict",
    ) -> Answer:
        """Add a bundle's tests to the project's suite: all, or none if there is an error (see applied).

        Give the bundle's content, or its path, which if relative is under the export root.
        """
        return self._import(path, bundle, mode, preview=False)

    def _import(
        self, path: str | None, bundle: str | Answer | None, mode: ImportMode, preview: bool
    ) -> Answer:
        if (path is None) == (bundle is None):
            raise InputError("Give either path or bundle.")
        entries = read_bundle(export_root() / path) if path else parse_bundle(as_text(bundle), "bundle")
        return bundles.import_tests(entries, self._project().config, None, mode, preview=preview).summary()

    def _project(self) -> Project:
        return Project(self.config_path, self.db)


def not_stdin(trace: str) -> str:
    if trace == "-":
        raise InputError("Standard input carries the protocol here. Name a file.")
    return trace


def _summary(result: SuiteResult) -> Answer:
    return {
        "run_id": result.id,
        "status": result.status,
        "summary": f"{findings.outcome(result)}. {findings.totals(result)}",
        "notes": findings.notes(result),
        "tests": [
            {"id": test.test_id, "status": test.status, "passed": test.ratio}
            | ({} if test.status == "pass" else {"details": clip(findings.details(test), 600)})
            for test in result.tests
        ],
    }
