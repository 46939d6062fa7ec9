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
if [ -n "$lab_static" ]; then
	ip address add "$lab_static" dev eth0
	# The kubelet takes its address from the interface of the default route.
	ip route add default via 192.0.2.1
	hostname "$lab_hostname"
else
	udhcpc -i eth0 -q -T 1 -t 60 -O hostname -s /bin/on-lease ${lab_hostname:+-x "hostname:$lab_hostname"}
fi

sed -i "s/\"TOKEN\"/$lab_token/" /etc/bootstrap
if [ -n "$lab_server" ]; then
	sed -i "s|https://[^\"]*|https://$lab_server|" /etc/bootstrap
	echo "nameserver 192.0.2.1" >/etc/resolv.conf
fi
if [ "$lab_crashes" = true ]; then
	{
		until [ -e /var/lib/kubelet/pki/kubelet-client-current.pem ]; do sleep 1; done
		printf '#!/bin/sh\necho "panic: the kubelet is broken"; sleep 9; exit 2\n' >/bin/broken
		chmod +x /bin/broken
		mv /bin/broken /bin/kubelet
		killall -KILL kubelet
	} &
fi

# The disk is an archive of the kubelet's identity. It is saved whenever that changes.
tar -xf /dev/vda -C /var/lib/kubelet 2>/dev/null || true
while sleep 1; do
	state=$(ls -lR /var/lib/kubelet/pki /var/lib/kubelet/kubeconfig 2>/dev/null) || true
	if [ "$state" != "$saved" ] && tar -cf /tmp/state -C /var/lib/kubelet pki kubeconfig 2>/dev/null; then
		dd if=/tmp/state of=/dev/vda bs=1M conv=fsync 2>/dev/null
		saved=$state
	fi
done &

# Old kubelets take these as flags, and new ones refuse to.
case $(kubelet --version) in
*v1.19.* | *v1.2[0-4].*)
	set -- --container-runtime remote --container-runtime-endpoint unix:///run/containerd/containerd.sock \
		--feature-gates LocalStorageCapacityIsolation=false
	;;
*) set -- ;;
esac
containerd >/var/log/containerd 2>&1 &
# As under systemd, a kubelet that exits is started again.
while true; do
	kubelet "$@" --config /etc/kubelet.yaml --bootstrap-kubeconfig /etc/bootstrap --kubeconfig /var/lib/kubelet/kubeconfig || sleep 1
done
