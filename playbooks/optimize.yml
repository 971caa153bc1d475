description: Make a number better, and keep only the changes that beat the noise and pass the tests.
vars:
  task: null           # the goal
  bench_command: null  # the last number that it prints is what counts
  better: lower        # or higher
  test_command: ""     # by default, the project's tests
  setup_command: ""
  scripts: []          # more files of the benchmark, which no try may change
  may_change: []       # scripts that bench_command names, and that are the work itself
workspace:
  setup: "{{ setup_command | unquoted }}"
  verify: "{{ test_command | unquoted }}"
  merge: false         # --set workspace.merge=squash merges the result
budget: {iterations: 20, plateau: 5}

start:
  - when: not (test_command or find_tests())
    to: abort
    message: No tests were found, and only they show that a gain is real (give -e test_command=…).
  - measure

roles:
  improver:
    template: ../prompts/optimize/improver.md.j2
    permissions: edit
    commands: ["{{ test_command or find_tests() }}", "{{ bench_command }}"]
    markers:
      "[TRY]": {to: tests, means: You have made one change. Say in a sentence or two what it is.}
      "[DONE]":
        means: You have changed nothing, since no idea that is worth a try is left. Say why.
        files: revert
        to: complete
    next: tests
    on_failed: {files: revert, to: pause}

  tests:
    run: "{{ (test_command or find_tests()) | unquoted }}"
    proof: {known_failures: "{{ not test_command }}"}
    pass:
      - when: proof.changed | default([])
        files: revert
        to: improver
        message: "It changed what these tests demand: {{ proof.changed | join(', ') }}"
      - measure
    fail: {files: revert, to: improver, message: "The tests object: {{ reply.text }}"}

  measure:
    run: "{{ bench_command | unquoted }}"
    metric: {better: "{{ better }}", scripts: "{{ scripts }}", may_change: "{{ may_change }}"}
    timeout: 10m  # for each run
    pass:
      - when: reply.data.edited
        files: revert
        to: improver
        message: "It changed the benchmark itself: {{ reply.data.edited | join(', ') }}"
      - {files: keep, to: improver}
    fail:
      - when: reply.data.start is none
        to: abort
        message: "{{ reply.text }}\n(a play has only what is committed, and what setup_command makes)"
      - when: not replies.improver and reply.data.start == 0 and better == "lower"
        to: abort
        message: "{{ reply.text }}\n(is 0 the number that you meant? Have the command print yours last)"
      - {when: not replies.improver, to: improver}  # that was the start
      - {files: revert, to: improver}
