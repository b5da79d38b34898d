# Compares the workflows that a pull request changes with its target, and fails on a regression.
# Copy it to .github/workflows/bench.yml, fill in `env`, and add the secret ANTHROPIC_API_KEY.
name: bench

on:
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

# A newer push stops the spending on an older one.
concurrency:
  group: bench-${{ github.ref }}
  cancel-in-progress: true

env:
  BENCH_SOURCE: git+https://git.example.com/FILL-IN/claude-workflow-bench.git@FILL-IN-COMMIT
  BENCHMARK: bench.yaml
  BASE: origin/${{ github.base_ref || github.event.repository.default_branch }}
  RUNS: "3"
  MAX_COST_USD: "50"

jobs:
  bench:
    # The pull requests of forks and of Dependabot get no secret.
    if: ${{ !github.event.pull_request.head.repo.fork && github.actor != 'dependabot[bot]' }}
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install bench
        run: pip install "$BENCH_SOURCE"

      - name: Run
        id: run
        # Below the job's limit, so that the runs are published even if time runs out.
        timeout-minutes: 280
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >-
          bench run "$BENCHMARK" --base "$BASE"
          --runs "$RUNS" --jobs 2 --max-cost "$MAX_COST_USD"

      # A gate that cannot decide says so, and exits with 0 unless you add --fail-on-inconclusive.
      - name: Gate
        run: >-
          bench gate "$BENCHMARK" --base "$BASE"
          --markdown "$GITHUB_STEP_SUMMARY"

      - name: Write the report
        if: ${{ !cancelled() && steps.run.outcome != 'skipped' }}
        run: bench report "$BENCHMARK" --base "$BASE" --output results/report.html

      - name: Publish the report and the runs
        if: ${{ always() && steps.run.outcome != 'skipped' }}
        uses: actions/upload-artifact@v4
        with:
          name: bench-results-${{ github.run_attempt }}
          path: results/
