#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Reading smartio.conf: as people save it, and with each kind of mistake.

SMARTIO_NODES=
# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"

TOP=${SELFTESTS%/*}
TOOL=${SMARTIO_CONFIG_TOOL:-$TOP/build/bin/smartio-config}
FILE=$SCRATCH/smartio.conf

# Every key, as verify prints it.  Files like this must be read for ever.
CLEAN='[node]
name = node0
heartbeat-timeout-ms = 8000
config-timeout-ms = 500
recall-timeout-ms = 9000
allow-unsafe-interrupts = no

[ntb left]
address = 0000:00:0a.0
peer = node1

[lend scratch]
address = 0000:1b:00.0
id = 144d:a808
serial = S4EW123
to = node1,node2
share = no
allow-no-reset = yes
allow-vendor-config = no
bar-size = 0=256M,2=8G
erase = yes
direct-path = no
reconnect-timeout = 900

[borrow archive]
from = node1
address = 10000:03:00.1
id = 1b36:0010
serial = "A#1 B"
driver = none
read-only = no
dma-window = 256M
interrupts = direct
persistent = no
reconnect-timeout = 30'

build()
{
	[[ ${SMARTIO_CONFIG_TOOL-} ]] || MAKEFLAGS='' make -s -C "$TOP" tools
	"$TOOL" version
}

# reads_clean COMMAND...: the clean file means the same after that filter.
reads_clean()
{
	"$@" <<<"$CLEAN" >"$FILE"
	[[ $1 == cat ]] || not cmp -s "$FILE" - <<<"$CLEAN"
	"$TOOL" verify "$FILE" | diff -u - <(echo "$CLEAN")
}

# wrong LINE PATTERN TEXT: printf's output for the text gets that error, and only that.
wrong()
{
	local status=0

	# shellcheck disable=SC2059
	printf "$3" >"$FILE"
	"$TOOL" verify "$FILE" >"$SCRATCH/out" 2>"$SCRATCH/err" || status=$?
	assert_match "$(<"$SCRATCH/err")" "^smartio-config: $FILE:$1: .*$2"
	assert_match "$(<"$SCRATCH/err")" "; [^;]+$"
	assert_eq "$status $(wc -l <"$SCRATCH/err") $(wc -c <"$SCRATCH/out")" "1 1 0"
}

# bad_values SECTION KEY PATTERN VALUE...
bad_values()
{
	local value

	for value in "${@:4}"; do
		wrong 3 "$2: .*$3" "\n[$1]\n$2 = $value\n"
	done
}

json_has_types()
{
	echo "$CLEAN" >"$FILE"
	"$TOOL" verify --json "$FILE" | jq -e '. == [
		{section: "node", label: null, name: "node0", heartbeat_timeout_ms: 8000,
		 config_timeout_ms: 500, recall_timeout_ms: 9000, allow_unsafe_interrupts: false},
		{section: "ntb", label: "left", address: "0000:00:0a.0", peer: "node1"},
		{section: "lend", label: "scratch", address: "0000:1b:00.0", vendor_id: 5197,
		 device_id: 43016, serial: "S4EW123", to: ["node1", "node2"],
		 share: false, allow_no_reset: true, allow_vendor_config: false, erase: true,
		 bar_sizes: {"0": 268435456, "2": 8589934592},
		 direct_path: false, reconnect_timeout: 900},
		{section: "borrow", label: "archive", from: "node1", address: "10000:03:00.1",
		 vendor_id: 6966, device_id: 16, serial: "A#1 B", driver: "none", read_only: false,
		 dma_window: 268435456, interrupts: "direct", persistent: false,
		 reconnect_timeout: 30}]' 2>&1
}

example_is_harmless_and_right()
{
	assert_eq "$("$TOOL" verify --json "$TOP/utils/config/smartio.conf")" "[]"
	sed 's/^#\([[a-z]\)/\1/' "$TOP/utils/config/smartio.conf" >"$FILE"
	assert_eq "$("$TOOL" verify --json "$FILE" | jq -r 'map(.section) | join(" ")')" \
		"node ntb lend borrow"
}

manual_has_every_key()
{
	local key

	while read -r key _; do
		grep -qE "^\.BI? +${key//-/\\\\-}( |$)" "$TOP/utils/man/smartio.conf.5" ||
			fail "smartio.conf.5 lacks $key"
	done < <(grep '=' <<<"$CLEAN")
}

wrong_structure()
{
	wrong 1 "unknown section \[lent disk\]" '[lent disk]\naddress = 1:0.0\n'
	wrong 1 "unknown section" '[]\n'
	wrong 2 "unknown key 'adress'.* takes address, id," '[lend]\nadress = 1:0.0\n'
	wrong 2 "unknown key 'driver'" '[lend]\ndriver = nvme\n'
	wrong 2 "unknown key ''" '[node]\n= x\n'
	wrong 1 "name is in no section" 'name = a\n'
	wrong 1 "takes no label" '[node a]\nname = a\n'
	wrong 1 "control character" '[lend a\033b]\nid = 1234:5678\n'
	wrong 1 "not a heading" '[node\nname = a\n'
	wrong 1 "not a heading" '[node] name = a\n'
	wrong 2 "neither a setting nor a heading" '[node]\nname a'
	wrong 3 "neither a setting nor a heading" '[lend]\nto = a,\n  b\nid = 1234:5678\n'
	wrong 4 "unknown key" '\r\n[node]\r\n\r\nnam = a\r\n'
}

duplicates()
{
	wrong 3 "name is set on line 2" '[node]\nname = a\nNAME = a\n'
	wrong 3 "on line 1 already" '[node]\nname = a\n[Node]\nconfig-timeout-ms = 10\n'
	wrong 3 "on line 1 already" '[lend a]\naddress = 1:0.0\n[lend A]\naddress = 2:0.0\n'
	wrong 3 "line 1 names the same" '[lend a]\naddress = 1:0.0\n[lend b]\naddress = 0:01:00.0\n'
	wrong 4 "line 1 names the same" \
		'[lend a]\nid = 1234:abcd\nserial = x\n[lend b]\nid = 1234:ABCD\nserial = X\n'
	wrong 3 "line 1 names the same" '[lend a]\nid = 1234:abcd\n[lend b]\nid = 1234:abcd\naddress = 1:0.0\n'
	wrong 4 "line 1 names the same" '[lend a]\nid = 1234:abcd\naddress = 1:0.0\n[lend b]\nid = 1234:abcd\n'
	wrong 2 "named twice" '[lend]\nto = a, b, a\n'

	printf '[borrow %s]\nfrom = %s\naddress = 1:0.0\n' a a b b >"$FILE"
	assert_eq "$("$TOOL" verify --json "$FILE" | jq length)" 2
	printf '[ntb %s]\naddress = 0:%s.0\npeer = b\n' 1 8 2 9 >"$FILE"
	assert_eq "$("$TOOL" verify --json "$FILE" | jq length)" 2
	printf '[lend %s]\nid = 1234:abcd\naddress = %s:0.0\n' 1 1 2 2 >"$FILE"
	assert_eq "$("$TOOL" verify --json "$FILE" | jq length)" 2
}

# Comparing each with each would take minutes.
many_sections()
{
	seq 25000 | awk '{ printf "[lend %d]\naddress=%x:1:0.0\n", $1, $1 }' >"$FILE"
	assert_eq "$( (ulimit -t 5 && "$TOOL" verify "$FILE") | grep -c '^.lend')" 25000
}

# Lines of several programs that share a log then stay whole.
error_is_one_write()
{
	assert_eq "$(python3 - "$TOOL" "$SCRATCH/none" <<-'END'
		import socket, subprocess, sys
		ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
		subprocess.run([sys.argv[1], "verify", sys.argv[2]], stderr=theirs)
		theirs.close()
		print(len(list(iter(lambda: ours.recv(4096), b""))))
	END
	)" 1
}

incomplete()
{
	wrong 1 "empty" '[lend a]\n[lend b]\naddress = 1:0.0\n'
	wrong 3 "empty" '[node]\nname = a\n[lend]\n# address = 1:0.0'
	wrong 1 "names no device" '[lend]\nserial = x\n'
	wrong 1 "share and direct-path exclude" '[lend]\naddress = 1:0.0\nshare = 1\ndirect-path = 1\n'
	wrong 1 "names no lender" '[borrow]\naddress = 1:0.0\n'
	wrong 1 "names no NTB" '[ntb]\npeer = a\n'
}

not_text()
{
	local text

	for text in '[node]\nname = a\0b\n' '\xff\xfe\r\0\n\0[\0' '\xfe\xff\0[\0n' '[\0n\0o\0'; do
		printf '%b' "$text" >"$FILE"
		assert_error 1 "$FILE: not plain text: .*UTF-16.*save it as UTF-8" "$TOOL" verify "$FILE"
	done
}

too_long()
{
	wrong 2 "line is too long" "[lend]\nto = $(printf 'node%d,' {1..40})\n"
	wrong 1 "heading is too long" "[lend $(printf '%033d' 0)]\nid = 1234:5678\n"
	wrong 1 "heading is too long" "[lend $(printf '%0300d' 0)]\nid = 1234:5678\n"
	head -c 2M /dev/zero | tr '\0' '\n' >"$FILE"
	assert_error 1 "larger than 1 MiB" "$TOOL" verify "$FILE"
}

wrong_values()
{
	bad_values node name "no value" '' '""' '# none'
	bad_values node name "not a node's name" 'a b' a/b a,b a=b 'nöde' "$(printf '%064d' 0)"
	bad_values node name "quotes" '"a' '"a"b' '"'
	bad_values node heartbeat-timeout-ms "2000 to 3600000" 1999 3600001 5000s -1 0x1388 \
		99999999999999999999
	bad_values node config-timeout-ms "10 to 10000" 9 10001
	bad_values node recall-timeout-ms "1000 to 3600000" 999 3600001
	bad_values node allow-unsafe-interrupts "yes or no" maybe 2
	bad_values lend address "not a PCI address" /dev/nvme0n1 01:00 01:20.0
	bad_values lend id "VENDOR:DEVICE" 144d 144d:a80 144d-a808 144g:a808 144d:a808:1
	bad_values lend serial "ASCII" '“x”'
	bad_values lend serial "longer than" "$(printf '%064d' 0)"
	bad_values lend bar-size "not BAR=SIZE" 8G 6=1G 2=1.5G 2=1G/0=1G 2=1G2
	bad_values lend bar-size "not a BAR's size" 2=3G 2=512K
	bad_values lend to "no node is named" ,
	bad_values borrow reconnect-timeout "not a time-out" 604801 -1 10m never
	bad_values borrow driver "not a driver's name" ../x .. 'a b'
	bad_values borrow dma-window "not a size" 1.5G lots '1 024M'
	bad_values borrow dma-window "out of range" 256 65T
	bad_values borrow interrupts "direct or relayed" msi
	wrong 2 "put a comma between sizes" '[lend]\nbar-size = 2=1G;0=1G\n'
	wrong 2 "may be part of the serial number" '[lend]\nserial = AB#12\n'
}

command_line()
{
	assert_error 1 "$SCRATCH/none: cannot read it" "$TOOL" verify "$SCRATCH/none"
	assert_error 1 "Is a directory" "$TOOL" verify "$SCRATCH"
	assert_error 2 "missing VERB" "$TOOL"
	assert_error 2 "unexpected argument" "$TOOL" verify a b
	assert_error 2 "not a PCI address" "$TOOL" claim what
}

all_main
always check "the tool builds" build
check "a clean file is printed as it is" reads_clean cat
check "JSON has numbers, booleans and lists" json_has_types
check "the example sets nothing, and is right when uncommented" example_is_harmless_and_right
check "the manual has every key" manual_has_every_key
check "CRLF" reads_clean sed 's/$/\r/'
check "CR alone" reads_clean tr '\n' '\r'
check "a BOM, also where files were joined" reads_clean sed 's/^\[/\xef\xbb\xbf&/'
check "no final newline" reads_clean head -c -1
check "other letter case" reads_clean sed -E \
	's/^\[[a-z]+/\U&/; s/^[a-z-]+/\U&/; /^(ADD|ALL|ID|INT|DRI|PER?SI)/s/.*/\U&/; s/256M/256mib/'
check "indented lines" reads_clean sed 's/^/  \t/'
check "stray spaces" reads_clean sed 's/ = /\t=   /; s/^\[/[ /; s/]/  ]/; s/,/ , /; s/6M/6 M/; s/$/ \t/'
check "no spaces, or hard ones" reads_clean sed 's/ = /=/; s/$/\xc2\xa0/'
check "trailing comments" reads_clean sed "1~2s/$/ # it's = [x]/; 2~2s/$/\t; \"so/"
check "comments that touch the value" reads_clean sed -E '/^(serial|bar-size)/!s/$/#x/'
check "a comment longer than a line" reads_clean sed "s/$/ # $(printf '%0500d' 0) name = x/"
check "other spellings" reads_clean sed -E \
	's/ 0000:/ /; s/= no$/= off/; s/= yes/= true/; s/= (node0)/= "\1"/; s/,/ /; s/dma-/dma_/'
check "unknown and misplaced things are reported with their line" wrong_structure
check "so are duplicates" duplicates
check "so are empty and incomplete sections" incomplete
check "so are NUL bytes and UTF-16" not_text
check "so are overlong lines" too_long
check "so are wrong values" wrong_values
check "a missing file fails, and a wrong command is misuse" command_line
check "an error is written at once" error_is_one_write
check "a file of the largest size takes little time" many_sections
finish
