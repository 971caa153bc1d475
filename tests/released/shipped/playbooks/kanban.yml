description: A manager keeps a board, and a team works through its tasks, one at a time.
vars:
  kanban_file: ""   # a board to carry on with
  approve: false    # ask before any task is begun
  test_command: ""  # what the implementor and the reviewer may run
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
  - vars: {open_tasks: [], task_file: "", assignee: "", log_size: 0, turns: {}, remark: ""}
    to: manager

defaults:
  permissions: edit
  append_only: tasks/**/*.md
  todos: open_tasks

roles:
  manager:
    template: ../prompts/kanban/manager.md.j2
    writes: [kanbans/**/*.md, tasks/**/*.md, "{{ kanban_file }}"]
    schema:
      type: object
      required: [tasks, next_task]
      properties:
        kanban_file: {type: [string, "null"], description: The path of the board.}
        tasks: {type: array, items: {type: string}, description: The paths of the open tasks.}
        next_task: {type: [string, "null"], description: "The task to work on next, or null."}
    next:
      # The board is the one that the user gave, or else the first that the manager named.
      - when: >-
          not kanban_file and not (reply.data.kanban_file is defined
          and read_task(reply.data.kanban_file).exists
          and read_task(reply.data.kanban_file).path.startswith('kanbans/'))
        to: retry
        message: kanban_file must be the path of a board that you have written in kanbans/.

      - when: kanban_file and not read_task(kanban_file).exists
        to: retry
        message: the board {{ kanban_file }} is gone. Write it again, at that path.
      - when: read_tasks(reply.data.tasks) | rejectattr('exists') | list
        to: retry
        message: >-
          tasks names what is not a file:
          {{ read_tasks(reply.data.tasks) | rejectattr('exists') | join(', ', 'path') }}

      - when: reply.data.next_task is none and reply.data.tasks
        to: abort
        message: >-
          No task can be worked on, but these are open: {{ reply.data.tasks | join(', ') }}.
          Kanban: {{ kanban_file or reply.data.kanban_file }}

      # A task that was handed out counts, even if the board has dropped it.
      - when: >-
          reply.data.next_task is none and
          read_tasks(read_board(kanban_file or reply.data.kanban_file) + turns | list)
          | selectattr('open') | list
        to: retry
        message: >-
          the project is not complete, since these tasks are still open:
          {% for open in read_tasks(read_board(kanban_file or reply.data.kanban_file) + turns | list)
             | unique(attribute='path') if open.open %}{{ open.path }} ({{
             open.state or 'escalated' }}){{ '.' if loop.last else ', ' }}{% endfor %}

      - when: reply.data.next_task is none
        to: complete
        message: "Project complete. Kanban: {{ kanban_file or reply.data.kanban_file }}"

      - when: >-
          not read_task(reply.data.next_task).exists
          or not read_task(reply.data.next_task).path.startswith('tasks/')
        to: retry
        message: next_task is {{ reply.data.next_task | tojson }}, which is not a file in tasks/.

      - when: >-
          read_task(reply.data.next_task).state != 'review' and
          read_task(reply.data.next_task).role not in ['architect', 'implementor', 'reviewer']
        to: retry
        message: >-
          the role of {{ reply.data.next_task }} is
          {{ read_task(reply.data.next_task).role or 'missing' }}.
          Its front matter must name architect, implementor or reviewer.

      - when: turns.get(read_task(reply.data.next_task).path, 0) >= max_turns
        to: abort
        message: >-
          {{ reply.data.next_task }} is still open after {{ max_turns }} turns.
          Read it, and then carry on with -e kanban_file={{ kanban_file }}

      - vars:
          kanban_file: "{{ kanban_file or read_task(reply.data.kanban_file).path }}"
          open_tasks: "{{ reply.data.tasks }}"
          task_file: "{{ read_task(reply.data.next_task).path }}"
          assignee: >-
            {{ 'reviewer' if read_task(task_file).state == 'review' else read_task(task_file).role }}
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

  architect: &worker
    template: ../prompts/kanban/architect.md.j2
    protect: [kanbans, kanbans/**/*.md, "{{ kanban_file }}"]
    next: manager
    on_failed: manager

  implementor: &tester
    <<: *worker
    template: ../prompts/kanban/implementor.md.j2
    allow: "{{ ['Bash(%s)' % test_command, 'Bash(%s *)' % test_command] if test_command else [] }}"

  reviewer:
    <<: *tester
    template: ../prompts/kanban/reviewer.md.j2
    writes: tasks/**/*.md
