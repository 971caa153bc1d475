# No forge is reached from a case, so these replace the two commands that use it.
playbook: issues
cases:
  an issue is worked on its own branch, and its question is answered:
    task: Keep it small.
    vars: {test_command: test -f flag.py}
    set: &no_forge
      matrix.issue: {run: cat issues.json, tasks: true}
      workspace.publish: echo published
    files: &one_issue
      issues.json: '[{"number": 7, "title": "Add a flag", "body": "Call it --loud."}]'
    replies:
      planner: [A plan.]
      implementor:
        - "[BLOCKED] Is it on by default?"
        - {text: "[READY]", write: {flag.py: "FLAG = 1\n"}}
      parked: [It is off.]
      correctness: ["[APPROVE] Right."]
      design: ["[APPROVE] Plain."]
    expect:
      outcome: completed
      prompts:
        planner: [[Resolve issue 7. Keep it small., Add a flag, Call it --loud.]]
        implementor: [null, [Is it on by default?, It is off.]]
      files: {flag.py: null}

  a question that is rejected gives the issue up:
    vars: {test_command: "true"}
    set: *no_forge
    files: *one_issue
    replies:
      planner: [A plan.]
      implementor: ["[BLOCKED] Is it on by default?"]
      parked: [{exit_code: 1}]
    expect: {outcome: aborted, reason: given up}
