# Each case plays the real engine in a scratch git repository. The agents are scripted.
playbook: starter.yml
cases:
  a sound change is approved:
    task: Add a greeting
    vars: {check: grep hello greeting.txt} # `tests` has no replies, so this really runs
    replies:
      implementor: [{text: Added., write: {greeting.txt: "hello\n"}}]
      reviewer: ["[APPROVE] It greets."]
    expect:
      outcome: completed
      reason: It greets.
      path: [implementor, tests, reviewer]
      files: {greeting.txt: "hello\n"}

  failures and reviews go back to the implementor:
    task: Add a greeting
    replies:
      implementor: [Added., Mended., Made it polite.]
      tests: [{exit_code: 1, text: 1 failed}, 1 passed, 1 passed]
      reviewer: ["[REVISE] Be polite.", "[APPROVE] Good."]
    expect:
      outcome: completed
      path: [implementor, tests, implementor, tests, reviewer, implementor, tests, reviewer]
      prompts:
        implementor: [Add a greeting, 1 failed, Be polite.] # one for each spawn

  the budget stops it:
    task: Add a greeting
    replies:
      implementor: [{text: Added., cost: 5}]
      tests: [1 passed]
    expect:
      outcome: exhausted
      reason: budget.cost
