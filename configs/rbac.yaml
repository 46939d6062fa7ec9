# A service account with the permissions that `nodevouch run` needs, and no more.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nodevouch
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nodevouch
rules:
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [list, watch]
  - apiGroups: [k8s.ovn.org]
    resources: [egressips]
    verbs: [list, watch]
  - apiGroups: [network.openshift.io]
    resources: [hostsubnets]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # Not needed with --approve=false.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
  # Not needed with --patch-addresses=false.
  - apiGroups: [metal3.io]
    resources: [hardwaredata]
    verbs: [list, watch]
  - apiGroups: [machine.openshift.io, cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch]
  - apiGroups: [machine.openshift.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodevouch
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nodevouch}
subjects:
  - {kind: ServiceAccount, name: nodevouch, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodevouch
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodevouch
  namespace: kube-node-lease
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nodevouch}
subjects:
  - {kind: ServiceAccount, name: nodevouch, namespace: kube-system}
