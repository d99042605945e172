// SPDX-License-Identifier: GPL-2.0
/*
 * Lend a fuzzed device to a fuzzed borrower. The input is the setup, the two
 * capability chains, raw patches of config space, and then the borrower's steps.
 * device.c judges each hardware access; this file judges the states in between.
 */
#include "device.h"

enum { VENDOR_CONFIG = 1, CAN_RESET = 2, MULTIFUNCTION = 4, CONVENTIONAL = 8 };
enum { WRITE, WRITE_AS_GIVEN, READ, HOLD_INTX, RAISE_ERRORS, RESET, STEPS };

static struct device device, twin;
static bool intx_held;

static void take_setup(struct input *input, struct filter_setup *setup)
{
	u8 flags = take(input, 1);

	*setup = (struct filter_setup){
		.vendor_config = flags & VENDOR_CONFIG,
		.can_reset = flags & CAN_RESET,
		.multifunction = flags & MULTIFUNCTION,
		.config_size = flags & CONVENTIONAL ? 256 : 4096,
		.vpd = true,
		.path = { .largest_payload = flags >> 4 & 1, .atomics = flags >> 5 & 1,
			  .features = flags >> 5 },
	};
	for (unsigned int i = 0; i < WIRE_BARS; i++) {
		u8 byte = take(input, 1);
		u64 size = byte % 64 < 4 ? 0 : 1ULL << byte % 64;

		setup->bars[i] = (struct filter_bar){ size, size, byte >> 6 << 2 };
	}
}

/* An entry is a capability's header, whose pointer says where the next one goes. */
static void take_config(struct input *input, u32 *config)
{
	u64 noise = take(input, 2);
	unsigned int cap, count;

	for (unsigned int i = 0; i < DWORDS; i++)
		config[i] = random_next(&noise);
	config[1] |= PCI_STATUS_CAP_LIST << 16;
	config[64] = 0;

	cap = config[PCI_CAPABILITY_LIST / 4] = take(input, 1);
	for (count = take(input, 1) % 16; count; count--) {
		config[cap / 4] = take(input, 4);
		cap = config[cap / 4] >> 8 & 0xff;
	}
	cap = 256;
	for (count = take(input, 1) % 16; count; count--) {
		config[cap / 4] = take(input, 4);
		config[(cap / 4 + 1) % DWORDS] = take(input, 2) << 20;
		cap = config[cap / 4] >> 20;
	}
	for (count = take(input, 1) % 16; count; count--) {
		cap = take(input, 2) % DWORDS;
		config[cap] = take(input, 4);
	}
}

/* A device that differs in every secret must look the same. */
static void check_secrets(void)
{
	twin = device;
	for (unsigned int i = 0; i < DWORDS; i++)
		if (device_is_secret(&device, i) && twin.config[i] && ~twin.config[i])
			twin.config[i] = ~twin.config[i];
	device_lend(&device);
	device_lend(&twin);
	for (unsigned int i = 0; i < 4096; i += 4)
		EXPECT(filter_read(&device.filter, i, 4) == filter_read(&twin.filter, i, 4));
}

static void check_chains(void)
{
	struct filter *filter = &device.filter;
	unsigned int cap, id, count = 0;
	u32 header;

	EXPECT(!(filter_read(filter, PCI_HEADER_TYPE, 1) & 0x7f));
	for (cap = filter_read(filter, PCI_CAPABILITY_LIST, 1); cap; cap = header >> 8 & 0xff) {
		EXPECT(cap >= 64 && cap % 4 == 0 && count++ < 48);
		header = filter_read(filter, cap, 4);
		id = header & 0xff;
		EXPECT(id == PCI_CAP_ID_PM || id == PCI_CAP_ID_MSI || id == PCI_CAP_ID_MSIX ||
		       id == PCI_CAP_ID_EXP || id == PCI_CAP_ID_VNDR || id == PCI_CAP_ID_VPD);
		EXPECT(device.dwords[cap / 4].roles & CAP_START);
		EXPECT(id == (device.config[cap / 4] & 0xff));
		if (id != PCI_CAP_ID_MSI)
			continue;
		EXPECT(msi_address_is_safe(device.config[cap / 4 + 1]));
		EXPECT(!(header >> 16 & PCI_MSI_FLAGS_64BIT) || !device.config[cap / 4 + 2]);
	}

	for (cap = 256; cap; cap = header >> 20) {
		EXPECT(cap >= 256 && cap % 4 == 0 && count++ < DWORDS);
		header = filter_read(filter, cap, 4);
		id = header & 0xffff;
		if (cap == 256 && !id)
			continue;
		EXPECT(id == PCI_EXT_CAP_ID_DSN || id == PCI_EXT_CAP_ID_VNDR ||
		       id == PCI_EXT_CAP_ID_DVSEC);
		EXPECT(device.dwords[cap / 4].roles & CAP_START);
		EXPECT(id == (device.config[cap / 4] & 0xffff));
	}
}

static void write_config(unsigned int offset, unsigned int size, u32 value)
{
	u32 bits = (value & ((1ULL << size * 8) - 1)) << offset % 4 * 8;
	bool reset;

	device.cleared = 0;
	reset = filter_write(&device.filter, offset, size, value);
	/* A careless read-modify-write would lose errors that nobody has seen. */
	EXPECT(!(device.cleared & ~bits));
	if (!reset)
		return;
	EXPECT(device.filter.setup.can_reset && bits & PCI_EXP_DEVCTL_BCR_FLR);
	EXPECT(device.dwords[offset / 4].roles & DEVCTL);
	device_reset(&device);
}

static void take_step(struct input *input)
{
	unsigned int step = take(input, 1) % STEPS, size = take(input, 1) % 8;
	unsigned int offset = take(input, 2);
	u32 value = take(input, 4), command;

	if (step != WRITE_AS_GIVEN) {
		size = 1 << size % 3;
		offset = offset % 4096 / size * size;
		EXPECT(filter_access_is_valid(offset, size));
	}

	if (step == READ) {
		EXPECT(!((u64)filter_read(&device.filter, offset, size) >> size * 8));
	} else if (step == HOLD_INTX) {
		intx_held = value & 1;
		filter_hold_intx(&device.filter, intx_held);
	} else if (step == RAISE_ERRORS) {
		device.config[offset / 4] |= value & device.dwords[offset / 4].clears;
	} else if (step == RESET) {
		device_reset(&device);
	} else if (filter_access_is_valid(offset, size)) {
		EXPECT(size && size != 3 && size <= 4 && offset % size == 0 && offset < 4096);
		write_config(offset, size, value);
	}

	command = filter_read(&device.filter, PCI_COMMAND, 2);
	EXPECT(!(device.config[1] & PCI_COMMAND_INTX_DISABLE) ==
	       !(intx_held || command & PCI_COMMAND_INTX_DISABLE));
}

/* Try to flip every bit, so that finding a hole takes only the right device. */
static void sweep(void)
{
	for (unsigned int i = 0; i < DWORDS; i++) {
		u32 value = ~device.config[i];

		/* A reset would undo what has been achieved. */
		if (device.dwords[i].roles & DEVCTL && device.filter.setup.can_reset)
			value &= ~PCI_EXP_DEVCTL_BCR_FLR;
		write_config(i * 4, 4, value);
	}
}

static void check_quiesce(void)
{
	filter_quiesce(&device.filter);
	EXPECT(!(device.config[1] & PCI_COMMAND_MASTER));
	EXPECT(device.config[1] & PCI_COMMAND_INTX_DISABLE);
	EXPECT(!filter_intx_is_enabled(&device.filter));
	for (unsigned int i = 0; i < 64; i++) {
		if (device.dwords[i].roles & MSI_START)
			EXPECT(!(device.config[i] >> 16 & PCI_MSI_FLAGS_ENABLE));
		if (device.dwords[i].roles & MSIX_START)
			EXPECT(!(device.config[i] >> 16 & PCI_MSIX_FLAGS_ENABLE));
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct input input = { data, size };

	take_setup(&input, &device.filter.setup);
	take_config(&input, device.config);
	device_survey(&device);
	check_secrets();
	check_chains();

	intx_held = true;
	while (input.size)
		take_step(&input);
	check_chains();
	sweep();
	check_chains();
	check_quiesce();
	return 0;
}

/*
 * The layouts are roomy, or so tight that they overlap; some end in a loop. Each
 * chain has a @guest, so that the seeds between them have every capability ID.
 */
static void put_chains(struct seed *seed, u64 *state, u8 guest, bool tight, bool loop)
{
	static const u32 caps[] = {
		0x00020010, 0x01800005, 0x00030001, 0x00070011, 0x000c0009, 0x00000003,
		0x03060013, 0x00000005, 0x00910010, 0x00000012,
	};
	static const u8 ext_caps[] = { 0x01, 0x0b, 0x10, 0x0b, 0x03, 0x0f, 0x0d, 0x15, 0x0b, 0x13 };
	unsigned int first = random_next(state), cap = 0x40, count = 7, id;

	put(seed, 1, cap);
	put(seed, 1, count);
	for (unsigned int i = 0; i < count; i++) {
		id = i || tight ? (first + i) % ARRAY_SIZE(caps) : 0;
		cap += tight ? 4 + random_next(state) % 6 * 4 : id ? 0x18 : 0x3c;
		id = i == 2 ? guest : caps[id];
		put(seed, 4, id | (i < count - 1 ? cap & 0xff : loop * 0x40) << 8);
	}

	cap = 0x100;
	put(seed, 1, count);
	for (unsigned int i = 0; i < count; i++) {
		id = i ? ext_caps[(first + i) % ARRAY_SIZE(ext_caps)] : guest;
		cap += i && random_next(state) % 2 ? 4 + random_next(state) % 6 * 4 : 0x40;
		put(seed, 4, id | 1 << 16 | (i < count - 1 ? cap : loop * 0x100) << 20);
		put(seed, 2, 0x20);
	}
}

static void put_step(struct seed *seed, u8 step, u8 order, u16 offset, u32 value)
{
	put(seed, 1, step);
	put(seed, 1, order);
	put(seed, 2, offset);
	put(seed, 4, value);
}

void make_seed(struct seed *seed, unsigned int number)
{
	u64 state = number;

	put(seed, 1, number % 4 | number / 4 << 4);
	put(seed, WIRE_BARS, 0x1000000c00e1000eULL);
	put(seed, 2, number);
	put_chains(seed, &state, number % 64, number & 64, number & 8);
	put(seed, 1, 0);

	put_step(seed, HOLD_INTX, 0, 0, 0);
	put_step(seed, WRITE, 1, PCI_COMMAND, PCI_COMMAND_MASTER);
	put_step(seed, WRITE, 0, 0x40 + PCI_EXP_DEVCTL + 1, 0x80);
	put_step(seed, WRITE_AS_GIVEN, 4, 4092, 0);
	/* The MSI address, if MSI is the second capability. */
	put_step(seed, WRITE, 2, 0x80, MSI_WINDOW + WIRE_MSI_WINDOW_SIZE - number % 2 * 4);
	put_step(seed, random_next(&state) % STEPS, 1, random_next(&state) % 256, ~0U);
}
