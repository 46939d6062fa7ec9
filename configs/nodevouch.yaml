# An example for `nodevouch run --config FILE`. Every key is optional, and is
# named and written like the flag. docs/configuration.md lists them all.
version: 1

# Relative to this file. It may appear after nodevouch has started.
kubeconfig: auth/kubeconfig

libvirt: qemu:///system

# Leave this out to use the network that holds the API server's address.
network: ostestbm

# Names and static addresses that DHCP does not know.
host:
  - ostest_extraworker_0=extraworker-0,192.0.2.80
  - k8s_*=*

# Accept only names that the administrator gave.
require-reservation: true
