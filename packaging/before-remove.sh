#!/bin/sh
# Stops the instances. This also runs for an upgrade, with another argument.
if [ -d /run/systemd/system ] && [ -z "${DPKG_ROOT-}" ]; then
	case $1 in
	remove | 0) systemctl stop 'nodevouch@*.service' || true ;;
	esac
fi
