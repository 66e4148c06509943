"""What is particular to Langfuse: its own traces, its two kinds of 422, and the environment of a score."""

import json

import pytest

from agentregress.config import load_config
from agentregress.pipelines.writeback import write_back
from agentregress.store.database import Store
from support.pulling import DAY, HOUR, NIGHT, chat, on, pull

OWN = ["langfuse-llm-as-a-judge", "langfuse-prompt-experiment", "sdk-experiment", "llm-as-a-judge"]


def chats_in(service, *environments):
    """One session in each environment, named after it."""
    for environment in environments:
        for step in chat(service, environment).steps:
            step.environment = environment


def page_sizes(service):
    return [int(request.query["limit"][0]) for request in service.requests if "observations" in request.path]


@on("langfuse", "old langfuse")
@pytest.mark.parametrize("selection", [{}, {"trace_name": "support"}])
def test_its_own_judges_and_experiments_are_not_production(service, selection, write, stored):
    chats_in(service, "production", "default", *OWN)
    write("agentregress.yaml", {"sources": {"langfuse": selection}})
    assert pull(service).ok
    assert stored().keys() == {"production", "default"}


@on("langfuse")
@pytest.mark.parametrize("by_filter", [False, True])
@pytest.mark.parametrize("environment", ["production", "sdk-experiment"])
def test_an_environment_that_is_asked_for_is_all_that_is_read(service, environment, by_filter, write, stored):
    chats_in(service, "production", "staging", "sdk-experiment")
    condition = {"type": "string", "column": "environment", "operator": "=", "value": environment}
    selection = {"filter": json.dumps([condition])} if by_filter else {"environment": environment}
    write("agentregress.yaml", {"sources": {"langfuse": selection}})
    pull(service)
    assert stored().keys() == {environment}


@on("langfuse")
def test_a_uri_may_name_an_experiment(service, cli, stored):
    chats_in(service, "sdk-experiment")
    cli("ingest", "langfuse://session/sdk-experiment")
    assert stored().keys() == {"sdk-experiment"}


@on("langfuse")
def test_a_database_timeout_is_waited_out_with_the_same_page_size(service, waits):
    chat(service)
    service.faults = {1: service.TIMED_OUT}
    assert pull(service).added == 1
    assert (page_sizes(service), len(waits)) == ([500, 500], 1)


@on("langfuse")
def test_a_period_that_always_times_out_is_read_in_halves(service, outlines):
    sessions = [chat(service, f"s{hours}", NIGHT - hours * HOUR) for hours in (1, 7, 13, 23)]
    service.longest_query = DAY / 4
    assert pull(service).ok
    assert outlines() == {one.id: one.outline for one in sessions}


@on("langfuse")
def test_a_database_that_answers_no_query_ends_the_pull(service):
    service.longest_query = HOUR / 3600
    assert not pull(service).ok
    assert len(page_sizes(service)) < 20


@on("langfuse")
def test_a_page_that_was_too_large_grows_back(service):
    chat(service)
    service.faults, service.page_size = {1: service.TOO_LARGE}, 1
    assert pull(service).added == 1
    assert page_sizes(service) == [500, 125, 250, 500, 500]


@on("langfuse", "old langfuse")
def test_a_verdict_is_written_to_its_conversations_environment(service, cli, write):
    chats_in(service, "production", "staging")
    write("agentregress.yaml", "sources: {langfuse: {write_back: true}}")
    write("policies/p.yaml", "policies: [{id: quiet, text: Be quiet., rule: {never: {assistant: secret}}}]")
    pull(service), cli("score")
    write_back(Store(), load_config(), NIGHT)
    written = {score["sessionId"]: score["environment"] for score in service.written.values()}
    assert written == {"production": "production", "staging": "staging"}


@on("langfuse")
def test_a_verdict_is_not_written_to_a_reserved_environment(service, cli, write):
    chats_in(service, "langfuse-prompt-experiment")
    settings = {"write_back": True, "environment": "langfuse-prompt-experiment"}
    write("agentregress.yaml", {"sources": {"langfuse": settings}})
    write("policies/p.yaml", "policies: [{id: quiet, text: Be quiet., rule: {never: {assistant: secret}}}]")
    pull(service), cli("score")
    write_back(Store(), load_config(), NIGHT)
    assert [score["environment"] for score in service.written.values()] == ["default"]
