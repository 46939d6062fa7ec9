#!/bin/sh
# Moves the running instances to the new binary. It starts none.
if [ -d /run/systemd/system ] && [ -z "${DPKG_ROOT-}" ]; then
	systemctl daemon-reload || true
	# On an upgrade, dpkg gives the old version, and rpm a count above 1.
	case $1:${2-} in
	configure:?* | [2-9]:) systemctl try-restart 'nodevouch@*.service' || true ;;
	esac
fi
