# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of the check verb, on top of device.sh.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "${BASH_SOURCE[0]}")/device.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "${BASH_SOURCE[0]}")/findings.sh"

# The lender's NTB that leads to the borrower, and the other end.
NTB=0000:00:09.0
FAR_NTB=0000:00:08.0
export NTB FAR_NTB

# obey NODE NAME: carry out what a finding's remedy says to run or write.
obey()
{
	local remedy commands

	remedy=$(jq -r --arg name "$2" 'first(.[] | select(.name == $name).remedy // empty)' \
		"$SCRATCH/report")
	commands=$(grep -oE '(run [^,]+|write [^ ]+ to /[^ ,]+)' <<<"$remedy" |
		sed -E 's/^run //; s/^write (.*) to /echo \1 >/')
	on "$1" "set -e; $commands"
}

# faked PATH TEXT: a command prefix under which that file of the lender's says so.
# It is for what no emulated machine can be made to have.
faked()
{
	local copy=/tmp/faked${1//[\/:]/_}

	feed "$LENDER" "cat >$copy" <<<"$2"
	covered "$copy" "$1"
}

# link_is NODE NTB STATE: for wait_for.
link_is()
{
	[[ $(on "$1" smartio-borrow links --json | jq -r ".[] | select(.ntb == \"$2\").state") == "$3" ]]
}

link_is_back()
{
	wait_for 60 link_is "$LENDER" "$NTB" up
	wait_for 60 link_is "$BORROWER" "$FAR_NTB" up
}

# On a bare cluster, where the link would not come up by itself.
insert_modules()
{
	local modules node

	modules=$(cd "$SELFTESTS/cluster" && python3 -c 'from harness import kernels, product
print(*sorted(product.build(kernels.ensure("stock")), key=lambda path:
	[path.stem != first for first in ("ntb_map", "smartio_nvme_admin")] + [path.name]))')
	for node; do
		on "$node" "set -e; for module in $modules; do insmod \$module; done"
	done
}
