#!/bin/sh
# udhcpc sets the variables.
# shellcheck disable=SC2154
[ "$1" = bound ] || exit 0
ip address add "$ip/$mask" dev "$interface"
# The network is isolated and offers no router, but the kubelet takes its
# address from the interface of the default route.
ip route add default via "$serverid"
hostname "$hostname"
