# Recorded from 20261225-090707-281d8.
# workspace.setup is replaced by a command that only ends as it did.
# workspace.verify is replaced by a command that only ends as it did.
# The run's first commit is gone, so files that were only read are missing.
playbook: pool.yml
cases:
  run 20261225-090707-281d8:
    set:
      workspace.setup: exit 0
      workspace.verify: exit {{ 1 if [item] in [['b']] else 0 }}
    only:
      - pool[a]
      - pool[b]
    plays:
      pool[a]:
        replies:
          work:
            - write:
                a: |
                  a
        expect:
          outcome: completed
          path: [work]
          reason: 'work: pass'
      pool[b]:
        replies:
          work:
            - write:
                b: |
                  b
        expect:
          outcome: failed
          path: [work]
          reason: workspace.verify failed
