// SPDX-License-Identifier: GPL-2.0
/* What must get through the filter: one that blocked everything would satisfy the fuzzer. */
#include "device.h"

enum {
	PM = 0x40, VPD = 0x48, MSI = 0x50, EXPRESS = 0x70, MSIX = 0xb0, VNDR = 0xc0, LOOSE = 0xe0,
	AER = 0x100, VSEC = 0x140, REBAR = 0x160, DSN = 0x180, DVSEC = 0x190,
};

static struct device device;

#define HW(offset)	(device.config[(offset) / 4])

static u32 get(unsigned int offset, unsigned int size)
{
	return filter_read(&device.filter, offset, size);
}

static void set(unsigned int offset, unsigned int size, u32 value)
{
	EXPECT(!filter_write(&device.filter, offset, size, value));
}

static void lend(void)
{
	device_survey(&device);
	device_lend(&device);
}

static void make_device(void)
{
	device.filter.setup = (struct filter_setup){
		.vendor_id = 0x1234, .device_id = 0x5678, .config_size = 4096, .can_reset = true,
		.path = { .payload = 1, .features = WIRE_PATH_RELAXED },
		.bars[0] = { 0xc0004000, 0x4000, 0 },
		.bars[1] = { 0x100100000, SZ_1M, PCI_BASE_ADDRESS_MEM_TYPE_64 },
		.bars[4] = { 0x3800000000, 16ULL << 30,
			     PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH },
		.bars[WIRE_ROM] = { 0, SZ_64K, 0 },
	};
	HW(PCI_COMMAND) = PCI_STATUS_CAP_LIST << 16 | PCI_COMMAND_MEMORY;
	HW(PCI_CAPABILITY_LIST) = PM;
	HW(PM) = 0x00030000 | VPD << 8 | PCI_CAP_ID_PM;
	HW(VPD) = MSI << 8 | PCI_CAP_ID_VPD;
	HW(MSI) = 0x01840000 | EXPRESS << 8 | PCI_CAP_ID_MSI;
	HW(EXPRESS) = 0x00020000 | MSIX << 8 | PCI_CAP_ID_EXP;
	HW(EXPRESS + PCI_EXP_DEVCTL) = PCI_EXP_DEVCTL_PAYLOAD_256B | PCI_EXP_DEVCTL_READRQ_512B;
	HW(MSIX) = 0x00070000 | VNDR << 8 | PCI_CAP_ID_MSIX;
	HW(MSIX + PCI_MSIX_TABLE) = 0x2000;
	HW(VNDR) = 0x00080000 | PCI_CAP_ID_VNDR;
	HW(AER) = VSEC << 20 | 0x10000 | PCI_EXT_CAP_ID_ERR;
	HW(VSEC) = REBAR << 20 | 0x10000 | PCI_EXT_CAP_ID_VNDR;
	HW(VSEC + PCI_VNDR_HEADER) = 12 << 20;
	HW(REBAR) = DSN << 20 | 0x10000 | PCI_EXT_CAP_ID_REBAR;
	HW(DSN) = 0x10000 | PCI_EXT_CAP_ID_DSN;
	HW(VNDR + 4) = HW(LOOSE) = HW(VSEC + 8) = HW(DSN + 8) = 0x11223344;
}

static void test_chains(void)
{
	lend();
	EXPECT(get(PCI_VENDOR_ID, 4) == 0x56781234);
	EXPECT(get(PCI_STATUS, 2) & PCI_STATUS_CAP_LIST);
	EXPECT(get(PCI_CAPABILITY_LIST, 1) == PM && get(PM + 1, 1) == MSI);
	EXPECT(get(MSI + 1, 1) == EXPRESS && get(EXPRESS + 1, 1) == MSIX);
	EXPECT(get(MSIX + 1, 1) == VNDR && !get(VNDR + 1, 1));
	EXPECT(get(AER, 4) == VSEC << 20 && get(VSEC, 4) >> 20 == DSN);
	EXPECT(get(DSN, 4) == HW(DSN) && get(DSN + 8, 4) == HW(DSN + 8));
}

/* An integrated endpoint has no link registers, so this is no overlap. */
static void test_integrated(void)
{
	HW(EXPRESS) = 0x00910000 | (EXPRESS + 12) << 8 | PCI_CAP_ID_EXP;
	HW(EXPRESS + 12) = PCI_CAP_ID_MSIX;
	lend();
	set(EXPRESS + 12 + PCI_MSIX_FLAGS, 2, PCI_MSIX_FLAGS_ENABLE);
	EXPECT(HW(EXPRESS + 12) >> 16 == PCI_MSIX_FLAGS_ENABLE);
}

static void test_command(void)
{
	HW(PCI_COMMAND) |= (u32)(PCI_STATUS_PARITY | PCI_STATUS_DETECTED_PARITY) << 16;
	lend();
	filter_hold_intx(&device.filter, false);
	set(PCI_COMMAND, 2, PCI_COMMAND_MASTER);
	EXPECT((u16)HW(PCI_COMMAND) == (PCI_COMMAND_MASTER | PCI_COMMAND_MEMORY));
	EXPECT(get(PCI_COMMAND, 2) == PCI_COMMAND_MASTER);
	set(PCI_COMMAND, 2, PCI_COMMAND_INTX_DISABLE);
	EXPECT((u16)HW(PCI_COMMAND) == (PCI_COMMAND_INTX_DISABLE | PCI_COMMAND_MEMORY));
	set(PCI_STATUS, 2, PCI_STATUS_PARITY);
	EXPECT(get(PCI_STATUS, 2) == (PCI_STATUS_DETECTED_PARITY | PCI_STATUS_CAP_LIST));
}

static void test_msi(void)
{
	u32 last = MSI_WINDOW + WIRE_MSI_WINDOW_SIZE - 4;

	lend();
	set(MSI + PCI_MSI_ADDRESS_LO, 4, last);
	set(MSI + PCI_MSI_DATA_64, 2, 0x4321);
	set(MSI + PCI_MSI_MASK_64, 4, 0xa);
	set(MSI + PCI_MSI_FLAGS, 2, 0x20 | PCI_MSI_FLAGS_ENABLE);
	EXPECT(HW(MSI) >> 16 == 0x1a5 && get(MSI + PCI_MSI_FLAGS, 2) == 0x1a5);
	EXPECT(HW(MSI + PCI_MSI_ADDRESS_LO) == last);
	EXPECT(HW(MSI + PCI_MSI_DATA_64) == 0x4321 && HW(MSI + PCI_MSI_MASK_64) == 0xa);

	set(MSI + PCI_MSI_ADDRESS_LO, 4, last + 4);
	EXPECT(!HW(MSI + PCI_MSI_ADDRESS_LO) && get(MSI + PCI_MSI_ADDRESS_LO, 4) == last + 4);
}

static void test_stale_msi(void)
{
	HW(MSI + PCI_MSI_ADDRESS_LO) = 0xfee00000;
	HW(MSI + PCI_MSI_ADDRESS_HI) = 1;
	lend();
	EXPECT(!HW(MSI + PCI_MSI_ADDRESS_LO) && !HW(MSI + PCI_MSI_ADDRESS_HI));
	device_reset(&device);
	EXPECT(!HW(MSI + PCI_MSI_ADDRESS_LO) && !HW(MSI + PCI_MSI_ADDRESS_HI));
}

/* A device with fixed addresses finds the window wherever the NTB's BAR is. */
static void test_high_msi(void)
{
	lend();
	device.filter.setup.msi_device_addr = 7ULL << 32 | MSI_WINDOW;
	filter_reset(&device.filter);
	set(MSI + PCI_MSI_ADDRESS_HI, 4, 1);
	set(MSI + PCI_MSI_ADDRESS_LO, 4, MSI_WINDOW + 4);
	EXPECT(HW(MSI + PCI_MSI_ADDRESS_HI) == 7 && HW(MSI + PCI_MSI_ADDRESS_LO) == MSI_WINDOW + 4);
}

static void test_msix(void)
{
	lend();
	EXPECT(get(MSIX + PCI_MSIX_FLAGS, 2) == 7 && get(MSIX + PCI_MSIX_TABLE, 4) == 0x2000);
	set(MSIX + PCI_MSIX_FLAGS, 2, PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
	EXPECT(HW(MSIX) >> 16 == 0xc007);
	set(MSIX + PCI_MSIX_FLAGS, 2, PCI_MSIX_FLAGS_ENABLE);
	EXPECT(HW(MSIX) >> 16 == 0x8007);
}

static void test_bars(void)
{
	static const struct { u32 offset, address, mask; } bars[] = {
		{ PCI_BASE_ADDRESS_0, 0xc0004000, 0xffffc000 },
		{ PCI_BASE_ADDRESS_1, 0x00100004, 0xfff00004 },
		{ PCI_BASE_ADDRESS_2, 0x00000001, 0xffffffff },
		{ PCI_BASE_ADDRESS_3, 0x00000000, 0x00000000 },
		{ PCI_BASE_ADDRESS_4, 0x0000000c, 0x0000000c },
		{ PCI_BASE_ADDRESS_5, 0x00000038, 0xfffffffc },
		{ PCI_ROM_ADDRESS,    0x00000000, 0xffff0001 },
	};

	lend();
	for (unsigned int i = 0; i < ARRAY_SIZE(bars); i++) {
		EXPECT(get(bars[i].offset, 4) == bars[i].address);
		set(bars[i].offset, 4, ~0U);
		EXPECT(get(bars[i].offset, 4) == bars[i].mask);
		set(bars[i].offset, 4, bars[i].address);
		EXPECT(get(bars[i].offset, 4) == bars[i].address);
	}
}

static void test_read_request(void)
{
	unsigned int devctl = EXPRESS + PCI_EXP_DEVCTL;

	lend();
	set(devctl, 2, PCI_EXP_DEVCTL_READRQ_4096B);
	EXPECT(HW(devctl) == (PCI_EXP_DEVCTL_READRQ_4096B | PCI_EXP_DEVCTL_PAYLOAD_256B));
	set(devctl + 1, 1, PCI_EXP_DEVCTL_READRQ_128B >> 8);
	EXPECT(HW(devctl) == (PCI_EXP_DEVCTL_READRQ_256B | PCI_EXP_DEVCTL_PAYLOAD_256B));
}

static void test_path(void)
{
	unsigned int devctl = EXPRESS + PCI_EXP_DEVCTL, devctl2 = EXPRESS + PCI_EXP_DEVCTL2;

	HW(EXPRESS + PCI_EXP_DEVCAP2) = 0x30380;
	device.filter.setup.path = (struct wire_path){ .largest_payload = 1 };
	lend();
	set(devctl, 2, PCI_EXP_DEVCTL_READRQ_4096B | PCI_EXP_DEVCTL_RELAX_EN);
	set(devctl2, 2, 0x1040);
	EXPECT(get(devctl, 2) == PCI_EXP_DEVCTL_READRQ_512B && !HW(devctl2));
	EXPECT(!get(EXPRESS + PCI_EXP_DEVCAP2, 4));

	device.filter.setup.path = WIRE_PATH_EMPTY;
	lend();
	set(devctl, 2, PCI_EXP_DEVCTL_READRQ_4096B | PCI_EXP_DEVCTL_RELAX_EN);
	set(devctl2, 2, 0x1040);
	EXPECT(HW(devctl) & PCI_EXP_DEVCTL_RELAX_EN && HW(devctl2) == 0x1040);
	EXPECT(get(EXPRESS + PCI_EXP_DEVCAP2, 4) == 0x30380);
}

static void test_read_only(void)
{
	device.filter.setup.vpd = true;
	device.filter.setup.vendor_config = true;
	HW(DSN) |= DVSEC << 20;
	HW(DVSEC) = 0x10000 | PCI_EXT_CAP_ID_DVSEC;
	HW(DVSEC + 4) = 12 << 20;
	lend();
	HW(VPD + 4) = HW(DVSEC + 8) = 0x11223344;
	set(VPD + PCI_VPD_ADDR, 2, 0x10);
	set(VPD + PCI_VPD_ADDR, 2, PCI_VPD_ADDR_F | 0x20);
	set(VPD + 4, 4, 0);
	set(DVSEC + 8, 4, 0);
	EXPECT(get(PM + 1, 1) == VPD && get(DSN, 4) >> 20 == DVSEC && HW(VPD) >> 16 == 0x10);
	EXPECT(get(VPD + 4, 4) == 0x11223344 && get(DVSEC + 8, 4) == 0x11223344);
}

static void test_flr(void)
{
	lend();
	EXPECT(get(EXPRESS + PCI_EXP_DEVCAP, 4) & PCI_EXP_DEVCAP_FLR);
	set(PM + PCI_PM_CTRL, 2, 3);
	EXPECT((get(PM + PCI_PM_CTRL, 2) & PCI_PM_CTRL_STATE_MASK) == 3);
	EXPECT(filter_write(&device.filter, EXPRESS + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_BCR_FLR));
	device_reset(&device);
	EXPECT(!(get(PM + PCI_PM_CTRL, 2) & PCI_PM_CTRL_STATE_MASK));

	device.filter.setup.can_reset = false;
	lend();
	EXPECT(!(get(EXPRESS + PCI_EXP_DEVCAP, 4) & PCI_EXP_DEVCAP_FLR));
	set(EXPRESS + PCI_EXP_DEVCTL, 2, PCI_EXP_DEVCTL_BCR_FLR);
}

static void test_vendor(void)
{
	static const unsigned int offsets[] = { VNDR + 4, VSEC + 8, LOOSE };

	lend();
	HW(VNDR + 4) = HW(VSEC + 8) = 0;
	EXPECT(get(VNDR + 4, 4) == 0x11223344 && get(VSEC + 8, 4) == 0x11223344);
	EXPECT(!get(LOOSE, 4));

	device.filter.setup.vendor_config = true;
	lend();
	for (unsigned int i = 0; i < ARRAY_SIZE(offsets); i++) {
		HW(offsets[i]) = 0xaabbccdd;
		EXPECT(get(offsets[i], 4) == 0xaabbccdd);
		set(offsets[i] + 2, 1, 0x55);
		EXPECT(HW(offsets[i]) == 0xaa55ccdd);
	}
}

/* The borrower answers from its copy for these, whatever it or the device has changed. */
static void test_low_constant(void)
{
	const struct filter_rule *rules = device.filter.rules;

	lend();
	EXPECT(filter_low_is_constant(&rules[MSI / 4]) && filter_low_is_constant(&rules[MSIX / 4]));
	for (unsigned int offset = 0; offset < PCI_CFG_SPACE_SIZE; offset += 4) {
		const struct filter_rule *rule = &rules[offset / 4];

		if (!filter_low_is_constant(rule))
			continue;
		set(offset, 2, ~rule->initial);
		HW(offset) ^= 0xffff;
		EXPECT(get(offset, 2) == (rule->initial & 0xffff));
	}
}

static const struct {
	const char *name;
	void (*run)(void);
} tests[] = {
	{ "shows the allowed capabilities", test_chains },
	{ "keeps the neighbour of a short Express capability", test_integrated },
	{ "passes bus mastering, INTx and error status", test_command },
	{ "passes MSI", test_msi },
	{ "clears a stale MSI address", test_stale_msi },
	{ "reaches an MSI window above 4 GiB", test_high_msi },
	{ "passes MSI-X", test_msix },
	{ "lets BARs be sized", test_bars },
	{ "passes the read request size", test_read_request },
	{ "passes what the path carries, and no more", test_path },
	{ "shows VPD and a DVSEC, read-only", test_read_only },
	{ "reports an FLR", test_flr },
	{ "says which lower halves are constant", test_low_constant },
	{ "makes vendor space live only when it is opened", test_vendor },
};

/* Run the test that is named, or else list them. */
int main(int argc, char **argv)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(tests); i++) {
		if (argc == 1) {
			puts(tests[i].name);
		} else if (!strcmp(argv[1], tests[i].name)) {
			make_device();
			tests[i].run();
			return 0;
		}
	}
	return argc != 1;
}
