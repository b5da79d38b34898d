name: demo
description: One small function, three ways of working. `bench demo` plays script.yaml against it.

prompt: |
  Write slug.py with a function slugify(title, max_length=None) that makes a URL slug:
  - lower case, with only a-z, 0-9 and single hyphens between words
  - no hyphen at either end
  - accented letters lose their accents
  - apostrophes vanish instead of splitting a word
  - with max_length, cut at the last whole word that fits

developer: {mode: rules}

evaluation:
  criteria:
    - {name: functionality, weight: 0.9, tests: hidden}
    - {name: imports, weight: 0.1, command: python3 -c "import slug"}

workflows:
  direct: {type: direct}
  native-plan: {type: plan_then_implement}
  spec-first:
    type: multi_command
    plugins: [../plugins/spec-first]
    phases:
      - {name: specify, permission_mode: acceptEdits, prompt: "/spec-first:specify {{prompt}}"}
      - {name: plan, permission_mode: acceptEdits, prompt: "/spec-first:plan"}
      - {name: implement, permission_mode: bypassPermissions, prompt: "/spec-first:implement"}
