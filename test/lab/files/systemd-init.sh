#!/bin/busybox sh
# The first process of a guest that runs systemd from its disk.
# shellcheck shell=sh
set -e
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /dev /disk
mount -t devtmpfs devtmpfs /dev
# Each round loads the modules whose needs the last one met.
for _ in 1 2 3; do
	for module in /modules/*.ko; do
		if insmod "$module" 2>/dev/null; then rm "$module"; fi
	done
done
ip link set lo up
ip link set eth0 up
ip address add "{{.}}" dev eth0
mount -t ext4 /dev/vda /disk
exec switch_root /disk /usr/lib/systemd/systemd
