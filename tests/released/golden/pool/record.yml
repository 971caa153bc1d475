# Recorded from 20261225-130519-16010.
# workspace.setup is replaced by a command that only ends as it did.
# workspace.verify is replaced by a command that only ends as it did.
playbook: write.yml
cases:
  run 20261225-130519-16010:
    set:
      workspace.setup: exit 0
      workspace.verify: exit 0
    files:
      a.txt: |
        a
      b.txt: |
        b
    only:
      - write[a]
      - write[b]
    plays:
      write[a]:
        replies:
          drafter:
            - text: Drafted a.
              write:
                a.txt: |
                  a
                  a drafted
              cost: 0.01
              tokens: 1000
          polisher:
            - text: Polished a.
              write:
                a.txt: |
                  a
                  a drafted
                  a polished
              cost: 0.01
              tokens: 1000
        expect:
          outcome: completed
          path: [drafter, polisher]
          reason: Polished a.
      write[b]:
        replies:
          drafter:
            - text: Drafted b.
              write:
                b.txt: |
                  b
                  b drafted
              cost: 0.01
              tokens: 1000
          polisher:
            - interrupted: true
        expect:
          outcome: interrupted
          path: [drafter]
