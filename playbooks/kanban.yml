description: A manager keeps a board, and a team works through its tasks, one at a time.
vars:
  kanban_file: ""   # a board to carry on with
  approve: false    # ask before any task is begun
  test_command: ""  # must pass at the end; the implementor and the reviewer may run it
  max_turns: 10     # how often one task may be handed out
budget: {iterations: 1000}

start:
  - when: kanban_file and not read_task(kanban_file).exists
    to: abort
    message: There is no board at {{ kanban_file }}.
  - when: not (task or kanban_file)
    to: abort
    message: Give a request, or -e kanban_file=kanbans/N-topic.md to carry on with a board.
  # All that the loop notes between spawns. The work itself is in the files alone.
  - vars:
      open_tasks: []
      task_file: ""
      assignee: ""
      log_size: 0
      turns: {}
      remark: ""
      # The tasks that a reviewer has closed, and those that were done before this play.
      reviewed_tasks: >-
        {{ read_tasks(read_board(kanban_file))
           | selectattr('state', 'eq', 'done') | map(attribute='path') | list }}
    to: manager

defaults:
  permissions: edit
  append_only: tasks/**/*.md
  todos: open_tasks

roles:
  manager:
    template: ../prompts/kanban/manager.md.j2
    tools: &writing [Read, Grep, Glob, Bash, Edit, Write]
    args: &no_mcp [--strict-mcp-config]
    writes: [kanbans/**/*.md, tasks/**/*.md, "{{ kanban_file }}"]
    schema:
      type: object
      required: [tasks, next_task]
      properties:
        kanban_file: {type: [string, "null"], description: The path of the board.}
        tasks: {type: array, items: {type: string}, description: The paths of the open tasks.}
        next_task: {type: [string, "null"], description: "The task to work on next, or null."}
        summary: {type: [string, "null"], description: "At the end: what the user should know."}
    let:
      # The board is the one that the user gave, or else the first that the manager named.
      board_file: kanban_file or reply.data.kanban_file | default(none)
      board: read_task(board_file)
      missing: read_tasks(reply.data.tasks) | rejectattr('exists')
      chosen: read_task(reply.data.next_task)
      worker: "'reviewer' if chosen.state == 'review' else chosen.role"
      finished: chosen.path is none and not reply.data.tasks
      # A task that was handed out counts, even if the board has dropped it.
      every_task: read_board(board_file) + turns | list if finished else []
      all_tasks: read_tasks(every_task) | unique(attribute='path')
      unfinished: all_tasks | selectattr('open')
      unstarted: all_tasks | rejectattr('state') | rejectattr('path', 'in', turns)
      unread: loose_ends(board_file) if finished and loose_ends is callable else []
      cancelled: all_tasks | selectattr('state', 'eq', 'cancelled')
      unreviewed: >-
        all_tasks | rejectattr('state', 'eq', 'cancelled')
        | rejectattr('path', 'in', reviewed_tasks | default([]))
    require:
      - that: kanban_file or (board.exists and board.path.startswith('kanbans/'))
        else: kanban_file must be the path of a board that you have written in kanbans/.
      - that: board.exists
        else: the board {{ board_file }} is gone. Write it again, at that path.
      - that: not missing
        else: "tasks names what is not a file: {{ missing | join(', ', 'path') }}"
      - that: not unfinished
        else: >-
          the project is not complete, since these tasks are still open:
          {% for open in unfinished -%}
          {{ open.path }} ({{ open.state or 'escalated' }}){{ '.' if loop.last else ', ' }}
          {%- endfor %}
      - that: not unstarted
        else: >-
          the project is not complete, since these tasks have no state and were never handed out:
          {{ unstarted | join(', ', 'path') }}. Give each a state, and hand it out or cancel it.
      - that: not unread
        else: >-
          the project is not complete, since the board cannot be read. These lines name no task
          file: {{ unread | join('; ') | shorten(2000) }}.
          Give each piece of work a file in tasks/, and list it on the board by that path.
      - that: chosen.path is none or (chosen.exists and chosen.path.startswith('tasks/'))
        else: next_task is {{ reply.data.next_task | tojson }}, which is not a file in tasks/.
      - that: chosen.path is none or worker in ['architect', 'implementor', 'reviewer']
        else: >-
          the role of {{ reply.data.next_task }} is {{ chosen.role or 'missing' }}.
          Its front matter must name architect, implementor or reviewer.
    next:
      - when: finished
        to: complete
        message: |-
          Project complete. Kanban: {{ board_file }}
          {{- '\nThe board has no task.' if not all_tasks }}
          {{- '\nCancelled: ' ~ cancelled | join(', ', 'path') if cancelled }}
          {{- '\nClosed with no review: ' ~ unreviewed | join(', ', 'path') if unreviewed }}
          {{- '\n\n' ~ reply.data.summary if reply.data.summary | default(none) }}
      - when: chosen.path is none
        to: abort
        message: >-
          No task can be worked on, but these are open: {{ reply.data.tasks | join(', ') }}.
          Kanban: {{ board_file }}
          {{- '\n\n' ~ reply.data.summary if reply.data.summary | default(none) }}
      - when: turns.get(chosen.path, 0) >= max_turns
        to: abort
        message: >-
          {{ reply.data.next_task }} is still open after {{ max_turns }} turns.
          Read it, and then carry on with -e kanban_file={{ board_file }}
      - vars:
          kanban_file: "{{ kanban_file or board.path }}"
          open_tasks: "{{ reply.data.tasks }}"
          task_file: "{{ chosen.path }}"
          assignee: "{{ worker }}"
          log_size: "{{ read(task_file) | length }}"
          turns: "{{ dict(turns, **{task_file: turns.get(task_file, 0) + 1}) }}"
        to: "{{ 'approval' if approve else assignee }}"

  approval:
    ask: |
      {{ read(kanban_file) | trim | shorten(6000) }}

      Start on this plan, {{ kanban_file }}? To have it changed, reject it and say how.
    pass:
      vars: {approve: false, remark: "{{ reply.content }}"}
      to: "{{ assignee }}"
    fail:
      - when: reply.content
        vars: {task_file: "", turns: {}}
        to: manager
      - to: abort
        message: "The plan was rejected. Kanban: {{ kanban_file }}"

  architect:
    <<: &worker
      protect: [kanbans, kanbans/**/*.md, "{{ kanban_file }}"]
      next: manager
      on_failed: manager
    template: ../prompts/kanban/architect.md.j2
    tools: *writing
    args: *no_mcp

  implementor: &tester
    <<: *worker
    template: ../prompts/kanban/implementor.md.j2
    commands: "{{ test_command or (find_tests() if find_tests is callable else '') }}"

  reviewer:
    <<: *tester
    template: ../prompts/kanban/reviewer.md.j2
    tools: *writing
    args: *no_mcp
    writes: tasks/**/*.md
    next:
      vars:
        reviewed_tasks: >-
          {{ reviewed_tasks | default([]) | reject('eq', task_file) | list
             + [task_file] * (read_task(task_file).state == 'done') }}
      to: manager

  # The manager's `complete` comes here first.
  proof:
    run: "{{ (test_command or (find_tests() if find_tests is callable else '')) | unquoted }}"
    proof: {known_failures: "{{ not test_command }}"}
    iterations: 10
    append_only: null
    fail:
      vars: {task_file: ""}
      to: manager
      message: "{{ reply.text | shorten(12000) }}"
