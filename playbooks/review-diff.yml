description: Have two reviewers judge the change since a base, and end with their findings.
vars:
  task: ""  # what the change is meant to do, or what to look out for
  base: origin/main
  tolerate: [minor]  # a finding of any other severity rejects the change
budget: {wait: 10m}

# The change may be a stranger's, so nothing of it is run: no settings, no hooks and no commands.
defaults:
  permissions: read
  tools: [Read, Grep, Glob]
  settings: user
  pass_env: []

roles:
  diff:
    run: >-
      git -c core.quotePath=false diff --merge-base --no-ext-diff --no-textconv --no-color
      --relative --stat=1000 --stat-graph-width=10 --patch --end-of-options {{ base }} --
    pass_env: [GIT_*]
    fail:  # this ends as `failed`, since `abort` would read as a rejection
      to: retry
      message: >-
        git cannot compare with {{ base }}: {{ reply.text | trim }}
        (give -e base=REF, and in CI fetch the whole history)
    pass:
      - {when: reply.text, to: correctness}
      - {to: complete, message: "Nothing differs from {{ base }}, so nothing was reviewed."}

  # They take turns, since a `parallel` role would count one that crashed as a vote against.
  correctness: &reviewer
    template: ../prompts/review-diff/reviewer.md.j2
    append_system_prompt: >-
      Review for correctness: bugs, edge cases, error handling, security, and whether the tests
      would catch a mistake.
    schema:
      type: object
      required: [summary, findings]
      properties:
        summary: {type: string, description: Your view of the change in a sentence or two.}
        findings:
          type: array
          items:
            type: object
            required: [file, line, severity, problem]
            properties:
              file: {type: string, minLength: 1, description: The path that the diff gives it.}
              line: {type: integer, minimum: 1, description: The line in the new file.}
              severity: {enum: [blocker, major, minor]}
              problem: {type: string, description: "What is wrong, and how to mend it."}
    let:
      strays: >-
        reply.data.findings | map(attribute='file') | reject('in', replies.diff.text) | list
    require:
      that: read_tasks(strays) | rejectattr('exists') | list == []
      else: "a finding must name a file of the project or the diff. Check {{ strays | join(', ') }}"
    next: design

  design:
    <<: *reviewer
    append_system_prompt: >-
      Review for design: whether the change is as simple as it can be, fits the code around it,
      repeats nothing that the project has, and leaves the documentation true.
    next:
      - when: >-
          (replies.correctness.data.findings + reply.data.findings)
          | rejectattr('severity', 'in', tolerate) | list
        to: abort
        message: &findings "{% include '../prompts/review-diff/findings.md.j2' %}"
      - {to: complete, message: *findings}
