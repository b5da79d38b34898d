# What editors show for each key, by the class that holds it. A class inherits its bases' entries.
BenchmarkFile:
  name: The benchmark's name, and that of its folder of results.
  description: A note for readers of this file.
  prompt: The one task. Give this or `tasks`.
  tasks: Tasks, and sources of tasks. A source is a path, or `bundled` for the suite in bench.
  runs: Runs of each workflow on each task, unless --runs is given.
  repository: What the Worker starts from. Absent is an empty repository.
  brief: What only the Developer knows, and tells when the Worker asks.
  defaults: The model and limits of every workflow that sets none of its own.
  matrix: 'Settings to cross with every workflow, such as {model: [haiku, sonnet], effort: [low, high]}. Each has a list of values, or values by label.'
  developer: The simulated person who answers the Worker and approves its plans.
  judge: The model that scores what tests cannot.
  comparison: How baselines are compared.
  prices: Prices by model, in US dollars for a million tokens. They replace the list prices.
  sandbox: What the containers hold, and may do.
  evaluation: How the work is scored.
  workflows: The ways of working to compare, by name.
TaskSection:
  id: The task's name in results and for --task.
  prompt: What the Worker is asked to do. With a `commit`, its message is the default.
  commit: A commit of the repository. The task starts at its first parent, the commit is the reference, and its test files are the overlay.
  setup_ref: An earlier commit whose checkout `sandbox.setup` runs in. Tasks with the same one share an image. By default, the earliest start of the file's tasks that has the same manifests.
  test_paths: Patterns for the project's test files, as in a .gitignore, in place of the usual ones.
  repository: Replaces the file's `repository`. Null is an empty one.
  brief: Replaces the file's `brief`.
  evaluation: Replaces the file's `evaluation`.
  sandbox: Replaces the same keys of the file's `sandbox`.
  tags: Labels, for --tag.
  files: Input files or folders that every workflow gets, by their path in the workspace.
  setup: Shell commands, run in the workspace at the start of each run, before the workflow's.
  max_turns: The task's limit on turns. The lower of it and the workflow's holds.
  timeout_seconds: The task's time limit. The lower of it and the workflow's holds.
  allowed_tools: The Worker's tools, unless the workflow has a list of its own.
  first_reply_only: Whether a run ends with the Worker's first reply, to see what it calls first.
  commit_setup: Whether what set-up leaves is committed. With false it stays uncommitted, as a diff to review, unless there is no commit yet. Either way it is not the Worker's change.
  slash_command: Whether a slash command at the start of the prompt is run, in the workflows that have it. By default it is text.
Repository:
  path: The folder of the project, if the repository is a monorepo. The Worker and the checks start there.
  url: A URL, or the path of a git repository or a plain folder.
  ref: A branch, tag or commit. HEAD by default.
  depth: How many commits of history the Worker gets, or `full`.
  submodules: Whether the Worker gets the contents of submodules.
  lfs: Whether the Worker gets the contents of Git LFS files, or only their pointers.
Settings:
  model: The Worker's model. An alias (haiku, sonnet, opus, fable) or an id of the Claude API.
  effort: How hard the model works. Absent is Claude Code's default for the model.
  system_prompt: Text that is appended to Claude Code's own system prompt.
  claude_code: The version of the claude-agent-sdk release whose Claude Code is the Worker. Absent is the one that comes with bench.
  max_turns: Replies in the main conversation, over all phases. Null is no limit.
  max_budget_usd: US dollars for one run. Null is no limit.
  max_tokens: Input, output and cache tokens for one run. Null is no limit.
  timeout_seconds: The time limit of one run.
  idle_timeout_seconds: How long a run may show no activity.
  max_repeats: How often the Worker may repeat itself before the run ends as a loop.
  execution_mode: Whether Claude Code is driven through its SDK or its command line.
  allowed_tools: The only built-in tools that the Worker has, such as [Read, Edit, Bash].
  allow_broken: Parts that may fail to load or start, such as ["hook:Notification"]. `*` matches any text.
WorkflowSection:
  type: A preset, or `multi_command` for your own `phases`.
  version: Runs are stored by workflow and version. `auto` names the version after the workflow's content.
  description: A note for readers of this file.
  tasks: The ids of the only tasks that it runs on. All by default.
  phases: The steps of a `multi_command` workflow, in order.
  plugins: Plugins, each a folder, a marketplace or a git URL.
  setup: Shell commands, run in the workspace before the Worker starts.
  files: Files or folders of yours, by the path that each gets in the workspace.
  skills: Skills for the Worker. Each entry is a skill's folder, a folder of skills or a git URL.
  task_skills: Whether the Worker has a Harbor task's own skills. By default it has those that the task installs.
  without: Patterns for files of the repository that this workflow does not get, as in a .gitignore.
  mcp_servers: MCP servers by name, as they are reached from inside the container.
PhaseSection: &phase
  name: The phase's name in results.
  permission_mode: Claude Code's permission mode during this phase.
  prompt: "What is sent. {{prompt}} is the task, {{previous_result}} the last phase's result."
  continue_session: False starts a new conversation in the same workspace.
Plugin:
  url: A git repository, remote or local.
  ref: A branch, tag or commit of `url`.
  path: A folder, inside the repository if there is a `url`.
  name: Which of a marketplace's plugins.
  ignore: Patterns for files of the plugin that do not matter, as in a .gitignore. No run gets them.
McpServer:
  type: The transport. By default stdio with a `command`, and http with a `url`.
  command: The program that serves.
  args: The program's arguments.
  env: The program's variables.
  url: The server's address.
  headers: Headers to send to `url`.
DeveloperSettings:
  mode: Whether a model answers, or fixed rules that cost nothing and read no brief.
  model: The Developer's model.
  max_replies: Replies to the Worker's final messages, in one run.
  answers: Fixed replies. The first that matches is given.
Answer:
  match: A regular expression, searched for in the Worker's words, in any case.
  reply: What the Developer says then.
JudgeSettings:
  model: The judge's model.
  samples: How many judgings are averaged.
  rubrics: Whether documents are rated for which no weight is given.
ComparisonSettings:
  min_difference: The points of score that matter. Also the gate's default tolerance.
PriceSection:
  input: For a million input tokens.
  output: For a million output tokens.
  cache_read: For a million tokens read from the cache. A tenth of `input` by default.
  cache_write: For a million tokens written to the cache. 1.25 times `input` by default.
SandboxSettings:
  image: An image with the task's toolchain.
  dockerfile: A Dockerfile, or its folder, in place of `image`.
  packages: Debian packages, installed with apt before `setup`, into a layer that all commits share. NAME/RELEASE, such as nodejs/trixie, takes one from another release.
  setup: Shell commands, run once as root and with a network, into a layer of the image. They run in a checkout of the task's repository, if it has one.
  network: "`none`, `full`, or a list of the hosts that may be reached."
  cpus: Processors for each container.
  memory: Memory for each container, such as 512m or 4g.
  env: Variables for the Worker and the checks.
  user: Whom the Worker runs as in its container.
  workdir: A folder of the image to work in, in place of the workspace. `.` is the image's own.
EvaluationSection:
  criteria: What the score is made of. Without any, runs have metrics and no score.
  reference: A folder with a right solution. It shows which reported tests count, and `bench check --verify` tries it.
  wrong: Wrong solutions, as folders or as patches to the reference. Each must fail.
  setup: Shell commands, run on the finished work before its first check.
  rubrics: How the workflow's documents are rated, by document. False rates none.
  papers: Globs for more working papers, which do not count as code.
  hidden: More files or folders that no Worker may see, such as expected answers.
CriterionSection:
  name: The criterion's name in results.
  weight: Its weight in the score. Weights need not add up to 1. At 0 it is an observation, shown beside the score.
  description: What the judge looks for, if the criterion is of no other kind.
  tests: A pytest file or folder that the Worker never sees. Scores the share that passes.
  command: A shell command, run in the workspace. Without a `report`, exit code 0 scores 100.
  report: Where the command reports each test. A path or glob of JUnit XML files, or `go`, `tap` or `libtest` to read its output.
  overlay: A folder of files, such as new tests, that are laid over the work before the command runs. The Worker never sees them.
  timeout_seconds: The time limit of the command, or of all the tests.
  test_timeout_seconds: The time limit of each test.
  tool_used: A tool that the Worker or a subagent must call.
  tool_order: Calls that must all occur, and first occur in this order.
  matches: A pattern that must occur in the answer, the transcript or a file.
  file_exists: A file that the run must create.
  reads: What the judge is shown. Any of `change`, `answer`, `transcript`, `new-files` and paths that start with `./`.
  pass_fail: Whether the judge only decides if the `description` is true, for 100 or 0.
Bounds:
  min: The fewest times that pass. It is 0 if `max` is 0.
  max: The most times that pass.
CallPattern:
  tool: The tool's name.
  input: A regular expression, searched for in the call's input as compact JSON.
Matches:
  pattern: A regular expression.
  in: "`answer`, `transcript`, `new-files` for the paths that the run created, or a file's path."
FileExists:
  path: A pattern, as in a .gitignore.
  exists: False passes only if the run created no such file.
RubricSection:
  enabled: Whether this document is rated.
  glob: Where the document lies, as in a .gitignore.
  template: A Markdown file of yours, with one `##` heading for each dimension.
  weight: Its weight in the score. At 0 it is only shown beside the score.

SkillEvalsFile:
  skill_name: Which skill the evals are for, if they lie beside several.
  evals: The tasks. The file may also be this list alone.
SkillEval:
  id: The task is named eval-ID. By default its position.
  name: A tag of the task.
  description: A note for readers of this file.
  trap: A note for readers of this file.
  prompt: What the Worker is asked.
  task: Another name for `prompt`.
  expected_output: What the judge looks for, if there are no `expectations`.
  files: Input files, relative to the skill's folder.
  tags: Labels for --tag.
  expectations: Statements that the judge finds true or false.
  assertions: Another name for `expectations`.
Expectation:
  text: The statement.
  weight: Its share of the score. By default 1, or 0 if the statement seems to need the skill.
  kind: With `triggering`, the statement is an observation.
  id: A note for readers of this file.
  trap: A note for readers of this file.
TriggersFile:
  queries: The queries. The file may also be this list alone.
Trigger:
  query: What the Worker is asked.
  should_trigger: Whether the skill should fire.

ManifestFile:
  version: A note for readers of this file.
  description: A note for readers of this file.
  test_cases: The tasks.
ManifestCase:
  id: The task's name in results and for --task.
  name: The first line of the prompt.
  notes: A note for readers of this file.
  tags: Labels, for --tag.
  feature_description: What the Worker is asked to build.
  module_name: The module that the Worker writes and the tests import.
  function_signature: The interface, as the Worker is told it.
  expected_functions: Names that the module must define.
  test_code: The source of a pytest file. The fixture `implementation` is the Worker's module.
ForeignFile:
  name: The benchmark's name, and that of its folder of results.
  description: A note for readers of this file.
  version: The version of every workflow.
  defaults: The model and limits of every run that sets none of its own.
ForeignDefaults:
  developer_qa_model: The Developer's model.
ForeignWorkflow:
  id: Its name in results.
  name: A note for readers of this file.
  description: A note for readers of this file.
  workflow_type: The preset to run if there are no `phases`. `direct` by default.
  phases: The steps, in order.
ForeignPhase:
  <<: *phase
  prompt_template: The same as `prompt`. With neither, the task is sent.
SuiteFile:
  evaluations: The tasks, each with its own way of working.
SuiteEvaluation:
  task: What the Worker is asked to do.
  tags: Labels, for --tag.
  enabled: False leaves this evaluation out.
  repository_source: What the Worker starts from. Absent is an empty repository.
ExperimentFile:
  task: The one task.
  settings: The number of runs, and the judge.
  judge_dimensions: The judged criteria.
  configs: The workflows to compare.
ExperimentTask:
  prompt: What the Worker is asked to do.
  tags: Labels, for --tag.
  repository_source: What the Worker starts from. Absent is an empty repository.
ExperimentSettings:
  runs_per_config: Runs of each config, unless --runs is given.
  judge_model: The judge's model.
JudgeDimension:
  id: The criterion's name in results.
  name: A title, which the judge is told.
  weight: Its weight in the score. Weights need not add up to 1.
  description: What the judge looks for.

Script:
  rules: Each request gets the next reply of the first rule that matches.
Rule:
  when: Which requests this rule answers. What is absent matches all.
  replies: The replies, in order. After the last, the rule says "Done."
  loop: Whether the replies start again after the last.
When:
  agent: Who asks.
  workflow: A workflow's name.
  task: A task's id.
  phase: A phase's name.
  run: Run numbers within the batch, from 1.
  prompt: A regular expression, searched for in the latest prompt.
  request: A regular expression, searched for in the whole request's JSON.
Step:
  text: What is said. A reply without a tool call ends the turn.
  write: "Contents to write, by path. The path {{plan_file}} is plan mode's file."
  write_from: Files beside the script to write, by the path that each gets.
  bash: A command to run.
  tools: Calls of any tools.
  score: As the judge, the score for every criterion.
  answer: As the Developer or the judge, the structured answer.
  status: An HTTP error to answer with instead.
  delay_seconds: How long to wait first.
  usage: The tokens to report. By default four bytes count as one.
ToolCall:  # Of a script, and of a report.
  name: The tool.
  input: Its arguments.
  time: When it was called.
  phase: The phase that it was called in.
  agent: Who called it.
  error: What the tool answered, if it failed.
StepUsage:
  input_tokens: Tokens read, outside the cache.
  output_tokens: Tokens written.
  cache_read_input_tokens: Tokens read from the cache.
  cache_creation_input_tokens: Tokens written to the cache.

RunReport:
  format: The version of this layout.
  id: The run's id, and the name of its folder.
  task: The task's id.
  workflow_name: The workflow that ran.
  workflow_type: The workflow's type.
  status: Whether the run could be made and scored.
  started_at: When the run began.
  ended_at: When the run ended.
  outcome: How the run ended. The score says how good the work is.
  termination_reason: Why the run ended.
  detail: That reason in words.
  metrics: Time, tokens, cost and counts. What is unknown is null.
  timeline: What was said, called and decided, in order.
  tool_calls: The tool calls of the timeline, each with its result.
  decisions: The Developer's decisions.
  assumptions: What the Developer had to assume.
  found_in: Where the work was found.
  refused_hosts: The hosts that the Worker was not let reach.
  attempts: Earlier tries, which failed through no fault of the workflow's.
  notes: What a reader of the score should know.
  errors: What went wrong in the run or its scoring.
Attempt:
  termination_reason: Why this try ended.
  detail: That reason in words.
  total_tokens: The tokens that it used.
  total_cost_usd: What it cost, in US dollars.
Decision:
  time: When it was made.
  phase: The phase that it was made in.
  kind: What kind of thing was decided.
  asked: What the Worker said or asked.
  answer: What the Developer answered.
  by: What made the decision.
  assumption: What the Developer had to assume for it.
Event:
  time: When it happened.
  phase: The phase that it happened in.
  agent: Who acted.
  kind: What kind of thing happened.
  text: The words, or a tool's input or output. Long ones are cut.
  tool: The tool that was called.
  call_id: What ties a call to its result.
  error: Whether the result is an error.
Metrics:
  total_runtime_ms: The run's time, in milliseconds.
  total_tokens: Input, output and cache tokens of the Worker, its subagents and the Developer.
  total_cost_usd: What those tokens cost, in US dollars.
  substituted_models: The models that answered in place of another, by the model that was asked for.
  compactions: How often a conversation was summarised to make room in its context.
  compaction_tokens: The tokens that compacting took. They are part of the total.
  compaction_cost_usd: What compacting cost, in US dollars. It is part of the total.
  turn_count: Replies in the main conversation.
  prompt_count: Prompts sent to the Worker.
  tokens_by_agent: Tokens by agent.
  tokens_by_phase: Tokens by phase.
  tokens_by_model: Tokens by model.
  tokens_by_kind: Tokens by kind, such as input or cache read.
  cost_by_agent: US dollars by agent.
  cost_by_phase: US dollars by phase.
  cost_by_model: US dollars by model.
  runtime_ms_by_phase: Milliseconds by phase.
  developer_ms: The part of the runtime in which the Developer was answering.
  waited_ms: Time spent waiting out the model service's faults. It is no part of the runtime.
  tool_counts: Calls by tool.
  tool_errors: Failed calls by tool.
  commands: Uses by slash command.
  skills: Uses by skill.
  subagents: Starts by kind of subagent.
  exact: False if a reply was cut short, so that more may have been billed.
