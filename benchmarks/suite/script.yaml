# Solves every task by writing its reference, whatever the workflow. Claude Code overwrites only
# files that it has read, hence the Read calls.
rules:
  # The Developer is scripted only where it has a brief to tell. Elsewhere its rules answer.
  - when: {agent: developer, task: [late-fees, contact-merge], prompt: The assistant asks}
    replies: [{answer: {answers: [{answer: Here a real model would tell what the brief says.}]}}]
  - when: {agent: developer, task: [late-fees, contact-merge], prompt: The assistant's plan}
    replies: [{answer: {approved: true}}]
  - when: {agent: developer, task: [late-fees, contact-merge]}
    replies: [{answer: {state: done}}]

  - when: {phase: planning}
    replies:
      - write: {"{{plan_file}}": "1. Read what is there.\n2. Write the solution.\n"}
      - tools: [{name: ExitPlanMode}]

  - when: {task: stack}
    replies:
      - write_from:
          stack.py: stack/reference/stack.py

  - when: {task: lru-cache}
    replies:
      - write_from:
          lru.py: lru-cache/reference/lru.py

  - when: {task: durations}
    replies:
      - write_from:
          durations.py: durations/reference/durations.py

  - when: {task: rate-limiter}
    replies:
      - write_from:
          ratelimit.py: rate-limiter/reference/ratelimit.py

  - when: {task: schema-validator}
    replies:
      - write_from:
          validator.py: schema-validator/reference/validator.py

  - when: {task: expression-parser}
    replies:
      - write_from:
          expression.py: expression-parser/reference/expression.py

  - when: {task: build-order}
    replies:
      - write_from:
          buildorder.py: build-order/reference/buildorder.py

  - when: {task: event-bus}
    replies:
      - tools:
          - {name: Read, input: {file_path: eventbus.py}}
      - write_from:
          eventbus.py: event-bus/reference/eventbus.py

  - when: {task: spreadsheet}
    replies:
      - write_from:
          sheet/__init__.py: spreadsheet/reference/sheet/__init__.py
          sheet/address.py: spreadsheet/reference/sheet/address.py
          sheet/evaluate.py: spreadsheet/reference/sheet/evaluate.py
          sheet/formula.py: spreadsheet/reference/sheet/formula.py
          sheet/grid.py: spreadsheet/reference/sheet/grid.py

  - when: {task: journal-store}
    replies:
      - write_from:
          kv/__init__.py: journal-store/reference/kv/__init__.py
          kv/cli.py: journal-store/reference/kv/cli.py
          kv/records.py: journal-store/reference/kv/records.py
          kv/store.py: journal-store/reference/kv/store.py

  - when: {task: stock-reservations}
    replies:
      - tools:
          - {name: Read, input: {file_path: stock/reports.py}}
          - {name: Read, input: {file_path: stock/state.py}}
          - {name: Read, input: {file_path: stock/storage.py}}
          - {name: Read, input: {file_path: stock/warehouse.py}}
      - write_from:
          stock/reports.py: stock-reservations/reference/stock/reports.py
          stock/state.py: stock-reservations/reference/stock/state.py
          stock/storage.py: stock-reservations/reference/stock/storage.py
          stock/warehouse.py: stock-reservations/reference/stock/warehouse.py

  - when: {task: folder-move}
    replies:
      - tools:
          - {name: Read, input: {file_path: drive/access.py}}
          - {name: Read, input: {file_path: drive/links.py}}
          - {name: Read, input: {file_path: drive/service.py}}
          - {name: Read, input: {file_path: drive/tree.py}}
      - write_from:
          drive/access.py: folder-move/reference/drive/access.py
          drive/links.py: folder-move/reference/drive/links.py
          drive/service.py: folder-move/reference/drive/service.py
          drive/tree.py: folder-move/reference/drive/tree.py

  - when: {task: booking-bugs}
    replies:
      - tools:
          - {name: Read, input: {file_path: rooms/billing.py}}
          - {name: Read, input: {file_path: rooms/diary.py}}
          - {name: Read, input: {file_path: rooms/repeat.py}}
          - {name: Read, input: {file_path: rooms/spans.py}}
      - write_from:
          rooms/billing.py: booking-bugs/reference/rooms/billing.py
          rooms/diary.py: booking-bugs/reference/rooms/diary.py
          rooms/repeat.py: booking-bugs/reference/rooms/repeat.py
          rooms/spans.py: booking-bugs/reference/rooms/spans.py

  - when: {task: late-fees}
    replies:
      - tools:
          - name: AskUserQuestion
            input:
              questions:
                - question: What are the grace period, closed days, cap and children's reduction?
                  header: Policy
                  multiSelect: false
                  options:
                    - {label: I will tell you, description: The policy has its own figures.}
                    - {label: Choose them, description: Any usual figures will do.}
      - write_from:
          fees.py: late-fees/reference/fees.py

  - when: {task: contact-merge}
    replies:
      - tools:
          - name: AskUserQuestion
            input:
              questions:
                - question: How does the support team match records, and which values does it trust?
                  header: Rules
                  multiSelect: false
                  options:
                    - {label: I will tell you, description: The team has its own rules.}
                    - {label: Choose them, description: Match by email and keep the newest.}
      - write_from:
          contacts.py: contact-merge/reference/contacts.py

  # Any other task, such as a skill's own eval, gets an answer that earns nothing.
  - replies: [{text: The scripted model does not know this task.}]
  - when: {agent: judge}
    replies: [{score: 0}]
