#!/bin/sh
# The Simulator's service is closed to a session, so simctl goes to sandvault's bridge. The CLI adds a last line,
# which runs the system's xcrun for all else.
case "$1 $3" in
"--sdk simctl" | "-sdk simctl") shift 2 ;;
esac
[ "$1" != simctl ] || { shift && exec sandvault simctl -- "$@"; }
