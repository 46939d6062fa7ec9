#!/bin/bash
# shellcheck source=/dev/null
set -euxo pipefail
source logging.sh
source common.sh
# Steps source further files, and some of those source common.sh again.
source common.sh
[[ -z $(jobs -p) ]]
echo "configured with the options $- and the traps [$(trap -p)]"
