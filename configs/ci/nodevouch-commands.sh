#!/bin/bash
# nodevouch for OpenShift's e2e-libvirt job. See docs/ci.md.
#
# Sourced by the install step, it runs in the background and ends with the step:
#   source /usr/share/nodevouch/ci/nodevouch-commands.sh || true
# Run as a script, it is the observer of nodevouch-observer.yaml.
#
# It shares the step's shell, so it leaves the step's options, variables, jobs
# and $! as they are, and each of its names starts with _nodevouch.

_nodevouch_say() { echo "nodevouch: $*" >&2; }

# Prints the value at the path $1 of the YAML file $2, and fails if there is none.
_nodevouch_lookup() {
	local value
	value=$("$(type -P yq-v4 || type -P yq)" -r "$1" "$2" 2>/dev/null) &&
		[[ $value && $value != null ]] && echo "$value"
}

# Fails, with the reason, unless each program is on PATH and each variable is set.
_nodevouch_needs() {
	local need
	for need; do
		case $need in
		yq) type -P yq-v4 || type -P yq ;;
		[[:lower:]]*) type -P "$need" ;;
		*) [[ ${!need-} ]] ;;
		esac >/dev/null || {
			_nodevouch_say "not started: this pod lacks $need"
			return 1
		}
	done
}

# Sets _nodevouch_run for the lease $1, the network $2 and the kubeconfig $3.
# Naming the last two keeps nodevouch from the hypervisor's other clusters, and
# from the cluster that this pod runs in.
_nodevouch_prepare() {
	local host uri=${NODEVOUCH_LIBVIRT-}
	if [[ ! $uri ]]; then
		_nodevouch_needs yq CLUSTER_PROFILE_DIR || return 1
		if ! host=$(_nodevouch_lookup ".\"$1\".hostname" "$CLUSTER_PROFILE_DIR/leases"); then
			_nodevouch_say "not started: found no hostname for the lease $1 in $CLUSTER_PROFILE_DIR/leases; set NODEVOUCH_LIBVIRT"
			return 1
		fi
		uri=qemu+tcp://$host/system
	fi
	_nodevouch_run=(env "NODEVOUCH_LIBVIRT=$uri" "NODEVOUCH_NETWORK=${NODEVOUCH_NETWORK:-$2}"
		nodevouch run --kubeconfig "$3" --report-dir "${NODEVOUCH_REPORT_DIR:-$ARTIFACT_DIR/nodevouch}")
}

_nodevouch_start() {
	local _nodevouch_run network=${LEASED_RESOURCE-} earlier
	[[ ! ${_nodevouch_pid-} ]] || return 0
	_nodevouch_needs nodevouch tail LEASED_RESOURCE SHARED_DIR ARTIFACT_DIR || return 0
	if [[ ${USE_EXTERNAL_DNS-} != true && ! ${NODEVOUCH_NETWORK-} ]]; then
		_nodevouch_needs UNIQUE_HASH || return 0
		network+=-$UNIQUE_HASH
	fi
	# The step saves the kubeconfig there before it starts a guest.
	_nodevouch_prepare "$LEASED_RESOURCE" "$network" "${NODEVOUCH_KUBECONFIG:-$SHARED_DIR/kubeconfig}" || return 0

	# A subshell starts it, since a bare `wait` in the step would wait for a job
	# that waits for the step. It holds the step's log open, and Prow collects no
	# artifacts until that closes: this covers a step that runs no EXIT trap of ours.
	_nodevouch_pid=$(
		"${_nodevouch_run[@]}" -- tail --pid=$$ -f /dev/null </dev/null >&2 &
		echo $!
	)
	# Ours goes first, since the step's trap may exit. With && it hands on a
	# failure's status, and does not set off errexit.
	eval "earlier=($(trap -p EXIT))"
	# shellcheck disable=SC2064
	trap "_nodevouch_stop \$? && :; ${earlier[2]-}" EXIT
}

# Waits up to 10 s for the last report, and returns the status $1.
_nodevouch_stop() {
	local tries=100
	# Unlike kill -0, this counts a zombie as gone. The pod may never reap one.
	if [[ -e /proc/$_nodevouch_pid/exe ]] && kill "$_nodevouch_pid"; then
		while [[ -e /proc/$_nodevouch_pid/exe ]] && ((tries--)); do sleep 0.1; done
		if ((tries < 0)); then
			_nodevouch_say "killed, since it did not end; its report may be out of date"
			kill -KILL "$_nodevouch_pid"
		fi
	fi
	return "$1"
}

# An observer is given no LEASED_RESOURCE, and its SHARED_DIR may stay empty. So
# the cluster's name comes from the kubeconfig, and the lease from that name.
_nodevouch_observe() {
	local _nodevouch_run kubeconfig=${NODEVOUCH_KUBECONFIG:-${KUBECONFIG-}} cluster
	_nodevouch_needs nodevouch yq ARTIFACT_DIR || return 1
	[[ $kubeconfig ]] || _nodevouch_needs KUBECONFIG || return 1
	trap '_nodevouch_say "the job ended before $kubeconfig named a cluster"; exit 0' INT TERM
	_nodevouch_say "waiting for the kubeconfig $kubeconfig"
	until [[ -s $kubeconfig ]] && cluster=$(_nodevouch_lookup '.clusters[0].name' "$kubeconfig"); do sleep 1; done
	_nodevouch_prepare "${LEASED_RESOURCE:-${cluster%-"${UNIQUE_HASH-}"}}" "$cluster" "$kubeconfig" || return 1
	exec "${_nodevouch_run[@]}"
}

if (return 0 2>/dev/null); then
	_nodevouch_start || true
else
	_nodevouch_observe
fi
