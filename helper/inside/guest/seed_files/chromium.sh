#!/bin/sh
# Chromium's own sandbox needs user namespaces, which a session has only with "nesting".
exec "/usr/bin/${0##*/}" --no-sandbox "$@"
