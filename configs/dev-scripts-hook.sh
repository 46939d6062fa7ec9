# shellcheck shell=bash
# Runs nodevouch for a dev-scripts cluster. Put this line anywhere in config_$USER.sh:
#
#   source /path/to/dev-scripts-hook.sh
#
# Each numbered step then runs `nodevouch service install $CLUSTER_NAME`, which
# changes nothing after the first time. Any other script is left alone.
# Variables such as NODEVOUCH_REQUIRE_RESERVATION=true in the config are passed on.

# This runs in a subshell, so nothing that it sets reaches the step.
_nodevouch_install() {
	local cluster=${CLUSTER_NAME:-ostest} checkout=${SCRIPTDIR:-$PWD} binary flags=()
	binary=$(type -P nodevouch) || binary=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../bin/nodevouch
	if [[ ! -x $binary ]]; then
		echo "nodevouch is not on PATH"
		return 1
	fi

	: "${NODEVOUCH_KUBECONFIG:=$checkout/ocp/$cluster/auth/kubeconfig}"
	# The installer's name for its context. An `oc login` adds one that expires.
	: "${NODEVOUCH_CONTEXT:=admin}"
	if [[ ${NODEVOUCH_LIBVIRT:-} != none ]]; then
		: "${NODEVOUCH_NETWORK:=${BAREMETAL_NETWORK_NAME:-${cluster}bm}}"
	fi
	# The agent flow writes its static addresses here, a step before the nodes boot.
	local hosts=${OCP_DIR:-$checkout/ocp/$cluster}/hosts
	if [[ -f $hosts && -z ${NODEVOUCH_RESERVATIONS:-} ]]; then
		flags+=(--reservations "$hosts")
	fi

	export "${!NODEVOUCH_@}"
	# sudo would log any variable that is named to it, and a proxy's may hold a password.
	sudo -n -E timeout -k 5 300 "$binary" service install "$cluster" "${flags[@]}"
}

# An install that outlasts the step's patience goes on by itself. So it must hold
# none of the step's pipes open, and must not write to ours before it is done.
_nodevouch_detached() {
	local path fd output
	exec </dev/null 2>/dev/null
	for path in /proc/self/fd/*; do
		fd=${path##*/}
		((fd <= 2)) || exec {fd}>&-
	done
	output=$(_nodevouch_install 2>&1) || output+=$'\n'"nodevouch: the service is not set up; going on without it"
	echo "$output"
}

_nodevouch_run() (
	set +eux
	timeout --foreground 10 cat < <(_nodevouch_detached) >&2 ||
		echo "nodevouch: the install of the service is slow; going on without waiting for it" >&2
)

# CLUSTER_NAME may be set later in the config, and common.sh sets its defaults
# after that. So wait until common.sh ends: bash runs this trap whenever a sourced file does.
if [[ ${0##*/} == [0-9][0-9]_*.sh && -z ${_nodevouch_restore:-} ]]; then
	_nodevouch_restore="trap - RETURN; $(trap -p RETURN)"
	trap '[[ ${BASH_SOURCE[*]} == *common.sh* ]] || { eval "$_nodevouch_restore"; _nodevouch_run || true; }' RETURN
fi
