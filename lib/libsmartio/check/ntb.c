// SPDX-License-Identifier: LGPL-2.1-or-later
/* Finding the NTBs, and whether each has its hardware driver and then ntb_map. */
#include <stdlib.h>
#include <string.h>

#include "check/check.h"

#define NTB_BUS			"/sys/bus/ntb"
#define CLASS_BRIDGE_OTHER	0x0680
#define CROSSLINK_SPACING	(64ULL << 30)

#define UNTRIED		"smartio has not been tried with it; run smartio-borrow qualify first"
#define REFUSED		"it passes no device's requester ID, so ntb_map refuses it; use another NTB"
#define ERRATA		"its errata cost a window or the doorbells, so ntb_map refuses it; use another NTB"
#define SWITCHTEC	"ntb_hw_switchtec"

/* From the drivers' own tables, because the host in need of this has no such driver. */
static const struct chip {
	const char *name;
	const char *module;
	const char *caveat;
	uint16_t vendor_id;
	uint16_t class_code;	/* 0 for any. */
	uint16_t device_ids[16];	/* None for any. */
} chips[] = {
	{ "Intel Xeon", "ntb_hw_intel", NULL, 0x8086, 0, { 0x201c, 0x347e, 0x0db4, 0x7868 } },
	{ "Intel Xeon before Skylake", "ntb_hw_intel", ERRATA, 0x8086, 0,
	  { 0x3725, 0x3726, 0x3727, 0x3c0d, 0x3c0e, 0x3c0f, 0x0e0d, 0x0e0e, 0x0e0f,
	    0x2f0d, 0x2f0e, 0x2f0f, 0x6f0d, 0x6f0e, 0x6f0f } },
	{ "AMD", "ntb_hw_amd", NULL, 0x1022, 0,
	  { 0x145b, 0x148b, 0x14c0, 0x14c3, 0x155a, 0x17d4, 0x17d7 } },
	{ "Hygon", "ntb_hw_amd", UNTRIED, 0x1d94, 0, { 0x145b } },
	{ "Switchtec", SWITCHTEC, NULL, 0x11f8, CLASS_BRIDGE_OTHER, {} },
	{ "Switchtec", SWITCHTEC, NULL, 0x1055, CLASS_BRIDGE_OTHER, {} },
	{ "IDT", "ntb_hw_idt", REFUSED, 0x111d, CLASS_BRIDGE_OTHER, {} },
};

static bool has_device_id(const struct chip *chip, unsigned long device_id)
{
	for (const uint16_t *id = chip->device_ids; *id; id++)
		if (*id == device_id)
			return true;
	return !chip->device_ids[0];
}

static bool is_registered(const char *address)
{
	return sio_exists(NTB_BUS "/devices/%s", address);
}

static const struct chip *chip_of(const char *address)
{
	static const struct chip other = { .name = "An unlisted", .caveat = UNTRIED };
	unsigned long vendor_id = sio_pci_number(address, "vendor");

	for (const struct chip *chip = chips; chip < chips + ARRAY_SIZE(chips); chip++)
		if (chip->vendor_id == vendor_id &&
		    has_device_id(chip, sio_pci_number(address, "device")) &&
		    (!chip->class_code || chip->class_code == sio_pci_number(address, "class") >> 8))
			return chip;
	return is_registered(address) ? &other : NULL;
}

const char *sio_ntb_name(const char *address)
{
	const struct chip *chip = chip_of(address);

	return chip ? chip->name : "No";
}

bool sio_is_ntb(const char *address)
{
	return chip_of(address);
}

/* Whether ntb_map's list of ADDRESS[=PEER] leaves this NTB to other clients. */
static bool is_left_out(const char *address)
{
	char list[4096], listed[SMARTIO_ADDRESS_SIZE];

	sio_read(list, sizeof(list), "/sys/module/ntb_map/parameters/ntbs");
	if (!*list)
		return false;
	for (char *rest = list; rest;) {
		char *entry = strsep(&rest, ",");

		if (sio_scan_address(strsep(&entry, "="), listed) && !strcmp(listed, address))
			return false;
	}
	return true;
}

/*
 * Between two adapters, Linux's driver puts each BAR 64 GiB above the last, and gives up if one
 * is not aligned there. It also takes the first window's BAR to be half look-up table.
 */
static void check_switchtec_bars(struct check_run *run, const char *address)
{
	struct bars bars;

	sio_pci_bars(address, &bars);
	for (uint64_t bar = 2; bar < BAR_COUNT - 1; bar += 2) {
		if (bars.memory[bar] <= bar / 2 * CROSSLINK_SPACING)
			continue;
		sio_failed(run,
			   SWITCHTEC " has not taken it, and between two adapters cannot place its BAR %ju of %s; give that at most %s in both switches' configuration",
			   (uintmax_t)bar, sio_size(bars.memory[bar]),
			   sio_size(bar / 2 * CROSSLINK_SPACING));
		return;
	}
	sio_failed(run,
		   SWITCHTEC " is loaded, but has not taken it, and between two adapters needs BAR 2, now of %s, to have 128 KiB for each look-up slot; see dmesg, and the switch's configuration",
		   sio_size(bars.memory[2]));
}

static void check_driver(struct check_run *run, const char *address, const struct chip *chip)
{
	char driver[DRIVER_SIZE], module[DRIVER_SIZE];
	bool bound = sio_driver_of(address, driver);

	sio_about(run, "ntb-driver", address);
	if (is_registered(address) || !chip->module)
		sio_ok(run, "bound to %s", driver);
	/* Switchtec's NTB module sits on top of the driver called switchtec. */
	else if (bound && !strstr(chip->module, driver))
		sio_failed(run,
			   "bound to %s instead of %s; run echo >" PCI_DEVICES "/%s/driver_override, write %s to "
			   PCI_DRIVERS "/%s/unbind, then write %s to " PCI_BUS "/drivers_probe",
			   driver, chip->module, address, address, driver, address);
	else if (bound && !strcmp(chip->module, SWITCHTEC) && sio_exists("/sys/module/" SWITCHTEC))
		check_switchtec_bars(run, address);
	else if (sio_exists("/sys/module/%s", chip->module))
		sio_failed(run,
			   "%s is loaded, but has not taken it; write %s to " PCI_BUS "/drivers_probe, and see dmesg",
			   chip->module, address);
	else if (sio_find_module(chip->module, module))
		sio_failed(run, "%s is not loaded; run modprobe %s", module, module);
	else
		sio_failed(run, "%s is not installed for this kernel; " BUILD_NTB, chip->module);
}

/* An NTB has one client at a time, and the first to be loaded gets it. */
static void check_client(struct check_run *run, const struct check_ntb *ntb)
{
	const char *address = ntb->address;
	char client[DRIVER_SIZE];

	sio_about(run, "ntb-client", address);
	if (ntb->link)
		sio_ok(run, "ntb_map has it");
	else if (sio_link_name(client, sizeof(client), NTB_BUS "/devices/%s/driver", address))
		sio_failed(run,
			   "%s has it; write %s to " NTB_BUS "/drivers/%s/unbind, then write %s to " NTB_BUS "/drivers/ntb_map/bind, or name only the other NTBs in ntb_map's ntbs parameter",
			   client, address, client, address);
	else if (!run->links)
		sio_failed(run, "nothing has it; run modprobe ntb_map");
	else
		sio_failed(run,
			   "ntb_map has not taken it; write %s to " NTB_BUS "/drivers/ntb_map/bind, and if that fails, dmesg says what the NTB lacks",
			   address);
}

static const struct smartio_link *link_of(const struct check_run *run, const char *address)
{
	sio_for_each_link(link, run->links)
		if (!strcmp(smartio_link_get_ntb(link), address))
			return link;
	return NULL;
}

static void check_ntb(struct check_run *run, const char *address, const struct chip *chip)
{
	const struct smartio_link *link = link_of(run, address);
	struct check_ntb *ntb;

	sio_about(run, "ntb", address);
	if (!link && is_left_out(address)) {
		sio_ok(run, "left to other clients by ntb_map's ntbs parameter");
		return;
	}
	if (chip->caveat)
		sio_warning(run, "%s NTB: %s", chip->name, chip->caveat);
	else
		sio_ok(run, "%s NTB", chip->name);

	ntb = &run->ntbs[run->ntb_count++];
	sio_copy(ntb->address, sizeof(ntb->address), address);
	ntb->link = link;

	check_driver(run, address, chip);
	if (is_registered(address))
		check_client(run, ntb);
	sio_check_ntb_iommu(run, address, chip->module && !strcmp(chip->module, SWITCHTEC));
	sio_check_acs(run, address);
	sio_check_severity(run, address);
	sio_check_window(run, ntb);
	sio_check_link(run, ntb);
}

/* Checks each NTB, or @only that one, and lists in @run those that are meant for loans. */
void sio_check_each_ntb(struct check_run *run, const char *only)
{
	bool found = false;
	glob_t all;

	if (!sio_find(run, &all, PCI_DEVICES "/%s", only ? only : "*"))
		return;
	run->ntbs = calloc(all.gl_pathc + 1, sizeof(*run->ntbs));
	sio_note_memory(run, run->ntbs);
	for (size_t i = 0; run->ntbs && i < all.gl_pathc; i++) {
		const char *address = basename(all.gl_pathv[i]);
		const struct chip *chip = chip_of(address);

		if (chip) {
			found = true;
			check_ntb(run, address, chip);
		}
	}
	globfree(&all);

	sio_about(run, "ntb", HOST);
	if (!found)
		sio_failed(run, "no PCI device is a known NTB; fit one, or set its port to NTB mode in the firmware set-up");
	else if (!run->ntb_count)
		sio_failed(run, "ntb_map's ntbs parameter names none of the NTBs; name one in /etc/smartio/smartio.conf and run smartio-config apply, or load ntb_map without that parameter");
}
