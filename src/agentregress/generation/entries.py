"""A one-turn incident as an entry of a prompt-and-assert file."""

from pathlib import Path

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.generation.drafting import draft
from agentregress.generation.generator import GenerationResult, Job, outcome_of
from agentregress.llm.models import Models
from agentregress.masking.leftovers import final_marks
from agentregress.testfiles.prompt_suites.suite import Entry
from agentregress.testfiles.prompt_suites.writing import add_entry


def write_entry(job: Job, path: Path, config: Config, models: Models | None) -> GenerationResult:
    name = f"{job.policy.id} ({job.incident_id})"
    drafts = (
        draft(name, job.incident_id, violation, job.policy, config, models=models)
        for violation in job.violations
    )
    found = next((one for one in drafts if one and not one.recording.lead_up), None)
    if found is None:
        remedy = "It takes more than one user message. Generate it without --regression."
        return outcome_of(job, "skipped", note=remedy)
    prompt, origin = found.recording.trigger.text, found.frame.origin
    entry = Entry(display_name=name, prompt=prompt, assertion=found.policy.text, origin=origin)
    marks = final_marks(entry, found.frame.stand_ins or "", config.masking)
    version = add_entry(path, replace(entry, stand_ins=marks))
    outcome = outcome_of(job, "written" if version else "covered", path)
    return replace(outcome, test_id=name, note=version and f"The file is now at version {version}.")
