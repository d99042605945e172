# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# ssh among the nodes. This needs base.sh. No key leaves them, and their files are in memory.

# serve_ssh CLIENT SERVER ADDRESS [NAME]: the tools go where packages put them.
serve_ssh()
{
	local node

	for node in "$1" "$2"; do
		on "$node" "mkdir -p /root/.ssh && { mountpoint -q /root/.ssh ||
			mount -t tmpfs -o mode=700 none /root/.ssh; }"
	done
	on "$1" "cd /root/.ssh && { [ -e id_ed25519 ] || ssh-keygen -qt ed25519 -N '' -f id_ed25519; } &&
		cat id_ed25519.pub" | feed "$2" "cat >/root/.ssh/authorized_keys &&
		built=\$(dirname \$(command -v smartio-lend)) && ln -sf \$built/* /usr/bin/ &&
		ln -sf \$built/../lib/libsmartio.so.* /usr/lib/ &&
		dropbearkey -t ed25519 -f /tmp/host.key | grep ^ssh- >/tmp/host.pub &&
		dropbear -s -r /tmp/host.key -p $3:22"
	echo "${4:-$3} $(on "$2" cat /tmp/host.pub)" | feed "$1" "cat >>/root/.ssh/known_hosts"
	wait_for 30 on "$1" ssh -o BatchMode=yes "${4:-$3}" true
}
