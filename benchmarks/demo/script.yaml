# What the scripted model does in `bench demo`. Which workflow writes which solution is made up,
# to give the table something to show. The tools, the tests and the statistics are real.
rules:
  - when: {agent: rubric}
    replies: [{score: 3}]

  - when: {phase: planning}
    replies:
      - write: {"{{plan_file}}": "1. Strip accents.\n2. Join the words with hyphens.\n3. Cut."}
      - tools: [{name: ExitPlanMode}]

  - when: {phase: specify}
    replies:
      - tools:
          - name: AskUserQuestion
            input:
              questions:
                - question: What should a title with no letters or digits give?
                  header: Empty title
                  multiSelect: false
                  options:
                    - {label: An empty slug (Recommended), description: The caller decides.}
                    - {label: An error, description: Raise ValueError.}
      - write: {specs/spec.md: "# slugify\n\nA title with no words gives an empty slug.\n"}
      - text: The spec is in specs/spec.md.

  - when: {phase: plan}
    replies:
      - write: {specs/plan.md: "# Plan\n\n1. Find the words.\n2. Drop those that do not fit.\n"}
      - text: The plan is in specs/plan.md.

  - when: {workflow: spec-first}
    replies: &whole
      - write_from: {slug.py: solutions/whole.py}
      - &try {bash: "python3 -c \"import slug; print(slug.slugify('Hello World'))\""}
      - text: slug.py is written.

  - when: {workflow: native-plan, run: [2]}
    replies: *whole

  - when: {workflow: direct, run: [1, 4]}
    replies:
      - write_from: {slug.py: solutions/hasty.py}
      - *try
      - text: slug.py is written.

  - replies:
      - write_from: {slug.py: solutions/fair.py}
      - *try
      - text: slug.py is written.
