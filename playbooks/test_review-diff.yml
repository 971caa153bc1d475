playbook: review-diff
cases:
  minor findings are listed, and the change is approved:
    replies:
      diff: &diff ["diff --git a/app.py b/app.py\n+x = 1\n"]
      correctness: [&content {data: {summary: It works., findings: []}}]
      design:
        - data:
            summary: Plain.
            findings: [{file: app.py, line: 1, severity: minor, problem: Name it better.}]
    expect:
      outcome: completed
      reason: "| minor | app.py | 1 | Name it better. |"
      prompts: {correctness: [+x = 1], design: [+x = 1]}

  one reviewer's major finding rejects it:
    replies:
      diff: *diff
      correctness:
        - data:
            summary: It is wrong.
            findings: [{file: app.py, line: 1, severity: major, problem: It must be 2.}]
      design: [*content]
    expect: {outcome: aborted, reason: "## Review: changes requested"}

  a finding in a file that is not there is asked for again:
    replies:
      diff: *diff
      correctness:
        - &stray
          data:
            summary: It is wrong.
            findings: [{file: gone.py, line: 1, severity: major, problem: It must be 2.}]
        - *content
      design: [*stray, *content]
    expect:
      outcome: completed
      prompts: {correctness: [null, Check gone.py]}

  with no change nobody is paid:
    vars: {base: HEAD}
    expect: {outcome: completed, path: [diff], reason: nothing was reviewed}

  a base that git does not know is a failure, and no rejection:
    vars: {base: nowhere}
    expect: {outcome: failed, reason: git cannot compare with nowhere}
