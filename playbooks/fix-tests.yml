description: Make a failing test suite pass, without touching the tests.
vars:
  test_command: pytest -q
  protect:
    - "**/{test,tests,spec,__tests__,__snapshots__,testdata}/**"
    - "**/{test_*.py,tests.py,*_test.{py,go},*_spec.rb,*.{test,spec}.{[jt]s,[jt]sx,mjs}}"
    - "**/{conftest.py,pytest.{ini,toml},.pytest.{ini,toml},tox.ini}"
    - "**/{{jest,vitest,playwright}.config.*,.mocharc.*,.rspec}"
    - "{Makefile,noxfile.py,pytest.py,pytest,_pytest,{site,user}customize.py}"
budget: {iterations: 10, stall: 3}

roles:
  tests:
    run: "{{ test_command | unquoted }}"
    proof: true
    pass: {to: complete, message: "The tests pass: {{ test_command }}"}
    fail: fixer

  fixer:
    prompt: |
      {% set verdict = "is not accepted" if proof.objections | default([]) else "fails" %}
      `{{ test_command }}` {{ verdict }}. Find the cause in the code, and fix it. {{ task }}

      <output>
      {{ message | shorten(12000) }}
      </output>

      You may run that command. The tests are protected, and a change to them is undone. They must
      pass as they are configured now. Do not special-case a test, or hide its failure.

      {{ markers }}
    permissions: edit
    commands: "{{ test_command }}"
    protect: "{{ protect }}"
    markers:
      "[FIXED]": {to: tests, means: You have changed the code. The tests will be run again.}
      "[ABORT]": {to: abort, means: A test is wrong or cannot pass here. Say which and why.}
    next: tests
