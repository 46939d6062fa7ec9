# The least that nodevouch needs, as `nodevouch rbac` prints it.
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
  # To see CSRs and nodes.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # To know the addresses that move between nodes.
  - apiGroups: [k8s.ovn.org]
    resources: [egressips]
    verbs: [list, watch]
  - apiGroups: [network.openshift.io]
    resources: [hostsubnets]
    verbs: [list, watch]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [list, watch]
  # To keep the names and addresses of Services from guests.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  # To prove that nodes are their guests.
  - apiGroups: [""]
    resourceNames: [csr-controller-ca, kube-root-ca.crt]
    resources: [configmaps]
    verbs: [get]
  # To know physical hosts and their power.
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [list, watch]
  # To find where addresses are missing.
  - apiGroups: [machine.openshift.io]
    resources: [machines]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [list, watch]
  - apiGroups: [metal3.io]
    resources: [hardwaredata]
    verbs: [list, watch]
  # To approve CSRs.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    resources: [signers]
    verbs: [approve]
  # To let doctor see what else admits new nodes.
  - apiGroups: [""]
    resourceNames: [machine-approver-config]
    resources: [configmaps]
    verbs: [get]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [list]
  # To write addresses.
  - apiGroups: [machine.openshift.io]
    resources: [machines/status]
    verbs: [patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts/status]
    verbs: [patch]
  # To mark the addresses that nodevouch wrote.
  - apiGroups: [machine.openshift.io]
    resources: [machines]
    verbs: [patch]
  - apiGroups: [metal3.io]
    resources: [baremetalhosts]
    verbs: [patch]
  # To record Events.
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nodevouch
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nodevouch
subjects:
  - kind: ServiceAccount
    name: nodevouch
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodevouch
  namespace: kube-node-lease
rules:
  # To tell which nodes are alive.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodevouch
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodevouch
subjects:
  - kind: ServiceAccount
    name: nodevouch
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nodevouch
  namespace: kube-system
rules:
  # To know the nodes that were approved by hand.
  - apiGroups: [""]
    resourceNames: [nodevouch-hosts]
    resources: [configmaps]
    verbs: [list, watch]
  # To store what `nodevouch approve` is told.
  - apiGroups: [""]
    resourceNames: [nodevouch-hosts]
    resources: [configmaps]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nodevouch
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nodevouch
subjects:
  - kind: ServiceAccount
    name: nodevouch
    namespace: kube-system
