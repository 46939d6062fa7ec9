# For ci-operator/step-registry/nodevouch/ in openshift/release, along with
# nodevouch-commands.sh. The registry requires these names there.
observer:
  name: nodevouch
  # Any image that has nodevouch, bash and yq.
  from: libvirt-installer
  commands: nodevouch-commands.sh
  resources:
    requests:
      cpu: 10m
      memory: 100Mi
  timeout: 24h
  grace_period: 1m
  documentation: |-
    Approves the kubelet CSRs of the leased cluster's own guests, from the install
    to the end of the tests, and leaves a report in its artifacts.
