# shellcheck shell=bash
exec &> >(tee -a step.log)
