# shellcheck shell=bash disable=SC2034
# A stand-in: the user's config comes first, and the defaults after it.
shopt -s nocasematch
SCRIPTDIR=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=/dev/null
source "$SCRIPTDIR/config_user.sh"
export CLUSTER_NAME=${CLUSTER_NAME:-ostest}
export BAREMETAL_NETWORK_NAME=${BAREMETAL_NETWORK_NAME:-${CLUSTER_NAME}bm}
OCP_DIR=${OCP_DIR:-ocp/$CLUSTER_NAME}
export KUBECONFIG=$SCRIPTDIR/ocp/$CLUSTER_NAME/auth/kubeconfig
