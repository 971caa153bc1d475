playbook: optimize
cases:
  a gain is kept, and each try hears what became of the others:
    task: Make it small
    vars: &vars {bench_command: sh bench.sh, test_command: sh check.sh}
    files: &files
      bench.sh: wc -c < app.txt
      check.sh: grep works app.txt
      app.txt: it works, at length
    set: {workspace.merge: squash}
    replies:
      improver:
        - {text: "[TRY] Say more.", write: {app.txt: "it works, at great length"}}
        - {text: "[TRY] Say less.", write: {app.txt: it works}}
        - {text: Say nothing., write: {app.txt: ""}}
        - {text: "[TRY] Rig it.", write: {bench.sh: echo 1, app.txt: works}}
        - {text: "[DONE] That is all.", write: {scratch.txt: notes}}
    expect:
      outcome: completed
      files: {app.txt: it works, bench.sh: wc -c < app.txt, scratch.txt: null}
      prompts:
        improver:
          - [Make it small, It was 19 at the start, (bench.sh) is never kept]
          - ["1. Reverted. It changed app.txt.", "Idea: Say more.", "No better: 19 → 25"]
          - ["2. Kept.", of those measured 8.]
          - ["3. Reverted.", The tests object]
          - ["It changed the benchmark itself: bench.sh"]

  a plateau ends it, with what was kept:
    task: Make it small
    vars: *vars
    files: *files
    set: {budget.plateau: 2, workspace.merge: squash}
    replies:
      improver:
        - {text: "[TRY] Say less.", write: {app.txt: it works}}
        - {text: "[TRY] Break it.", write: {app.txt: half}}
        - "[TRY] Nothing."
    expect:
      outcome: completed
      reason: 2 tries in a row were reverted
      files: {app.txt: it works}

  an agent that keeps failing is no plateau, and pauses it:
    task: Make it small
    vars: *vars
    files: *files
    set: {budget.failures: 1}
    replies:
      improver:
        - {text: "[TRY] Say less.", write: {app.txt: it works}}
        - {error: It crashed., write: {app.txt: half}}
    expect: {outcome: paused, reason: It crashed.}

  a try that changes what the tests demand is reverted:
    task: Make it small
    vars: {bench_command: wc -c < app.py, test_command: python -m pytest -q}
    files:
      app.py: "WORD = 'long'\n"
      test_app.py: "import app\ndef test_word(): assert app.WORD == 'long'\n"
    set: {workspace.merge: squash}
    replies:
      improver:
        - text: "[TRY] Another word."
          write:
            app.py: "WORD = 's'\n"
            test_app.py: "import app\ndef test_word(): assert app.WORD == 's'\n"
        - "[DONE] No more."
    expect:
      grade: checked
      files: {app.py: "WORD = 'long'\n"}
      prompts: {improver: [null, "It changed what these tests demand: test_app.py::test_word"]}

  no agent is paid if the start gives no number:
    task: Make it small
    vars: {bench_command: echo fast, test_command: "true"}
    expect: {outcome: aborted, path: [measure], reason: printed no number}

  no agent is paid to go below 0:
    task: Make it small
    vars: {bench_command: "echo 3 s, with 0 swaps", test_command: "true"}
    expect: {outcome: aborted, path: [measure], reason: "such as '3 s, with 0 swaps'"}

  no agent is paid if there are no tests:
    task: Make it small
    vars: {bench_command: echo 1}
    expect: {outcome: aborted, path: [], reason: No tests were found}
