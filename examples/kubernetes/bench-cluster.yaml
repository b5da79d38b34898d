# Where `--engine kubernetes` runs. Only `registry` is required.
registry: registry.example.com/team/bench
context: staging
namespace: bench
requests: {cpu: 500m}
limits: {ephemeral-storage: 20Gi}
node_selector: {pool: batch}
tolerations:
  - {key: pool, operator: Equal, value: batch, effect: NoSchedule}
pull_secrets: [registry-login]
