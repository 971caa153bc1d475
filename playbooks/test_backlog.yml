playbook: backlog
cases:
  each ticket is reviewed and merged, from the merge before it:
    task: Keep it small.
    vars: {test_command: test -f flag.py}
    files: {tickets/1.md: Add a flag, tickets/2.md: Document the flag}
    replies:
      planner: [A plan.]
      correctness: ["[APPROVE] Right."]
      design: ["[APPROVE] Plain."]
    plays:
      tickets/1.md:
        replies:
          implementor: [{text: "[READY]", write: {flag.py: "FLAG = 1\n"}}]
        expect: {prompts: {planner: [[Add a flag, Keep it small.]]}}
      tickets/2.md:
        replies:
          implementor:
            - {text: "[READY]", write: {tickets/2.md: Do nothing}}
            - {text: "[READY]", write: {README.md: FLAG}}
        expect: {prompts: {implementor: [Document the flag, changed tickets/2.md]}}
    expect:
      outcome: completed
      files: {flag.py: "FLAG = 1\n", README.md: FLAG, tickets/2.md: Document the flag}

  a conflict goes back to the implementor, and is tested and reviewed again:
    vars: {test_command: ./test.sh}
    files:
      tickets/1.md: Add a flag
      flags.txt: ""
      test.sh: |
        #!/bin/sh
        # A colleague commits to the same line while the play is first tested.
        grep mine flags.txt && cd "$LOOPPOOL_PROJECT" || exit
        grep theirs flags.txt || { echo theirs > flags.txt; git commit -qam 'Add theirs'; }
    replies:
      planner: [A plan.]
      implementor:
        - {text: "[READY]", write: {flags.txt: "mine\n"}}
        - {text: "[READY]", write: {flags.txt: "theirs\nmine\n"}}
      correctness: ["[APPROVE] Right.", "[APPROVE] Still right."]
      design: ["[APPROVE] Plain.", "[APPROVE] Still plain."]
    expect:
      prompts:
        implementor: [null, conflict with main in flags.txt]
        design: [+mine, " theirs\n+mine"]
      files: {flags.txt: "theirs\nmine\n"}

  a box is ticked by its merge, once its question is answered:
    vars: {tickets: TODO.md, checklist: true, test_command: "true"}
    files: {TODO.md: "- [x] Make the package\n- [ ] Add a flag\n"}
    replies:
      planner: [A plan.]
      implementor:
        - "[BLOCKED] Is it on by default?"
        - {text: "[READY]", write: {flag.py: "FLAG = 0\n"}}
      parked: [It is off.]
      correctness: ["[APPROVE] Right."]
      design: ["[APPROVE] Plain."]
    expect:
      prompts:
        parked: [Is it on by default?]
        implementor: [Add a flag, [has been answered, It is off.]]
        design: [[Is it on by default?, It is off.]]
      files: {TODO.md: "- [x] Make the package\n- [x] Add a flag\n"}

  a question that is rejected gives the ticket up:
    vars: {test_command: "true"}
    files: {tickets/1.md: Add a flag}
    replies:
      planner: [A plan.]
      implementor: ["[BLOCKED] Is it on by default?"]
      parked: [{text: Not now., exit_code: 1}]
    expect: {outcome: aborted, reason: Not now.}
