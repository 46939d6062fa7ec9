#!/bin/busybox sh
# The guest's first process. The kernel sets the lab_ variables from its command line.
# shellcheck shell=sh disable=SC2154
set -e
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /proc /sys /dev /run /tmp /var
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var
mkdir -p /var/lib/kubelet /var/log
modules="{{.}}"
# Kernels differ in which module needs which, so each gets a second try.
for module in $modules $modules; do
	insmod "/modules/$module.ko" 2>/dev/null || true
done
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id
echo "root:x:0:0::/:/bin/sh" >/etc/passwd

ip link set lo up
ip link set eth0 up
udhcpc -i eth0 -q -T 1 -t 60 -O hostname -s /bin/on-lease ${lab_hostname:+-x "hostname:$lab_hostname"}

sed -i "s/\"TOKEN\"/$lab_token/" /etc/bootstrap
containerd >/var/log/containerd 2>&1 &
# As under systemd, a kubelet that exits is started again.
while true; do
	kubelet --config /etc/kubelet.yaml --bootstrap-kubeconfig /etc/bootstrap --kubeconfig /var/lib/kubelet/kubeconfig || sleep 1
done
