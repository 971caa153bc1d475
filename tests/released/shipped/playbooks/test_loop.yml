playbook: loop
cases:
  each turn hears from the last:
    task: Write the parts
    replies:
      worker:
        - {text: "[CONTINUE] b is next", write: {a: a}}
        - {text: Shall I go on?, write: {b: b}}
        - "[COMPLETE] Both are there."
    expect:
      outcome: completed
      reason: Both are there.
      prompts: {worker: [turn 1 of at most 20, [Write the parts, b is next], Shall I go on?]}

  the check must agree:
    task: Write a
    vars: {check_command: cat a}
    replies:
      worker: ["[COMPLETE] Surely.", {text: "[COMPLETE] Written.", write: {a: a}}]
    expect:
      outcome: completed
      reason: Written.
      path: [worker, check, worker, check]
      prompts: {worker: [null, ["`cat a` failed", No such file]]}

  the worker may give up:
    task: Square the circle
    replies: {worker: ["[ABORT] It cannot be done."]}
    expect: {outcome: aborted}
