#!/bin/sh
# Runs a libvirtd whose state is in the directory $1, in a mount namespace of its own.
mkdir -p "$1/run" "$1/lib" "$1/log"
mount --bind "$1/etc" /etc/libvirt
mount --bind "$1/run" /run/libvirt
mount --bind "$1/lib" /var/lib/libvirt
mount --bind "$1/log" /var/log/libvirt
exec libvirtd --listen --pid-file "$1/pid"
