playbook: supervise
cases:
  finishes once the supervisor is satisfied:
    task: Add a flag
    files: {app.py: "pass\n"}
    replies:
      worker: [{text: Added., write: {app.py: "FLAG = 1\n"}}, Tested.]
      supervisor: ["[CONTINUE] Add a test", {exit_code: 1}, "[COMPLETE] Done"]
    expect:
      outcome: completed
      reason: Done
      path: [worker, supervisor, worker, supervisor, supervisor]
      prompts:
        worker: [Add a flag, Add a test]
        supervisor: [[Add a flag, Iteration 1/50, Added.], [Iteration 2/50, Tested.], Iteration 2/50]

  the supervisor may give up:
    task: Add a flag
    replies: {worker: [I cannot.], supervisor: ["[ABORT] There is no app."]}
    expect: {outcome: aborted, reason: There is no app.}

  a marker that does not begin the reply is only an instruction:
    task: Add a flag
    replies:
      worker: [Half done., Done.]
      supervisor: ["T9 remains, so not [COMPLETE] yet.", "[COMPLETE]"]
    expect:
      prompts: {worker: [Add a flag, "T9 remains, so not [COMPLETE] yet."]}

  a marker on the last iteration completes:
    task: Add a flag
    set: {budget.iterations: 2}
    replies: {worker: [One., Two.], supervisor: ["[CONTINUE]", "[COMPLETE]"]}
    expect:
      outcome: completed
      prompts: {worker: [Add a flag, Carry on]}

  it stops at its iterations:
    task: Add a flag
    set: {budget.iterations: 2}
    replies: {worker: [One., Two.], supervisor: ["[CONTINUE] More", "[CONTINUE] More"]}
    expect: {outcome: exhausted, reason: budget.iterations}

  three failures in a row give up:
    task: Add a flag
    replies:
      worker: [Added.]
      supervisor: [{timeout: true}, {exit_code: 1, text: "[COMPLETE]"}, {timeout: true}]
    expect: {outcome: failed, reason: 3 times in a row}

  the supervisor's word is not enough while the tests fail:
    task: Add a flag
    vars: {test_command: test -f app.py}
    replies:
      worker: [Done., {write: {app.py: "FLAG = 1\n"}, text: Really done.}]
      supervisor: ["[COMPLETE] It says so.", "[COMPLETE] The flag is there."]
    expect:
      outcome: completed
      reason: The flag is there.
      grade: checked
      path: [worker, supervisor, proof, worker, supervisor, proof]
      prompts: {worker: [Add a flag, not done until its tests agree]}
