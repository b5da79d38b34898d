# All that bench needs. Give it a namespace of its own: `exec` reaches every pod in it.
#   kubectl create namespace bench
#   kubectl label namespace bench pod-security.kubernetes.io/enforce=restricted
#   kubectl apply --namespace bench --filename rbac.yaml
# On OpenShift, whose default constraint refuses user 1000, also:
#   oc adm policy add-scc-to-user nonroot-v2 --serviceaccount bench --namespace bench
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bench
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bench
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, delete, get, list, patch, watch] # patch: a resume takes a pod over
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [create, get] # servers differ in which of the two a WebSocket needs
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [create, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bench
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bench
subjects:
  - kind: ServiceAccount # add the users or groups who run bench from their own machines
    name: bench
