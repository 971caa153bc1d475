import textwrap

import pytest

from tests.support.inner_pytest import looppool_here

REVIEW = """
    roles:
      worker:
        prompt: "Do: {{ message }}"
        permissions: edit
        next: reviewer
      reviewer:
        prompt: "Review {{ message }} {{ markers }}"
        markers:
          "[OK]": complete
          "[AGAIN]": worker
"""


@pytest.fixture
def run_cases(project):
    """Test `review.yml` with these cases, the first of which is named on line 3."""

    def run(cases, *args, playbook=REVIEW):
        project.write("review.yml", playbook)
        cases = textwrap.indent(textwrap.dedent(cases).lstrip("\n"), "  ")
        project.write("test_review.yml", f"playbook: review.yml\ncases:\n{cases}")
        return looppool_here(project, "test", *args)

    return run
