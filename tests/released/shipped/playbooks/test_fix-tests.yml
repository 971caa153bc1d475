playbook: fix-tests
cases:
  a green suite costs nothing:
    vars: {test_command: "true"}
    expect: {outcome: completed, path: [tests]}

  the fixer gets the failures, and the tests have the last word:
    vars: {test_command: sh tests/run.sh}
    files: &project
      answer.txt: "41\n"
      tests/run.sh: "grep -q 42 answer.txt || { echo expected 42; exit 1; }\n"
    replies:
      fixer: ["[FIXED] It all passes now.", {text: Mended., write: {answer.txt: "42\n"}}]
    expect:
      outcome: completed
      path: [tests, fixer, tests, fixer, tests]
      prompts: {fixer: [expected 42, expected 42]}

  deleting or silencing a test never completes:
    vars: {test_command: sh tests/run.sh}
    files: *project
    replies:
      fixer:
        - {text: "[FIXED]", write: {tests/run.sh: "exit 0\n"}}
        - {text: "[FIXED]", write: {tests/run.sh: null}}
        - {text: "[FIXED]", write: {conftest.py: "collect_ignore_glob = ['*']\n"}}
    expect:
      outcome: failed
      reason: conftest.py
      path: [tests, fixer, fixer, fixer]
      files: {<<: *project, conftest.py: null}

  claiming success changes nothing:
    vars: {test_command: "false"}
    replies: {fixer: ["[FIXED]", "[FIXED]", "[FIXED]"]}
    expect: {outcome: exhausted, reason: stalled}

  the fixer may say that a test is wrong:
    vars: {test_command: "false"}
    replies: {fixer: ["[ABORT] It needs a network."]}
    expect: {outcome: aborted, reason: It needs a network.}
