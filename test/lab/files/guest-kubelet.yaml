apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
rotateCertificates: true
serverTLSBootstrap: true
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# The guest runs no pods, and has neither a disk nor iptables.
cgroupsPerQOS: false
enforceNodeAllocatable: []
localStorageCapacityIsolation: false
failSwapOn: false
makeIPTablesUtilChains: false
resolvConf: ""
