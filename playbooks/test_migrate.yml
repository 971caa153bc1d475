playbook: migrate
cases:
  each file is checked, and merged only if it passes:
    task: Use const
    vars: {files: "src/*.js", check_command: grep const "$FILE"}
    files: {src/a.js: var a, src/b c.js: var b, src/vendor.js: var v}
    plays:
      src/a.js:
        replies: {migrator: [{text: "[READY]", write: {src/a.js: const a}}]}
        expect: {path: [migrator, check], prompts: {migrator: [[src/a.js, Use const]]}}
      src/b c.js:
        replies: {migrator: [Done., {text: Done., write: {src/b c.js: const b}}]}
        expect:
          path: [migrator, check, migrator, check]
          prompts: {migrator: [null, That check fails]}
      src/vendor.js:
        replies: {migrator: [{text: "[ABORT] It is generated.", write: {src/vendor.js: half}}]}
        expect: {outcome: aborted, files: {src/vendor.js: half}}
    expect:
      outcome: aborted
      files: {src/a.js: const a, src/b c.js: const b, src/vendor.js: var v}

  a conflict goes back to the migrator, and what it resolves is checked again:
    task: Use const
    vars: {files: a.js, check_command: ./check.sh}
    files:
      a.js: "var a\n"
      check.sh: |
        #!/bin/sh
        # A colleague commits to the same line while the play is first checked.
        grep const "$FILE" && cd "$LOOPPOOL_PROJECT" || exit
        grep '= 1' a.js || { echo 'var a = 1' > a.js; git commit -qam 'Set a'; }
    replies:
      migrator:
        - {text: "[READY]", write: {a.js: "const a\n"}}
        - {text: "[READY]", write: {a.js: "const a = 1\n"}}
    expect:
      path: [migrator, check, migrator, check]
      prompts: {migrator: [null, conflict with main in a.js]}
      files: {a.js: "const a = 1\n"}
