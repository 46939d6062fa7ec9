#!/bin/sh
# Stops the instances that run the package's binary. One that has its own goes on.
# This also runs for an upgrade, with another argument.
if [ -d /run/systemd/system ] && [ -z "${DPKG_ROOT-}" ]; then
	case $1 in
	remove | 0)
		systemctl list-units --plain --no-legend 'nodevouch@*.service' | while read -r unit _; do
			case $(systemctl show --property=ExecStart "$unit") in
			*'path=/usr/bin/nodevouch '*) systemctl stop "$unit" || true ;;
			esac
		done
		;;
	esac
fi
