#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a GPU's or an RDMA adapter's driver finds on the PCI bus, and does to its card there.

# shellcheck source=selftests/lib/card.sh
. "$(dirname "$0")/../lib/card.sh"

# described NODE ADDRESS: what lspci makes of it, on one line.
described()
{
	on "$1" lspci -vv -s "$2" 2>/dev/null | tr -s '\n\t ' ' '
}

answers()
{
	on "$1" cat "$PCI/devices/$2/answers"
}

# bar_size NODE ADDRESS BAR: in MiB.
bar_size()
{
	local start end

	read -r start end _ < <(on "$1" sed -n $(($3 + 1))p "$PCI/devices/$2/resource")
	echo $(((end - start + 1) >> 20))
}

# port_of NODE ADDRESS
port_of()
{
	basename "$(on "$1" realpath "$PCI/devices/$2/..")"
}

# same_answers VENDOR:DEVICE [BAR=SIZE]: a BAR that the offer resizes is left out.
same_answers()
{
	local address resized="^bar ${2:-none}"

	resized=${resized%=*}
	address=$(find_device "$1")
	load_card "$LENDER"
	load_card "$BORROWER"
	capable_ntbs "$1"
	bind_here "$LENDER" "$address" card_test
	edu "$LENDER" "$address" works
	answers "$LENDER" "$address" | grep -v "$resized" | tee "$SCRATCH/local"
	unbind_here "$LENDER" "$address"
	grep -qx "root port 1" "$SCRATCH/local"

	take_card "$1" "${2:+--bar-size $2}"
	answers "$BORROWER" "$SHADOW" | grep -v "$resized" | diff -u "$SCRATCH/local" -
	card "$SHADOW" works
	assert_eq "$(driver_of "$BORROWER" "$(port_of "$BORROWER" "$SHADOW")")" ""
}

# The second adapter has a link of 32 GT/s, the third one of 8 GT/s x4, and the NTB 16 GT/s x16.
slowest_link()
{
	load_card "$BORROWER"
	take "$(find_device "$CONNECTX" 2)" "" "--driver card_test"
	assert_match "$(answers "$BORROWER" "$SHADOW" | xargs)" \
		"port Gen4 x16 card Gen5 x16 path Gen4 x16"
	take "$(find_device "$CONNECTX" 3)" "" "--driver card_test"
	assert_match "$(answers "$BORROWER" "$SHADOW" | xargs)" \
		"port Gen3 x4 .* path Gen3 x4"
}

# The firmware has turned 10-bit tags and AtomicOps on, and the borrower's NTB carries neither.
narrow_path()
{
	local address narrow="MaxPayload 128 bytes, MaxReadReq 128 bytes.*10BitTagReq- OBFF.*ReqEn-"

	address=$(find_device "$CONNECTX")
	load_card "$BORROWER"
	ntb_carries "$LENDER" "$BORROWER" 1 0x10380
	undo "$LENDER" "setpci -s $address CAP_EXP+28.w=0"
	on "$LENDER" setpci -s "$address" CAP_EXP+28.w=1040
	take_card "$CONNECTX"
	assert_match "$(answers "$BORROWER" "$SHADOW" | xargs)" \
		"payload 128 read request 128 relaxed 1 10-bit tags 0 atomics 0"
	on "$BORROWER" setpci -s "$SHADOW" CAP_EXP+8.w=58b0 CAP_EXP+28.w=1040
	assert_match "$(described "$LENDER" "$address")" "NoSnoop-.*$narrow"

	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/reset"
	assert_match "$(described "$LENDER" "$address")" "$narrow"
	give_back "$address"
	assert_match "$(described "$LENDER" "$address")" \
		"MaxPayload 256 bytes, MaxReadReq .*10BitTagReq\+ OBFF.*ReqEn\+"
}

wide_path()
{
	load_card "$BORROWER"
	capable_ntbs "$CONNECTX"
	take_card "$CONNECTX"
	answers "$BORROWER" "$SHADOW"
	on "$BORROWER" setpci -s "$SHADOW" CAP_EXP+28.w=1000:1000
	assert_match "$(described "$LENDER" "$HOME_ADDRESS")" \
		"MaxPayload 256 bytes, MaxReadReq 4096 bytes.*10BitTagReq\+ OBFF.*ReqEn\+"
}

ats_is_off()
{
	local address port

	address=$(find_device "$CONNECTX") port=$(port_of "$LENDER" "$address")
	load_card "$BORROWER"
	assert_match "$(described "$LENDER" "$address")" "ATSCtl: Enable\+"
	take_card "$CONNECTX"
	assert_match "$(described "$LENDER" "$address")" "ATSCtl: Enable-"
	assert_match "$(described "$LENDER" "$port")" "ACSCtl: SrcValid. TransBlk\+"
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/reset"
	assert_match "$(described "$LENDER" "$address")" "ATSCtl: Enable-"
	blip "$address"
	assert_match "$(described "$LENDER" "$address")" "ATSCtl: Enable-"
	give_back "$address"
	assert_match "$(described "$LENDER" "$address")" "ATSCtl: Enable\+"
	assert_match "$(described "$LENDER" "$port")" "ACSCtl: SrcValid. TransBlk-"
}

# A write to the real register stands for the mirror of config space in a BAR.
no_snoop()
{
	local ntb

	load_card "$BORROWER"
	take_card "$CONNECTX"
	on "$LENDER" setpci -s "$HOME_ADDRESS" CAP_EXP+8.w=0800:0800
	assert_match "$(described "$BORROWER" "$SHADOW")" "NoSnoop\+"
	ntb=$(link_of "$BORROWER" "$LENDER" .ntb)
	assert_match "$(python3 "$HELPERS/snooped_pages.py" "$BORROWER" "$ntb")" "^[1-9][0-9]* snooped, 0 not$"
}

read_only_capabilities()
{
	load_card "$BORROWER"
	take_card "$CONNECTX"
	assert_match "$(described "$BORROWER" "$SHADOW")" "Product Name: ConnectX-7 adapter card"

	# The card answers a write by clearing the flag, and a read by setting it.
	on "$BORROWER" setpci -s "$SHADOW" CAP_VPD+2.w=0 CAP_VPD+4.l=5a5a5a5a CAP_VPD+2.w=8010
	assert_eq "$(on "$LENDER" setpci -s "$HOME_ADDRESS" CAP_VPD+2.w CAP_VPD+4.l | xargs)" \
		"8000 43001782"
}

# reassigned HOW: two of its BARs have one size.
reassigned()
{
	local before

	load_card "$BORROWER"
	take_card "$RADEON" "--bar-size 0=256M"
	before=$(on "$BORROWER" "cat $PCI/devices/$SHADOW/resource; setpci -s $SHADOW 10.l 18.l 24.l")
	card "$SHADOW" reassign "$1"
	assert_eq "$(on "$BORROWER" "cat $PCI/devices/$SHADOW/resource
		setpci -s $SHADOW 10.l 18.l 24.l")" "$before"
	card "$SHADOW" works
}

# resets HOW VENDOR:DEVICE [LEND_OPTIONS [BORROW_OPTIONS]]
resets()
{
	local before

	load_card "$BORROWER"
	take_card "${@:2}"
	before=$(described "$LENDER" "$HOME_ADDRESS")
	# A driver polls the BAR of a card that resets itself.
	[[ $1 != self ]] || provokes unanswered-reads
	card "$SHADOW" card_reset "$1"
	card "$SHADOW" works
	diff -u <(tr ' ' '\n' <<<"$before") <(described "$LENDER" "$HOME_ADDRESS" | tr ' ' '\n'; echo)
	assert_eq "$(loan .state "$HOME_ADDRESS")" borrowed
}

whole_card()
{
	local gpu audio

	gpu=$(find_device "$RADEON") audio=${gpu%.0}.1
	not on "$LENDER" test -e "$PCI/devices/$gpu/iommu_group/devices/$audio"
	assert_match "$(on "$LENDER" smartio-lend check "$gpu" || :)" "$audio .* is reset with it and goes"

	load_card "$BORROWER"
	take_card "$RADEON" "--bar-size 0=1G"
	assert_eq "$(offers '[map(.address), (map(.group) | unique | length)]')" "[[\"$gpu\",\"$audio\"],1]"
	bind_here "$BORROWER" "${SHADOW%.0}.1" card_test
	card "${SHADOW%.0}.1" works

	peek "$BORROWER" "${SHADOW%.0}.1" 0 0x3800=0x600df00d 0x3800
	on "$BORROWER" smartio-borrow return "$SHADOW"
	assert_eq "$(peek "$LENDER" "$audio" 0 0x3800)" 00000000
	on "$LENDER" smartio-lend stop "$audio"
	assert_eq "$(offers length) $(bar_size "$LENDER" "$gpu" 0)" "0 16384"
}

sibling_in_use()
{
	local gpu

	gpu=$(find_device "$RADEON")
	on "$LENDER" modprobe vfio-pci
	bind_here "$LENDER" "${gpu%.0}.1" vfio-pci
	refused 1 "${gpu%.0}.1 is reset with it and would go with it: .*vfio" "$LENDER" \
		"smartio-lend $gpu" "smartio-lend $gpu --force"
}

bar_size_for_the_offer()
{
	local address

	address=$(find_device "$H200")
	assert_match "$(on "$LENDER" smartio-lend check "$address" || :)" "; lend it with --bar-size 2=8G, or"
	lend "$address"
	refused 1 "BAR 2, which is resizable, does not fit: it needs 256 GiB.*; lend it with --bar-size" \
		"$BORROWER" "smartio-borrow $LENDER_NAME/$address"
	on "$LENDER" smartio-lend stop "$address"

	load_card "$BORROWER"
	take_card "$H200" "--bar-size 2=8G"
	assert_eq "$(offers '.[].bar_sizes') $(bar_size "$BORROWER" "$SHADOW" 2)" '{"2":8589934592} 8192'
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/reset"
	card "$SHADOW" card_reset self
	peek "$BORROWER" "$SHADOW" 2 0x1fffffffc=0x600df00d 0
	assert_eq "$(peek "$LENDER" "$address" 2 0x1fffffffc)" 600df00d
	give_back "$address"
	assert_eq "$(bar_size "$LENDER" "$address" 2)" 262144
}

wrong_bar_sizes()
{
	local lend

	lend="smartio-lend $(find_device "$H200") --bar-size"
	refused 1 "its BAR 0 is not resizable" "$LENDER" "$lend 0=1M" "$lend 2=1G,0=1M"
	refused 1 "its BAR 2 cannot have 1M; choose one of 64M, 128M, .*, 256G$" "$LENDER" "$lend 2=1M"
	errors 2 "not BAR=SIZE" "$LENDER" "$lend="{,8G,6=1G,2=,2=1.5G,2=1G\\\,,-1=1G}
	errors 2 "not a BAR's size" "$LENDER" "$lend 2="{0,3G,512K,8}
	errors 2 "named twice" "$LENDER" "$lend 2=1G,2=2G"
}

# The offer goes with its driver, behind the tool's back.
size_outlasts_the_offer()
{
	local address

	address=$(find_device "$H200")
	lend "$address" "$address --bar-size 2=1G"
	on "$LENDER" "echo $address >$PCI/drivers/smartio_lender/unbind"
	on "$LENDER" smartio-lend stop "$address"
	assert_eq "$(bar_size "$LENDER" "$address" 2)" 262144
}

size_in_the_file()
{
	local address size

	address=$(find_device "$RADEON")
	undo "$LENDER" "smartio-lend stop $address; rm /tmp/card.conf"
	for size in "0 = 1 GiB:1024" "0=4G:4096" ":16384"; do
		{
			printf '[lend]\naddress = %s\n' "$address"
			[[ $size == :* ]] || echo "bar-size = ${size%:*}"
		} | feed "$LENDER" "cat >/tmp/card.conf && smartio-config apply /tmp/card.conf"
		assert_eq "$(offers length) $(bar_size "$LENDER" "$address" 0)" "2 ${size#*:}"
	done
}

# packed FIRST SECOND: the Radeon's BAR, and then the H200's.
packed()
{
	take "$(find_device "$RADEON")" "--bar-size 0=$1" "--driver none"
	take "$(find_device "$H200")" "--bar-size 2=$2" "--driver none"
}

main scenario "an H200's driver gets the same answers borrowed as at home" same_answers "$H200" 2=1G
scenario "and a Radeon's" same_answers "$RADEON" 0=1G
scenario "and an Arc's" same_answers "$ARC" 2=1G
scenario "and a ConnectX's" same_answers "$CONNECTX"
scenario "the port shows the path's slowest link" slowest_link
main scenario "a card sends only what the path carries" narrow_path
scenario "and all that it does" wide_path
scenario "ATS is off on the lender" ats_is_off
scenario "No Snoop shows, and the borrower's IOMMU overrides it" no_snoop
scenario "VPD can be read, and not written" read_only_capabilities
scenario "BARs are released and assigned again" reassigned bus
main scenario "and in another order, with two of one size" reassigned backwards
main scenario "a card resets itself" resets self "$CONNECTX"
scenario "and one with a resized BAR and relayed MSI" \
	resets self "$RADEON" "--bar-size 0=1G" "--interrupts relayed"
scenario "a reset through the port resets the card" resets bus "$CONNECTX"
main scenario "and one that has no other" resets bus "$RADEON" "--bar-size 0=1G"
main scenario "a Radeon is lent with its audio function" whole_card
scenario "but not while that is in use" sibling_in_use
main scenario "a resizable BAR is shrunk for an offer" bar_size_for_the_offer
scenario "wrong sizes are refused" wrong_bar_sizes
scenario "stop restores a BAR whose offer has gone" size_outlasts_the_offer
scenario "smartio.conf sets the size" size_in_the_file
scenario "BARs of 8 and 4 GiB fit a window of 16" packed 8G 4G
scenario "and of 4 and 8" packed 4G 8G
finish
