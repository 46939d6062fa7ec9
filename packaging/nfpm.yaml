# The deb and the rpm. dist.sh sets the variables.
name: nodevouch
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: 1
section: admin
priority: optional
maintainer: The nodevouch maintainers
license: Apache-2.0
description: |
  Approves the kubelet CSRs of a lab's own machines
  nodevouch reads libvirt domains and DHCP leases, approves the kubelet
  certificate requests that match a running host, and writes the hosts'
  addresses into Machines and BareMetalHosts.

# Each file has its mode stated, or it would follow the umask of the checkout.
contents:
  - {src: "${BINARY}", dst: /usr/bin/nodevouch, expand: true, file_info: &program {mode: 0o755}}
  - {src: configs/nodevouch@.service, dst: /usr/lib/systemd/system/nodevouch@.service, file_info: &data {mode: 0o644}}
  - {dst: /etc/nodevouch, type: dir}

  - {dst: /usr/share/nodevouch, type: dir}
  - {src: configs/*.sh, dst: /usr/share/nodevouch/, file_info: *data}
  - {dst: /usr/share/nodevouch/ci, type: dir}
  - {src: configs/ci/*.sh, dst: /usr/share/nodevouch/ci/, file_info: *program}
  - {src: configs/ci/*.yaml, dst: /usr/share/nodevouch/ci/, file_info: *data}

  - {dst: /usr/share/doc/nodevouch, type: dir}
  - {dst: /usr/share/doc/nodevouch/docs, type: dir}
  - {dst: /usr/share/doc/nodevouch/configs, type: dir}
  - {src: README.md, dst: /usr/share/doc/nodevouch/README.md, file_info: *data}
  - {src: CHANGELOG.md, dst: /usr/share/doc/nodevouch/CHANGELOG.md, file_info: *data}
  - {src: docs/*.md, dst: /usr/share/doc/nodevouch/docs/, file_info: *data}
  - {src: configs/nodevouch.yaml, dst: /usr/share/doc/nodevouch/configs/, file_info: *data}
  - {src: configs/rbac.yaml, dst: /usr/share/doc/nodevouch/configs/, file_info: *data}
  # The manual links to these.
  - {src: /usr/share/nodevouch/ci, dst: /usr/share/doc/nodevouch/configs/ci, type: symlink}
  - {src: configs/nodevouch@.service, dst: /usr/share/doc/nodevouch/configs/, file_info: *data}
  - {src: LICENSE, dst: /usr/share/doc/nodevouch/LICENSE, file_info: *data}
  - {src: LICENSE, dst: /usr/share/doc/nodevouch/copyright, packager: deb, file_info: *data}
  - {dst: /usr/share/licenses/nodevouch, type: dir, packager: rpm}
  - {src: LICENSE, dst: /usr/share/licenses/nodevouch/LICENSE, type: license, packager: rpm, file_info: *data}

  - {src: "${STAGE}/man/*", dst: /usr/share/man/man1/, expand: true, file_info: *data}
  - {src: "${STAGE}/completion.bash", dst: /usr/share/bash-completion/completions/nodevouch, expand: true, file_info: *data}
  - {src: "${STAGE}/completion.fish", dst: /usr/share/fish/vendor_completions.d/nodevouch.fish, expand: true, file_info: *data}
  - {src: "${STAGE}/completion.zsh", dst: /usr/share/zsh/vendor-completions/_nodevouch, expand: true, packager: deb, file_info: *data}
  - {src: "${STAGE}/completion.zsh", dst: /usr/share/zsh/site-functions/_nodevouch, expand: true, packager: rpm, file_info: *data}

# Only qemu+ssh URIs need ssh.
overrides:
  deb: {recommends: [openssh-client]}
  rpm: {recommends: [openssh-clients]}

scripts:
  postinstall: packaging/after-install.sh
  preremove: packaging/before-remove.sh
  postremove: packaging/after-remove.sh

rpm:
  buildhost: localhost
