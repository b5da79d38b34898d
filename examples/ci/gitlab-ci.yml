# Compares the workflows that a merge request changes with its target, and fails on a regression.
# Copy it into .gitlab-ci.yml, fill in `variables`, and add the masked variable ANTHROPIC_API_KEY.
# The runner must be privileged, and share /certs/client with its services.
bench:
  image: python:3.12
  services:
    - name: docker:28-dind
      alias: docker
  variables:
    BENCH_SOURCE: git+https://git.example.com/FILL-IN/claude-workflow-bench.git@FILL-IN-COMMIT
    BENCHMARK: bench.yaml
    BASE: origin/$CI_DEFAULT_BRANCH
    GIT_DEPTH: "0"
    RUNS: "3"
    MAX_COST_USD: "50"
    # Below `timeout`, since a job that times out uploads no artifacts and loses its paid runs.
    RUNNER_SCRIPT_TIMEOUT: 4h40m
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        BASE: $CI_MERGE_REQUEST_DIFF_BASE_SHA
    - if: $CI_PIPELINE_SOURCE == "web"
  # A newer push stops the spending on an older one.
  interruptible: true
  timeout: 5h
  script:
    - pip install "$BENCH_SOURCE"
    - >-
      bench run "$BENCHMARK" --base "$BASE"
      --runs "$RUNS" --jobs 2 --max-cost "$MAX_COST_USD"
    # A gate that cannot decide says so, and exits with 0 unless you add --fail-on-inconclusive.
    - >-
      bench gate "$BENCHMARK" --base "$BASE"
      --junit results/gate.xml
  after_script:
    - bench report "$BENCHMARK" --base "$BASE" --output results/report.html
  artifacts:
    when: always
    expose_as: bench results
    paths:
      - results/
    reports:
      junit: results/gate.xml
