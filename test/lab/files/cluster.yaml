# What OpenShift and kubeadm each give their nodes to bootstrap with. Neither
# credential may have its CSRs approved by the controller manager.
kind: Namespace
metadata: {name: openshift-machine-api}
---
kind: Namespace
metadata: {name: openshift-machine-config-operator}
---
kind: ServiceAccount
metadata: {namespace: openshift-machine-config-operator, name: node-bootstrapper}
---
kind: Secret
metadata: {namespace: kube-system, name: bootstrap-token-labtok}
type: bootstrap.kubernetes.io/token
stringData:
  token-id: labtok
  token-secret: 0123456789abcdef
  usage-bootstrap-authentication: "true"
  auth-extra-groups: system:bootstrappers:kubeadm:default-node-token
---
kind: ClusterRoleBinding
metadata: {name: lab-bootstrappers}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-bootstrapper"}
subjects:
  - {kind: ServiceAccount, namespace: openshift-machine-config-operator, name: node-bootstrapper}
  - {kind: Group, name: "system:bootstrappers"}
