"""Mask the conversations and explanations in a result."""

from msgspec.structs import replace

from agentregress.config.masking import MaskingConfig
from agentregress.masking.masker import Masker
from agentregress.policies.verdicts import Score, Verdict
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.run_result import RunResult


def masked(result: SuiteResult, config: MaskingConfig) -> SuiteResult:
    return replace(result, tests=[_masked_test(test, config) for test in result.tests])


def masked_score(score: Score, config: MaskingConfig) -> Score:
    masker = Masker(config, score.conversation, use="export")
    verdicts = [_masked_verdict(one, masker) for one in score.verdicts]
    return Score(masker.conversation(score.conversation), verdicts)


def _masked_verdict(one: Verdict, masker: Masker) -> Verdict:
    return replace(
        one,
        evidence=one.evidence and masker.text(one.evidence),
        explanation=masker.text(one.explanation),
        raw_reply=one.raw_reply and masker.text(one.raw_reply),
        cause_key=None,
    )


def _masked_test(test: TestResult, config: MaskingConfig) -> TestResult:
    # One masker for all its runs, so that a value has the same stand-in in each.
    said = [message for run in test.run_results for message in run.conversation]
    masker = Masker(config, said, use="export", seed=test.test_id)

    def text(value: str | None) -> str | None:
        return value and masker.text(value)

    def run(one: RunResult) -> RunResult:
        return replace(
            one,
            conversation=masker.messages(one.conversation),
            verdicts=[_masked_verdict(each, masker) for each in one.verdicts],
            error=text(one.error),
            unrecorded_calls=[masker.text(call) for call in one.unrecorded_calls],
        )

    return replace(test, origin=text(test.origin), run_results=[run(one) for one in test.run_results])
