playbook: kanban
cases:
  a task is implemented, reviewed and done:
    task: Add a flag
    replies:
      manager:
        - &plan
          write: &planned
            kanbans/1-flag.md: &board "# Flag\n- tasks/1-flag.md\n"
            tasks/1-flag.md: &todo "---\nrole: implementor\nstate: todo\n---\nAdd it.\n"
          data: &next
            kanban_file: kanbans/1-flag.md
            tasks: [tasks/1-flag.md]
            next_task: tasks/1-flag.md
        - data: *next
        - &finish {data: {tasks: [], next_task: null}}
      implementor:
        - &implement
          text: Added.
          write:
            app.py: "FLAG = 1\n"
            tasks/1-flag.md: &review "---\nrole: implementor\nstate: review\n---\nAdd it.\nAdded.\n"
      reviewer:
        - &approve
          write:
            tasks/1-flag.md: &done "---\nrole: implementor\nstate: done\n---\nAdd it.\nAdded.\nGood.\n"
    expect:
      outcome: completed
      reason: "Project complete. Kanban: kanbans/1-flag.md"
      path: [manager, implementor, manager, reviewer, manager]
      prompts:
        manager: [Add a flag, [kanbans/1-flag.md, "tasks/1-flag.md: review"], null]
        implementor: [[tasks/1-flag.md, kanbans/1-flag.md]]

  an escalation goes to the architect by way of the manager:
    vars: &carry_on {kanban_file: kanbans/1-flag.md}
    files: *planned
    replies:
      manager:
        - data: *next
        - write:
            kanbans/1-flag.md: "# Flag\n- tasks/1-flag.md\n- tasks/2-escalation.md\n"
            tasks/2-escalation.md: "---\nrole: architect\nstate: todo\n---\nSee tasks/1-flag.md\n"
          data: {tasks: [tasks/2-escalation.md, tasks/1-flag.md], next_task: tasks/2-escalation.md}
        - *finish
        - <<: *finish
          write: {tasks/1-flag.md: "---\nstate: cancelled\n---\nAdd it.\n### ESCALATION\nWhich?\n"}
      implementor:
        - write: {tasks/1-flag.md: "---\nrole: implementor\n---\nAdd it.\n### ESCALATION\nWhich?\n"}
      architect:
        - write: {tasks/2-escalation.md: "---\nstate: done\n---\nSee tasks/1-flag.md\nNone.\n"}
    expect:
      outcome: completed
      path: [manager, implementor, manager, architect, manager, manager]
      prompts:
        manager: [Carry on, has been escalated, null, "still open: tasks/1-flag.md (escalated)"]

  the manager is asked again, with the reason:
    task: Add a flag
    set: {budget.failures: 9}
    replies:
      manager:
        - Here is my plan.
        - data: *next
        - write: {<<: *planned, tasks/2-tea.md: "---\nrole: barista\n---\n"}
          data: {<<: *next, tasks: [tasks/9-ghost.md]}
        - data: {<<: *next, next_task: ../../etc/passwd}
        - data: {<<: *next, next_task: tasks/2-tea.md}
        - data: {<<: *next, tasks: [], next_task: null}
        - data: {<<: *next, next_task: null}
    expect:
      outcome: aborted
      reason: "these are open: tasks/1-flag.md"
      prompts:
        manager:
          - null
          - it holds no JSON
          - kanban_file must be the path of a board
          - "not a file: tasks/9-ghost.md"
          - which is not a file in tasks/
          - is barista
          - tasks/1-flag.md (todo)

  each role keeps to its own files:
    task: Add a flag
    replies:
      manager: [{<<: *plan, write: {<<: *planned, app.py: "mine\n"}}, data: *next, data: *next, *finish]
      implementor:
        - write: {kanbans/1-flag.md: "All done.\n"}
        - write: {tasks/1-flag.md: "---\nstate: done\n---\nNothing to do.\n"}
        - *implement
      reviewer: [{write: {app.py: "FLAG = 2\n"}}, *approve]
    expect:
      outcome: completed
      prompts:
        manager: [null, added app.py, null, null]
        implementor: [null, changed kanbans/1-flag.md, append-only]
        reviewer: [null, changed app.py]
      files: {app.py: "FLAG = 1\n", kanbans/1-flag.md: *board, tasks/1-flag.md: *done}

  neither deleting the board nor dropping a task completes:
    vars: *carry_on
    files: *planned
    replies:
      manager:
        - data: {<<: *next, kanban_file: null}
        - {<<: *finish, write: {kanbans/1-flag.md: null}}
        - {<<: *finish, write: {kanbans/1-flag.md: "All done.\n"}}
        - *finish
      implementor: [Done.]
    expect:
      outcome: failed
      reason: "still open: tasks/1-flag.md (todo)"
      prompts: {manager: [null, null, is gone, still open]}

  a task that keeps coming back is capped:
    vars: {<<: *carry_on, max_turns: 2}
    files: *planned
    replies:
      manager: [data: *next, data: *next, data: *next]
      implementor: [Done., Done.]
    expect:
      outcome: aborted
      reason: still open after 2 turns
      prompts: {manager: [null, It added nothing, null]}

  a worker that keeps failing is the manager's to deal with:
    vars: *carry_on
    set: {budget.failures: 1}
    files:
      <<: *planned
      tasks/2-design.md: "## Role\n\n**Architect**\n"
      tasks/3-old.md: *review
    replies:
      manager:
        - data: *next
        - data: {<<: *next, next_task: tasks/2-design.md}
        - data: {<<: *next, next_task: tasks/3-old.md}
        - data: {<<: *next, next_task: null}
      implementor: [timeout: true]
      architect: [timeout: true]
      reviewer: [timeout: true]
    expect:
      outcome: aborted
      prompts: {manager: [null, implementor failed, architect failed, reviewer failed]}

  a plan can be sent back, and then approved:
    task: Add a flag
    vars: {approve: true}
    replies:
      manager: [*plan, data: *next, data: *next, *finish]
      approval: [{exit_code: 1, text: Too large.}, Mind the tests.]
      implementor: [*implement]
      reviewer: [*approve]
    expect:
      path: [manager, approval, manager, approval, implementor, manager, reviewer, manager]
      prompts: {manager: [null, Too large., null, null], implementor: Mind the tests.}

  a plan that is rejected with no reason ends it:
    task: Add a flag
    vars: {approve: true}
    replies: {manager: [*plan], approval: [exit_code: 1]}
    expect: {outcome: aborted, reason: The plan was rejected.}

  with nobody to approve, it pauses:
    task: Add a flag
    vars: {approve: true}
    replies: {manager: [*plan]}
    expect: {outcome: paused, files: {tasks/1-flag.md: *todo}}

  it needs a request or a board:
    expect: {outcome: aborted, reason: Give a request, path: []}

  the board must exist:
    vars: *carry_on
    expect: {outcome: aborted, reason: There is no board, path: []}

  a task that has no state and was never handed out is not done:
    vars: *carry_on
    files: {kanbans/1-flag.md: *board, tasks/1-flag.md: "Add it.\n"}
    replies:
      manager:
        - *finish
        - write: {tasks/1-flag.md: "Add it.\n\nstate: cancelled\n"}
          data: {tasks: [], next_task: null, summary: The flag was there already.}
    expect:
      outcome: completed
      reason: "Cancelled: tasks/1-flag.md\n\nThe flag was there already."
      prompts: {manager: [null, "never handed out: tasks/1-flag.md"]}

  a board that cannot be read is not finished:
    vars: *carry_on
    files: {kanbans/1-flag.md: "# Flag\n- [ ] Add the flag\n"}
    replies:
      manager:
        - *finish
        - write: {kanbans/1-flag.md: *board, tasks/1-flag.md: *done}
          data: {tasks: [], next_task: null}
    expect:
      outcome: completed
      reason: "Closed with no review: tasks/1-flag.md"
      prompts: {manager: [null, "name no task file: - [ ] Add the flag"]}

  the project is complete only once its tests pass:
    vars: {<<: *carry_on, test_command: test -f app.py}
    files: {kanbans/1-flag.md: *board, tasks/1-flag.md: *done}
    replies:
      manager:
        - *finish
        - write: {kanbans/1-flag.md: "- tasks/1-flag.md\n- tasks/2-app.md\n", tasks/2-app.md: *todo}
          data: {tasks: [tasks/2-app.md], next_task: tasks/2-app.md}
        - data: {tasks: [tasks/2-app.md], next_task: tasks/2-app.md}
        - *finish
      implementor: [write: {app.py: "FLAG = 1\n", tasks/2-app.md: *review}]
      reviewer: [write: {tasks/2-app.md: *done}]
    expect:
      outcome: completed
      grade: checked
      path: [manager, proof, manager, implementor, manager, reviewer, manager, proof]
      prompts: {manager: [null, the project's tests do not agree, null, null]}
