#!/bin/bash
# shellcheck source=/dev/null
set -euxo pipefail
source logging.sh
source common.sh
mkdir -p "$OCP_DIR/auth"
cp next-kubeconfig "$KUBECONFIG"
echo "created the cluster"
