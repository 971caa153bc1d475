playbook: review
cases:
  a change goes round until the tests and both reviewers agree:
    task: Add a flag
    replies:
      planner: [Edit app.py.]
      implementor: ["[READY] Added.", Mended., "[READY] Renamed."]
      tests: [{exit_code: 1, text: 1 failed}, 1 passed, 1 passed]
      correctness: ["[REVISE] It is off by one.", "[APPROVE] Right."]
      design: ["[REVISE] Rename it.", "[APPROVE] Plain."]
    expect:
      outcome: completed
      path:
        [planner, implementor, tests, implementor, tests, correctness, design, reviewers,
         implementor, tests, correctness, design, reviewers]
      prompts:
        implementor: [[Add a flag, Edit app.py.], 1 failed, [off by one, Rename it.]]

  a crashed or silent reviewer never approves:
    task: Add a flag
    set: {budget.iterations: 1, budget.failures: 1}
    replies:
      planner: [Edit app.py.]
      implementor: ["[READY]"]
      tests: [1 passed]
      correctness: [{exit_code: 1, text: "[APPROVE]"}]
      design: [Looks fine to me.]
    expect: {outcome: exhausted}

  the implementor may give up:
    task: Add a flag
    replies: {planner: [Edit app.py.], implementor: ["[ABORT] There is no app.py."]}
    expect: {outcome: aborted, reason: There is no app.py.}
