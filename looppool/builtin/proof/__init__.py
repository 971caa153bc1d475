"""The proof's rule, and the test runners that it knows.

Most runs need none of it, so each hook loads what it needs.
"""

from looppool import Claim, Findings, TestCommand, TestResult, hookimpl


@hookimpl
def looppool_trial(claim: Claim) -> str | None:
    from looppool.builtin.proof.trial import problem_with

    return problem_with(claim)


@hookimpl
def looppool_prove(claim: Claim) -> Findings:
    from looppool.builtin.proof.verdict import findings_on

    return findings_on(claim)


@hookimpl
def looppool_before_tests(command: TestCommand) -> None:
    from looppool.builtin.proof.runners import prepare

    prepare(command)


@hookimpl
def looppool_test_results(command: TestCommand, output: str) -> list[TestResult]:
    from looppool.builtin.proof.runners import results

    return results(command, output)
