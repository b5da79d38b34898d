apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
users: [{name: test, user: {token: "@TOKEN@"}}]
clusters:
  - name: test
    cluster:
      server: https://@NODE@:6443
      certificate-authority: "@DIR@/certs/apiserver.crt"
