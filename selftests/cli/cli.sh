#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The tools and the library as their users meet them, with one NVMe drive.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "$0")/../lib/cli.sh"

TOP=$SELFTESTS/..
OVERRIDE=$PCI/devices/$DEVICE/driver_override

# The drive has its own driver, and no offer or override is left.
is_home()
{
	assert_eq "$(driver_of "$LENDER" "$DEVICE")" nvme
	assert_eq "$(on "$LENDER" cat "$OVERRIDE")" "(null)"
	assert_eq "$(offers length)" 0
}

documented()
{
	local tool=$1 word words

	assert_match "$(on "$LENDER" "$tool --version")" "^$tool [0-9]+\.[0-9]+\.[0-9]+$"
	assert_eq "$(on "$LENDER" "$tool version")" "$(on "$LENDER" "$tool --version")"
	for word in "${@:2}"; do
		assert_match "$(on "$LENDER" "$tool help $word")" "^Usage: $tool $word"
	done
	words=$(on "$LENDER" "$tool --help" | grep -oE -- '--[a-z-]+' | sort -u)
	assert_match "$words" --json
	for word in $words "${@:2}"; do
		grep -qF -- "${word//-/\\-}" "$TOP/utils/man/$tool.8" || fail "$tool.8 lacks $word"
	done
}

empty_lists()
{
	assert_eq "$(on "$LENDER" smartio-lend list --json)" "[]"
	assert_eq "$(on "$BORROWER" smartio-borrow list --json)" "[]"
	on "$LENDER" "smartio-lend list && smartio-borrow list" >"$SCRATCH/tables"
	assert_eq "$(<"$SCRATCH/tables")" ""
	one_error 1 "cannot write the output" "$LENDER" "smartio-lend list --json >/dev/full"
}

listing()
{
	local ids identity='.vendor_id, .device_id, .class' shadow

	ids=$(on "$LENDER" "cd $PCI/devices/$DEVICE && printf '%d,' \$(cat vendor device class)")
	assert_eq "$(lend "$DEVICE")" ""
	assert_eq "$(offers ".[] | [.address, $identity, .state, .borrowers, .former_driver]")" \
		"[\"$DEVICE\",$ids\"offered\",[],\"nvme\"]"
	assert_eq "$(devices ".[] | [.device, $identity, .state, .local_address, .dma_window]")" \
		"[\"$REMOTE\",$ids\"available\",null,null]"
	assert_eq "$(devices '.[] | [has("local_address"), has("holder"), .class_name]')" \
		'[true,true,"Non-Volatile memory controller"]'

	shadow=$(borrow "$DEVICE")
	assert_match "$shadow" '^[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$'
	assert_eq "$(driver_of "$BORROWER" "$shadow")" nvme
	assert_eq "$(offers '.[] | [.state, .borrowers]')" "[\"lent\",[\"$BORROWER_NAME\"]]"
	assert_eq "$(devices '.[] | [.state, .local_address, .interrupts, .dma_window > 0]')" \
		"[\"borrowed\",\"$shadow\",\"direct\",true]"
	assert_match "$(on "$LENDER" smartio-lend list)" \
		"^ADDRESS .*$DEVICE +[0-9a-f]{4}:[0-9a-f]{4} +lent +$BORROWER_NAME "
	assert_match "$(on "$BORROWER" smartio-borrow list)" "^DEVICE .*$REMOTE .* borrowed +$shadow "
}

link_listing()
{
	local link=".[] | select(.node == \"$LENDER_NAME\")" idle

	assert_eq "$(links "$link | keys_unsorted | join(\" \")")" \
		"$(echo ntb port node state reason version peer_version_{min,max} \
			window_{size,used,free} connections {messages,heartbeats}_{sent,received} carries)"
	assert_eq "$(links "$link | [.state, .reason, .window_size - .window_used - .window_free]")" \
		'["up",null,0]'
	assert_match "$(on "$BORROWER" smartio-borrow links)" "^NODE .*$LENDER_NAME +up .* [0-9.]+[MG] "
	idle=$(links "$link | .window_used")
	lend "$DEVICE"
	borrow "$DEVICE" "--driver none --dma-window 8M"
	assert_eq "$(links "$link | .window_used >= $idle + 8388608")" true
}

address_spellings()
{
	local short=${DEVICE#0000:} shadow

	lend "$DEVICE" "${short^^}"
	shadow=$(borrow "${short^^}")
	on "$BORROWER" "smartio-borrow return ${shadow^^}"
	shadow=$(borrow "$DEVICE")
	on "$BORROWER" "smartio-borrow return ${shadow#*:}"
	borrow "0$DEVICE"
	on "$BORROWER" "smartio-borrow return $LENDER_NAME/$short"
	assert_eq "$(devices '.[].state')" available
	on "$LENDER" "smartio-lend stop $short"
	is_home
}

size_spellings()
{
	local size

	lend "$DEVICE"
	for size in 16777216 16384K 16384KiB 16M 16MiB 16m; do
		borrow "$DEVICE" "--driver none --dma-window $size --interrupts direct"
		assert_eq "$(devices '.[].dma_window')" 16777216
		on "$BORROWER" "smartio-borrow return $REMOTE"
	done
	# No window is this large, and the refusal shows how the size was read.
	refused 1 "$REMOTE: .*needs 1024 GiB" "$BORROWER" \
		"smartio-borrow $REMOTE --dma-window "{1024G,1024GiB,1T}
}

device_names()
{
	local disk kind name

	undo "$LENDER" "rm /tmp/by-id"
	for kind in disk controller link bare; do
		disk=$(disk_of "$LENDER" "$DEVICE")
		case $kind in
		disk) name=$disk ;;
		controller) name=/dev/$(on "$LENDER" "ls $PCI/devices/$DEVICE/nvme") ;;
		link) name=/tmp/by-id && on "$LENDER" "ln -sf $disk $name" ;;
		bare) name=${disk#/dev/} ;;
		esac
		lend "$DEVICE" "$name"
		assert_eq "$(offers '.[].address')" "$DEVICE"
		on "$LENDER" "smartio-lend stop $DEVICE"
	done
}

only_to()
{
	lend "$DEVICE" "$DEVICE --to elsewhere --force"
	assert_eq "$(offers '.[] | [.to, .vendor_config]')" '[["elsewhere"],false]'
	assert_eq "$(devices length)" 0
	refused 1 "$REMOTE: " "$BORROWER" "smartio-borrow $REMOTE"
	on "$LENDER" "smartio-lend stop $DEVICE"

	lend "$DEVICE" "$DEVICE --to $BORROWER_NAME --allow-vendor-config"
	assert_eq "$(offers '.[] | [.to, .vendor_config]')" "[[\"$BORROWER_NAME\"],true]"
	borrow "$DEVICE"
}

odd_node_name()
{
	local name='a"\033[2J\377z'

	lend "$DEVICE" "$DEVICE --force --to \"\$(printf '$name'),b\""
	assert_eq "$(offers '.[].to')" '["a\"\u001b[2J\\xffz","b"]'
	assert_match "$(on "$LENDER" smartio-lend list)" ' a"\\x1b\[2J\\xffz,b '
}

reclaim()
{
	local shadow

	lend "$DEVICE"
	shadow=$(borrow "$DEVICE")
	on "$LENDER" "smartio-lend reclaim $DEVICE"
	assert_eq "$(offers '.[] | [.state, .borrowers]')" '["offered",[]]'
	wait_for 60 holds devices 'map(.state) == ["available"]'
	on "$BORROWER" "test ! -e $PCI/devices/$shadow"
	borrow "$DEVICE"
	on "$LENDER" "smartio-lend stop $DEVICE --force"
	is_home
	wait_for 60 holds devices 'length == 0'
}

stop_restores()
{
	undo "$LENDER" "echo >$OVERRIDE; echo $DEVICE >$PCI/drivers_probe"
	on "$LENDER" "echo nvme >$OVERRIDE"
	lend "$DEVICE"
	assert_eq "$(driver_of "$LENDER" "$DEVICE")" smartio_lender
	! emulated || on "$LENDER" rmmod nvme
	on "$LENDER" "smartio-lend stop $DEVICE && test -L $PCI/devices/$DEVICE/driver"
	assert_eq "$(driver_of "$LENDER" "$DEVICE")" nvme
	assert_eq "$(on "$LENDER" cat "$OVERRIDE")" nvme

	on "$LENDER" "echo >$OVERRIDE && echo $DEVICE >$PCI/drivers/nvme/unbind"
	lend "$DEVICE"
	on "$LENDER" "smartio-lend stop $DEVICE"
	assert_eq "$(driver_of "$LENDER" "$DEVICE")" ""
}

# Leave the drive as a tool that was killed just before making the offer would.
abandon()
{
	on "$LENDER" "echo smartio_lender >$OVERRIDE && echo $DEVICE >$PCI/drivers/nvme/unbind &&
		echo $DEVICE >$PCI/drivers/smartio_lender/bind"
}

abandoned()
{
	undo "$LENDER" "smartio-lend stop $DEVICE"
	abandon
	on "$LENDER" "smartio-lend stop $DEVICE"
	is_home
	abandon
	lend "$DEVICE"
	on "$LENDER" "smartio-lend stop $DEVICE"
	is_home
}

failed_bind()
{
	undo "$LENDER" "smartio-lend stop $DEVICE"
	one_error 1 "$DEVICE: driver smartio_lender did not bind" "$LENDER" \
		"$(covered /dev/full "$PCI/drivers/smartio_lender/bind") smartio-lend $DEVICE"
	is_home
}

# A FIFO in place of unbind holds the tool halfway, until we read it.
interrupted()
{
	local first second

	undo "$LENDER" "rm /tmp/gate; smartio-lend stop $DEVICE"
	on "$LENDER" mkfifo /tmp/gate
	first=$(background "$LENDER" \
		"$(covered /tmp/gate "$PCI/drivers/nvme/unbind") smartio-lend $DEVICE")
	wait_for 30 on "$LENDER" "grep -qsE 'wait_for_partner|fifo_open' /proc/[0-9]*/wchan"
	second=$(background "$LENDER" "smartio-lend stop $DEVICE")
	wait_for 30 sleeps_in "$LENDER" "$second" 'lock_inode_wait|setlk'

	on "$LENDER" "kill -KILL $second && kill -TERM $first && kill -HUP $first"
	assert_eq "$(on "$LENDER" timeout 10 cat /tmp/gate)" "$DEVICE"
	wait_for 30 on "$LENDER" "test ! -e /proc/$first/exe"
	is_home
}

chosen_driver()
{
	local shadow

	lend "$DEVICE"
	shadow=$(borrow "$DEVICE" "--driver none")
	assert_eq "$(driver_of "$BORROWER" "$shadow")" ""
	on "$BORROWER" "smartio-borrow return $shadow"

	one_error 1 "$REMOTE: driver e1000e is not for this device" "$BORROWER" \
		"smartio-borrow $REMOTE --driver e1000e"

	# The port driver turns down anything but a port.
	one_error 1 "$REMOTE: driver pcieport did not bind.*--driver none" "$BORROWER" \
		"smartio-borrow $REMOTE --driver pcieport"
	assert_eq "$(offers '.[].state') $(devices '.[].state')" "offered available"

	shadow=$(borrow "$DEVICE" "--driver pci_stub")
	assert_eq "$(driver_of "$BORROWER" "$shadow")" pci-stub
}

loads_driver()
{
	local blacklist=/etc/modprobe.d/selftest.conf shadow

	emulated || skip "would unload the host's nvme driver"
	lend "$DEVICE"
	undo "$BORROWER" "rm $blacklist"
	on "$BORROWER" "modprobe -r nvme && echo blacklist nvme >$blacklist"
	shadow=$(borrow "$DEVICE")
	assert_eq "$(driver_of "$BORROWER" "$shadow")" ""
	on "$BORROWER" "smartio-borrow return $shadow && rm $blacklist"
	on "$BORROWER" "test -L $PCI/devices/\$(smartio-borrow $REMOTE)/driver"
}

return_in_use()
{
	local disk

	lend "$DEVICE"
	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE")")
	undo "$BORROWER" "umount /tmp/drive"
	on "$BORROWER" "mkfs.ext4 -qF $disk 16M && mkdir -p /tmp/drive && mount $disk /tmp/drive &&
		echo kept >/tmp/drive/file"
	one_error 0 "taken by force, although $disk is mounted on /tmp/drive" "$BORROWER" \
		"smartio-borrow return $REMOTE --force"
	assert_eq "$(offers '.[].state')" offered

	on "$BORROWER" umount /tmp/drive
	disk=$(disk_of "$BORROWER" "$(borrow "$DEVICE")")
	assert_eq "$(on "$BORROWER" "mount $disk /tmp/drive && cat /tmp/drive/file")" kept
}

# monitor NODE [OPTIONS]: collect its events in /tmp/events there, and print its ID.
monitor()
{
	local pid

	pid=$(background "$1" "smartio-borrow monitor ${2:-} >/tmp/events")
	wait_for 30 sleeps_in "$1" "$pid" poll
	echo "$pid"
}

# saw NODE PATTERN
saw()
{
	wait_for 30 on "$1" "grep -qE '$2' /tmp/events"
}

events()
{
	local shadow

	monitor "$LENDER"
	monitor "$BORROWER" --json
	lend "$DEVICE"
	shadow=$(borrow "$DEVICE")
	saw "$LENDER" "^change offer $DEVICE state=lent borrowers=$BORROWER_NAME$"
	on "$BORROWER" "smartio-borrow return $shadow"
	on "$LENDER" "smartio-lend stop $DEVICE"
	saw "$LENDER" "^remove offer $DEVICE"
	saw "$BORROWER" '"event":"remove"'
	assert_eq "$(on "$BORROWER" cat /tmp/events |
		jq -Rr "fromjson | select(.device == \"$REMOTE\" and .state != \"busy\") |
			[.event, .object, .state, .local_address // empty] | join(\" \")" | uniq)" \
		"change device available
change device borrowed $shadow
change device available
remove device available"
}

link_events()
{
	emulated || skip "needs a cable that can be cut"
	monitor "$BORROWER"
	cluster cut "$LENDER" "$BORROWER"
	saw "$BORROWER" "^change link .* state=down .*node=$LENDER_NAME" || touch "$SCRATCH/unseen"
	cluster mend "$LENDER" "$BORROWER"
	test ! -e "$SCRATCH/unseen"
	saw "$BORROWER" "^change link .* state=up .*node=$LENDER_NAME"
}

missed_events()
{
	local limit=/proc/sys/net/core/rmem_max pid

	undo "$LENDER" "echo $(on "$LENDER" cat "$limit") >$limit"
	on "$LENDER" "echo 4608 >$limit"
	pid=$(monitor "$LENDER")
	undo "$LENDER" "smartio-lend stop $DEVICE"
	on "$LENDER" "kill -STOP $pid && smartio-lend $DEVICE &&
		for i in \$(seq 12); do smartio-lend stop $DEVICE && smartio-lend $DEVICE; done &&
		kill -CONT $pid"
	saw "$LENDER" "^missed events"
}

events_after_reload()
{
	undo "$LENDER" "modprobe smartio_lender"
	on "$LENDER" "rmmod smartio_lender"
	monitor "$LENDER"
	on "$LENDER" "modprobe smartio_lender"
	saw "$LENDER" "^missed events"
	lend "$DEVICE"
	saw "$LENDER" "^change offer $DEVICE state=offered"
}

example()
{
	local flags run

	read -ra flags < <(PKG_CONFIG_PATH=$TOP/build/lib/pkgconfig \
		pkg-config --cflags --libs libsmartio)
	cc -Wall -Wextra -Werror -o "$SCRATCH/example" "$TOP/Documentation/examples/borrow-drive.c" \
		"${flags[@]}"
	undo "$BORROWER" "rm /tmp/example"
	feed "$BORROWER" "cat >/tmp/example && chmod +x /tmp/example" <"$SCRATCH/example"
	run="LD_LIBRARY_PATH=\$(dirname \$(command -v smartio-borrow))/../lib /tmp/example"

	assert_error 1 "no drive is free" on "$BORROWER" "$run"
	lend "$DEVICE"
	assert_match "$(on "$BORROWER" "$run")" "^$REMOTE is here as [0-9a-f:.]+$"
	assert_eq "$(offers '.[].state')" offered
}

exports()
{
	local library=$TOP/build/lib/libsmartio.so

	assert_match "$(readelf -d "$library")" 'soname: \[libsmartio\.so\.1\]'
	cc -E -P "$TOP"/lib/libsmartio/include/smartio*.h | grep -oE '\bsmartio_\w+\(' | tr -d '(' |
		sort -u >"$SCRATCH/declared"
	nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' >"$SCRATCH/exported"
	not grep -v '@@LIBSMARTIO_[0-9.]*$' "$SCRATCH/exported"
	sed 's/@.*//' "$SCRATCH/exported" | sort | diff -u "$SCRATCH/declared" -
	nm -D --undefined-only "$library" >"$SCRATCH/imported"
	not grep -wE 'exit|abort|errx?|warnx?|perror|puts|printf|stdout|stderr' "$SCRATCH/imported"

	# Only a process that the library has forked may end.
	assert_eq "$(cd "$TOP/build/obj/lib/libsmartio" && nm -Au ./*/*.o | awk '$NF == "_exit" { print $1 }')" \
		./core/detach.o:
}

library_page()
{
	nm -D --defined-only "$TOP/build/lib/libsmartio.so" |
		awk -F '[ @]' '$2 != "A" { print $3 }' | sort >"$SCRATCH/functions"
	grep -qx smartio_lend "$SCRATCH/functions"
	sed -n 's/^\.BR \(smartio_\w*\) ().*/\1/p' "$TOP/lib/libsmartio/libsmartio.3" | sort |
		diff -u "$SCRATCH/functions" -
}

# Each key of a listing is in the tool's man page.
keys_documented()
{
	local command key keys

	lend "$DEVICE"
	for command in "smartio-lend "{list,check} "smartio-borrow "{list,links,check}; do
		if [[ $command == smartio-lend* ]]; then
			keys=$(on "$LENDER" "$command --json || :")
		else
			keys=$(on "$BORROWER" "$command --json || :")
		fi
		keys=$(jq -er '.[0] | keys[]' <<<"$keys")
		for key in $keys; do
			grep -qw "$key" "$TOP/utils/man/${command% *}.8" || fail "$command: $key is not documented"
		done
	done
}

emulated || make -s -C "$TOP" tools | note

main scenario "smartio-lend's help, version and man page" documented smartio-lend share stop reclaim list check
main scenario "smartio-borrow's help, version and man page" \
	documented smartio-borrow return unmount run list links monitor check
scenario "empty lists" empty_lists
main scenario "offers and devices, as tables and as JSON" listing
scenario "links, as a table and as JSON" link_listing
scenario "spellings of an address" address_spellings
scenario "spellings of a size" size_spellings
scenario "a drive named by its device nodes" device_names
main scenario "--to limits who sees and borrows" only_to
scenario "a node's odd name stays text" odd_node_name
main scenario "reclaim, and stop --force" reclaim
main scenario "stop restores the former driver and override" stop_restores
scenario "what a killed tool left can be stopped or lent" abandoned
scenario "a lend that fails halfway is undone" failed_bind
scenario "signals and other commands wait while drivers change" interrupted
scenario "--driver" chosen_driver
scenario "a borrow loads the driver, unless it is blacklisted" loads_driver
scenario "a forced return syncs what is mounted" return_in_use
main scenario "monitor reports offers and devices" events
scenario "monitor reports links" link_events
scenario "monitor reports an overflow" missed_events
scenario "monitor follows a module that is loaded later" events_after_reload
main scenario "the library's example builds with pkg-config and runs" example
main scenario "the library exports its headers' functions, with versions" exports
main scenario "its man page names each of them" library_page
main scenario "the tools' man pages name each JSON key" keys_documented
finish
