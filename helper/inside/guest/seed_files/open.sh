#!/bin/sh
exec sandvault open -- "$@"
