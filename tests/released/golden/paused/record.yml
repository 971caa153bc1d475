# Recorded from 20261225-090707-504a1.
# The run's first commit is gone, so files that were only read are missing.
playbook: p.yml
cases:
  run 20261225-090707-504a1:
    task: Use [secret]
    replies:
      worker:
        - exit_code: 1
          error: Overloaded
        - text: '<Long. 6000 times> '
          cost: 0.25
          tokens: 1000
      left:
        - text: Fine.
          cost: 0.5
          tokens: 10
      right:
        - ''
      gate:
        - ''
    expect:
      outcome: paused
      path: [worker, worker, left, right, panel, gate]
      reason: Sure?
