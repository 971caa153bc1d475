description: Claude supervising Claude, until the task is done.
vars:
  task: null
  test_command: ""  # the worker may run it, and it must pass; by default, the project's tests
budget: {iterations: 50, failures: 3}

roles:
  worker:
    # The task at first, then each instruction, in one conversation.
    prompt: "{{ message or 'Carry on with the task.' }}"
    session: live
    permissions: edit
    commands: "{{ test_command or (find_tests() if find_tests is callable else '') }}"
    next: supervisor

  supervisor:
    template: ../prompts/supervise/supervisor.md.j2
    system_prompt: >-
      You supervise a coding agent that works with nobody watching. You have no tools.
      Judge by evidence, not by its claims, and answer briefly in the form that you are asked for.
    tools: []
    timeout: [30s, 2m, 5m]
    match: start
    markers:
      "[COMPLETE]":
        means: The evidence shows that all of the task is done. Add a summary.
        to: complete
      "[CONTINUE]":
        means: Work remains. Add the one instruction that the worker should get next.
        to: worker
      "[ABORT]":
        means: The task cannot be done, or the worker is going in circles or doing harm. Say why.
        to: abort
    next:
      warn: The supervisor gave no marker, so its whole reply goes to the worker.
      to: worker

  # Every route to `complete` comes here first.
  proof:
    run: "{{ (test_command or (find_tests() if find_tests is callable else '')) | unquoted }}"
    proof: {known_failures: "{{ not test_command }}"}
    iterations: 10
    fail:
      to: worker
      message: "The task is not done until its tests agree.\n\n{{ reply.text | shorten(12000) }}"
