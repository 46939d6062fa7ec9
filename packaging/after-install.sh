#!/bin/sh
# Makes the template unit's user, and moves the running instances to the new binary. It starts none.
if [ -z "${DPKG_ROOT-}" ] && ! getent passwd nodevouch >/dev/null; then
	useradd --system --user-group --no-create-home --home-dir /etc/nodevouch --shell /usr/sbin/nologin nodevouch ||
		echo "nodevouch: the user nodevouch was not made, so the template unit needs libnss-systemd." >&2
fi
if [ -d /run/systemd/system ] && [ -z "${DPKG_ROOT-}" ]; then
	systemctl daemon-reload || true
	# On an upgrade, dpkg gives the old version, and rpm a count above 1.
	case $1:${2-} in
	configure:?* | [2-9]:) systemctl try-restart 'nodevouch@*.service' || true ;;
	esac
fi
