#!/bin/sh
# Runs the next program of this name on PATH, with settings that lead through the gateway.
folders=$PATH:/usr/bin
real=$(PATH=${folders##*"${0%/*}:"} && command -v "${0##*/}")
exec "${real:-/usr/bin/${0##*/}}" -F "${AGENT_ROOT}/.sandvault/ssh_config" "$@"
