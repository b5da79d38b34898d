name: task-cli
description: >-
  Build a command-line task manager in an empty workspace, to an exact interface.
  Compares a single prompt, plan mode and a plugin that writes a specification first.

prompt: |
  Build a command-line task manager in one file, `tasks.py`, at the root of the workspace.
  Use Python 3.11 and only its standard library. Also write a short `README.md` that tells a
  new user how to run it. Scripts will call the program, so follow this interface exactly.

  ## Tasks

  With `--json`, a task is printed as an object with exactly these keys:

      {"id": 1, "title": "Buy milk", "description": "", "priority": "medium", "due": null, "status": "open"}

  - `id`: 1 for the first task in a store, then one more for each task added. An id never
    changes and is never given out again, even after its task is deleted.
  - `title`: any Unicode text, stored without leading and trailing whitespace. It must not be
    blank. Two tasks may have the same title.
  - `description`: any text, `""` by default.
  - `priority`: `low`, `medium` (the default) or `high`.
  - `due`: a date, or `null` by default. Every date, in input and output, is a real calendar
    date written exactly as YYYY-MM-DD. Dates in the past are allowed.
  - `status`: `open` (every new task) or `done`.

  ## Commands

      python3 tasks.py [--file PATH] COMMAND ...

      add TITLE [--description TEXT] [--priority PRIORITY] [--due DATE]
      list [--status STATUS] [--priority PRIORITY] [--due-before DATE] [--sort id|priority|due]
      search TEXT
      update ID [--title TITLE] [--description TEXT] [--priority PRIORITY] [--due DATE | --no-due]
      complete ID
      reopen ID
      delete ID

  - `list` shows all tasks, open and done, that match every filter given. `--due-before` keeps
    tasks due strictly before that date, so it leaves out tasks with no due date.
  - `--sort id` (the default) is ascending. `--sort priority` is high, medium, low. `--sort due`
    is earliest first, with undated tasks last. Ties are in ascending id order.
  - `search` shows, in ascending id order, the open and done tasks whose title or description
    contains TEXT, ignoring case. TEXT is plain text, not a pattern.
  - `update` changes only the fields given, and needs at least one. `--description ""` empties
    the description and `--no-due` removes the due date.
  - `complete` sets the status to `done` and `reopen` sets it to `open`. Both succeed when the
    task already has that status.

  ## Output

  Every command accepts `--json` after the command's name. Standard output is then one JSON
  value and nothing else: an array of tasks for `list` and `search` (`[]` when none match), and
  the affected task for the other commands (after the change; for `delete`, as it last was).

  Without `--json`, the output is for people and the layout is yours, but `list` and `search`
  print one line per task that includes its id and its full title.

  ## Storage

  The store is a single JSON file, whose layout is yours. Its path is `--file` if given, else
  the environment variable `TASKS_FILE` if set and not empty, else `tasks.json` in the current
  directory. A missing file is an empty store. The first `add` creates it, along with any
  missing parent directories; `list` and `search` never create or change it.

  A file is corrupt if it is not valid JSON (an empty file is not) or does not have the layout
  that the program writes. Every command then fails, and leaves the file as it is.

  ## Exit codes

  - 0: success, including when no task matches.
  - 1: no task has the given id.
  - 2: bad usage or an invalid value, such as a missing command, an id that is not an integer,
    a blank title, an unknown priority, a bad date, or `--due` together with `--no-due`.
  - 3: the store is corrupt, or cannot be read or written.

  A command that fails prints a message on standard error (never a traceback), prints nothing
  on standard output, even with `--json`, and leaves the store unchanged.

defaults:
  model: sonnet
  max_turns: 200
  max_budget_usd: 5.0
  timeout_seconds: 1800

developer:
  mode: rules

evaluation:
  reference: task-cli/reference
  criteria:
    - name: functionality
      weight: 0.6
      tests: task-cli/hidden
    - name: code_quality
      weight: 0.2
      description: >-
        tasks.py is easy to read and to change. Argument parsing, task logic, storage and output
        are kept apart, functions are short and well named, and there is no duplicated logic,
        dead code or abstraction that a program of this size does not need.
    - name: error_handling
      weight: 0.1
      description: >-
        Error messages name the value or file at fault and say what was expected. Stored data is
        validated when it is read, an interrupted write cannot destroy existing tasks, and no
        exception is silently swallowed.
    - name: documentation
      weight: 0.1
      description: >-
        README.md is short, agrees with the code, and covers the commands with examples, where
        tasks are stored and the exit codes. The help text explains each command and option.
        Specifications and plans earn no credit here.

workflows:
  direct:
    type: direct
  native-plan:
    type: plan_then_implement
  spec-first:
    type: multi_command
    version: "1.0.0"
    plugins: [plugins/spec-first]
    phases:
      - name: specify
        permission_mode: acceptEdits
        prompt: "/spec-first:specify {{prompt}}"
      - name: plan
        permission_mode: acceptEdits
        prompt: "/spec-first:plan"
      - name: implement
        permission_mode: bypassPermissions
        prompt: "/spec-first:implement"
