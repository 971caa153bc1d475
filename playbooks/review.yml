description: Plan, implement and test one change, until two reviewers approve it.
vars:
  task: null
  test_command: pytest -q
budget: {iterations: 10}

roles:
  planner:
    template: ../prompts/review/planner.md.j2
    permissions: read
    tools: &reading [Read, Grep, Glob, Bash]
    args: &no_mcp [--strict-mcp-config]
    next: implementor

  implementor:
    template: ../prompts/review/implementor.md.j2
    session: live
    permissions: edit
    commands: "{{ test_command }}"
    markers:
      "[READY]": {to: tests, means: The change is ready to be tested and reviewed. Sum it up.}
      "[ABORT]": {to: abort, means: The task cannot be done. Say why.}
    next: tests

  tests:
    run: "{{ test_command | unquoted }}"
    proof: true
    pass: reviewers
    fail:
      to: implementor
      message: |-
        {% if not proof.objections | default([]) %}
        `{{ test_command }}` fails:
        {% endif %}
        {{ reply.text }}

  reviewers:
    parallel: [correctness, design]
    pass: complete
    fail: {to: implementor, message: "Not every reviewer approved:\n{{ reply.text }}"}

  correctness: &reviewer
    template: ../prompts/review/reviewer.md.j2
    permissions: read
    tools: *reading
    args: *no_mcp
    append_system_prompt: >-
      Review for correctness: whether all of the task is done, edge cases, error handling,
      security, and whether the tests would catch a mistake.
    markers:
      "[APPROVE]": {to: complete, means: You would merge it as it is. Say why in a sentence.}
      "[REVISE]": {to: implementor, means: "Something must change. Give each file, line and fix."}

  design:
    <<: *reviewer
    append_system_prompt: >-
      Review for design: whether the change is as simple as it can be, fits the code around it,
      repeats nothing that the project has, and leaves the documentation true.
