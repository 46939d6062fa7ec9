#!/bin/bash
# shellcheck source=/dev/null
set -euxo pipefail
source logging.sh
source common.sh
rm -rf "$OCP_DIR"
echo "cleaned up"
