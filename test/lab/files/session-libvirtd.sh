#!/bin/sh
# Runs the libvirtd of the user nobody, with its state in the directory $1. The helper, its
# access list and the tun device are as a desktop has them, but only in this mount namespace.
mkdir -p "$1/etc/qemu" "$1/config/libvirt" "$1/home"
echo "allow all" >"$1/etc/qemu/bridge.conf"
mount -t overlay -o "lowerdir=$1/etc:/etc" overlay /etc
mount -t tmpfs tmpfs /dev/net
mknod -m 666 /dev/net/tun c 10 200
install -m 4755 /usr/lib/qemu/qemu-bridge-helper "$1"
cat >"$1/config/libvirt/qemu.conf" <<CONF
bridge_helper = "$1/qemu-bridge-helper"
security_driver = "none"
stdio_handler = "file"
max_core = 0
CONF
chown -R 65534:65534 "$1/config" "$1/home"
export HOME="$1/home" XDG_RUNTIME_DIR="$1/home" XDG_CONFIG_HOME="$1/config"
exec setpriv --reuid 65534 --regid 65534 --clear-groups libvirtd
