playbook: names.yml
cases:
  the names of a template:
    task: Paint it
    vars: {colour: blue}
    replies:
      first: [{text: '[GO] {"n": 1}', cost: 0.5, tokens: 20}]
      second: [Done.]
    expect:
      outcome: completed
      reason: Done.
      path: [first, second]
      prompts:
        first: [["Paint it in blue; no reply: True;", "[GO]", it is time to go]]
        second:
          - - message=Handed over iteration=1 max_iterations=7;
            - spent=0.5 20 True;
            - 'text=[GO] {"n": 1};'
            - 'marker=[GO] content={"n": 1};'
            - 'data={"n": 1} ok=True exit_code=0;'
            - session_id=True tool_history=0;
            - replies=True None;

  the functions and filters of a template:
    files:
      note.txt: A note.
      board.md: "- tasks/1.md\n"
      tasks/1.md: "---\nrole: Reviewer\nstate: TODO\n---\n"
    set:
      start: second
      roles.second:
        run: |
          {% set one = read_task(path='tasks/1.md') %}
          echo {{ read(path='note.txt') }} > read
          echo {{ one.path }} {{ one.role }} {{ one.state }} > task
          echo {{ one.exists }} {{ one.open }} {{ one.escalated }} >> task
          echo {{ read_tasks(paths=read_board(path='board.md'))[0].path }} > board
          echo {{ ('x' * 5000) | shorten(chars=100) | length < 200 }} > shorten
          {{ 'echo bare > unquoted' | unquoted }}
        next: null
    expect:
      files:
        read: "A note.\n"
        task: "tasks/1.md reviewer todo\nTrue True False\n"
        board: "tasks/1.md\n"
        shorten: "True\n"
        unquoted: "bare\n"

  replies that fail, and are tried again:
    files: {old.txt: old}
    set: {budget.failures: 9}
    replies:
      first:
        - {exit_code: 3}
        - {error: It broke.}
        - {timeout: true}
        - {usage_limit: 3h}
        - {usage_limit: true}
        - {data: {n: 2}, write: {new.txt: new, old.txt: null}}
      second: [Done.]
    expect:
      path: [first, first, first, first, first, first, second]
      prompts: {second: 'data={"n": 2}'}
      files: {new.txt: new, old.txt: null}

  a reply that was denied a tool:
    set: {start: second, roles.second: {prompt: Go, next: null}}
    replies: {second: [{text: I may not., denied: [Bash]}, Done.]}
    expect: {path: [second, second]}

  a fatal reply:
    replies: {first: [{error: No credit., fatal: true}]}
    expect: {outcome: failed, path: [first], reason: No credit.}

  an interrupted reply:
    replies: {first: [{interrupted: true}]}
    expect: {outcome: interrupted}

  some plays of a matrix:
    set: {matrix: {item: [a, b, c]}, start: second, roles.second.prompt: "{{ item }}"}
    only: [a, "names[c]"]
    replies: {second: [As the case says.]}
    plays:
      c:
        replies: {second: [As the play says.]}
        expect: {reason: As the play says., prompts: {second: [c]}}
