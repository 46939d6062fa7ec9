#!/bin/sh
# Makes systemd forget the unit.
if [ -d /run/systemd/system ] && [ -z "${DPKG_ROOT-}" ]; then
	case $1 in
	remove | 0) systemctl daemon-reload || true ;;
	esac
fi
