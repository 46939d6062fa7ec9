#!/bin/sh
# Runs a libvirtd that asks polkit, with a system bus and a polkitd of their own. It needs a new
# mount namespace. Their state is in the directory $1, and polkit's rules in $1/rules.
mkdir -p "$1/run" "$1/lib" "$1/log" "$1/bus" /run/dbus
mount --bind "$1/etc" /etc/libvirt
mount --bind "$1/run" /run/libvirt
mount --bind "$1/lib" /var/lib/libvirt
mount --bind "$1/log" /var/log/libvirt
mount --bind "$1/bus" /run/dbus
mount --bind "$1/rules" /etc/polkit-1/rules.d
dbus-daemon --system --nofork --nopidfile --nosyslog &
until test -S /run/dbus/system_bus_socket; do sleep 0.1; done
/usr/lib/polkit-1/polkitd &
until grep -q "Acquired the name" /proc/$$/fd/1; do sleep 0.1; done
exec libvirtd --pid-file "$1/pid"
