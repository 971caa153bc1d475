# Recorded from 20261225-130515-3403d.
playbook: fix.yml
cases:
  run 20261225-130515-3403d:
    task: Mend all three.
    files:
      src/a.txt: |
        a is broken
    replies:
      fixer:
        - text: I fixed a.
          write:
            src/a.txt: |
              a was fixed first
          cost: 0.01
          tokens: 1000
        - interrupted: true
      check:
        - text: |
            src/b.txt:b is broken
            src/c.txt:c is broken
          exit_code: 1
    expect:
      outcome: interrupted
      path: [fixer, check]
