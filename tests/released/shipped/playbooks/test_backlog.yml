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
