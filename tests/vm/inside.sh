#!/bin/bash
# Runs in the virtual machine: first the real unit under the real systemd, then the end-to-end suite.
set -euo pipefail
export HOME=/root
as_dana() {
    runuser -u dana -- env PATH=/usr/local/bin:/usr/bin:/bin sh -euc "mkdir -p ~/app/.git; cd ~/app; $1"
}

echo "Linux $(uname -r), $(stat -f -c %T /sys/fs/cgroup)"
cp -R build/stage/. /usr/local
useradd -m dana
sandvault setup --user dana
sandvault doctor
systemctl is-enabled sandvault
systemd-analyze verify /etc/systemd/system/sandvault.service
as_dana 'sandvault run touch made; test -O made; sandvault verify'

as_dana 'sandvault run --memory 64M --cpus 0.5 sh -c "touch started; until [ -e go ]; do sleep 1; done"' &
session=$!
until [ -e ~dana/app/started ]; do sleep 1; done
systemctl daemon-reload
systemctl restart sandvault
systemctl kill --kill-whom=main --signal=KILL sandvault
until as_dana 'sandvault status' >/dev/null; do sleep 1; done
grep -qx $((64 << 20)) /sys/fs/cgroup/sandvault/*/memory.max
grep -qx '50000 100000' /sys/fs/cgroup/sandvault/*/cpu.max
as_dana 'touch go'
wait $session
echo "A session and its limits outlived a reload of systemd, and a restart and a crash of the unit."

sandvault uninstall --purge --yes
userdel dana
test ! -e /etc/systemd/system/sandvault.service
test -z "$(find /sys/fs/cgroup/sandvault -mindepth 1 -type d 2>/dev/null)"

echo "The tests of the real agents and of Nomad will be skipped: those programs are left out of the image."
mapfile -t arguments </srv/make-arguments
make -s -o stage e2e "${arguments[@]}"
echo "Every test passed in the virtual machine."
