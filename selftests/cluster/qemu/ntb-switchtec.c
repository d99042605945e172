// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The NT function of a Microchip Switchtec PFX Gen4, as Linux's switchtec and
 * ntb_hw_switchtec drivers use it.  Registers that they leave alone read as zero,
 * and there is no management processor.
 *
 * A partition's control block has the translations of its BARs, and the requester
 * IDs that may use them.  Those of the other partition lead to this host.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/range.h"
#include "hw/pci/msix.h"
#include "hw/qdev-properties.h"
#include "ntb-switchtec.h"

DECLARE_INSTANCE_CHECKER(struct switchtec, SWITCHTEC, TYPE_SWITCHTEC_FUNCTION)

static uint64_t direct_size_max(const struct switchtec *ntb, unsigned int window)
{
	return window ? ntb->bar_size[window] : look_up_size(ntb);
}

/* Return false if the chip cannot do that: it replaces the upper bits of an address. */
static bool decode_direct(struct switchtec *ntb, enum side side, unsigned int window,
			  struct ntb_translation *to)
{
	const uint8_t *regs = ntb->blocks[side].regs;
	const uint8_t *entry = regs + BLOCK_BAR(WINDOW_BAR(window));
	uint64_t span = BIT_ULL(entry[4] & 0x3f);

	*to = (struct ntb_translation) {};
	if (!(entry[0] & BAR_DIRECT))
		return true;
	to->bus_addr = ldq_le_p(entry + 8) & ~NTB_PAGE_MASK;
	to->size = (uint64_t)ldl_le_p(regs + BLOCK_BAR_SIZE_HIGH(WINDOW_BAR(window))) << 32 |
		   ((uint32_t)ldl_le_p(entry + 4) & ~NTB_PAGE_MASK);
	to->size = MIN(to->size, span);
	return !(to->bus_addr % span) && span <= direct_size_max(ntb, window) &&
	       (entry[8] & 0x3f) == ntb->partitions[!side];
}

static bool commit(struct switchtec *ntb, enum side side)
{
	struct block *block = &ntb->blocks[side];
	struct ntb_translation direct[DIRECT_WINDOWS];
	uint8_t *regs = block->regs;

	regs[BLOCK_BAR_ERROR] = 0;
	for (unsigned int i = 0; i < DIRECT_WINDOWS; i++)
		if (!decode_direct(ntb, side, i, &direct[i]))
			regs[BLOCK_BAR_ERROR] |= BIT(WINDOW_BAR(i));
	if (regs[BLOCK_BAR_ERROR])
		return false;

	memcpy(block->windows, direct, sizeof(direct));
	for (unsigned int i = 0; i < ntb->slots; i++) {
		uint64_t slot = ldq_le_p(regs + BLOCK_SLOT(i));
		bool open = slot & ENABLED && regs[BLOCK_BAR(WINDOW_BAR(0))] & BAR_LOOK_UP;

		block->windows[DIRECT_WINDOWS + i] = (struct ntb_translation) {
			slot & ~(SLOT_SIZE - 1), open ? SLOT_SIZE : 0
		};
	}
	for (unsigned int i = 0; i < ntb->table_size; i++)
		block->table[i] = ldl_le_p(regs + BLOCK_TABLE(i));
	for (unsigned int i = 0; side == OTHER && i < NTB_WINDOWS; i++)
		ntb_link_set_inbound(&ntb->link, i, block->windows[i]);
	return true;
}

/* Whatever was written, these read as the chip was configured. */
static void fix_constants(struct switchtec *ntb, struct block *block)
{
	stl_le_p(block->regs + BLOCK_SLOTS, ntb->slots);
	stl_le_p(block->regs + BLOCK_TABLE_SIZE, ntb->table_size);
	for (unsigned int bar = 0; bar < PCI_ROM_SLOT; bar++) {
		block->regs[BLOCK_BAR(bar)] &= ~BAR_VALID;
		block->regs[BLOCK_BAR(bar)] |= bar == WINDOW_BAR(0) ||
					       (bar == WINDOW_BAR(1) && ntb->bar_size[1]);
	}
	for (unsigned int i = 0; i < ntb->table_size; i++)
		stw_le_p(block->regs + BLOCK_TABLE(i),
			 (FIRST_PROXY + i) << 1 | (block->regs[BLOCK_TABLE(i)] & ENABLED));
}

void switchtec_reset_block(struct switchtec *ntb, enum side side)
{
	memset(&ntb->blocks[side], 0, sizeof(ntb->blocks[side]));
	fix_constants(ntb, &ntb->blocks[side]);
	commit(ntb, side);
	ntb->ops->operated(ntb, side, OP_RESET);
}

static void block_operate(struct switchtec *ntb, enum side side, uint32_t op)
{
	struct block *block = &ntb->blocks[side];

	if (op == OP_RESET) {
		switchtec_reset_block(ntb, side);
		return;
	}
	if (op == OP_LOCK)
		block->locked = true;
	else if (op == OP_COMMIT && block->locked)
		block->locked = !commit(ntb, side);
	ntb->ops->operated(ntb, side, op);
}

static void block_write(struct switchtec *ntb, enum side side, hwaddr reg, uint64_t value,
			unsigned int size)
{
	struct block *block = &ntb->blocks[side];

	if (ntb->ops->will_write)
		ntb->ops->will_write(ntb);
	if (reg == BLOCK_OP) {
		block_operate(ntb, side, value);
	} else if (block->locked && reg >= BLOCK_BAR(0)) {
		stn_le_p(block->regs + reg, size, value);
		fix_constants(ntb, block);
	}
}

static uint64_t block_read(const struct block *block, hwaddr reg, unsigned int size)
{
	if (reg == BLOCK_STATUS)
		return block->locked ? STATUS_LOCKED : STATUS_NORMAL;
	return ldn_le_p(block->regs + reg, size);
}

int switchtec_proxy(struct switchtec *ntb, const uint32_t *table, uint16_t requester_id)
{
	for (unsigned int i = 0; i < PCI_DEVFN_MAX - FIRST_PROXY; i++)
		if (table[i] & ENABLED && table[i] >> 16 == requester_id)
			return FIRST_PROXY + i;
	ntb->dropped++;
	return NTB_PROXY_NONE;
}

static uint64_t inbound_bits(const struct switchtec *ntb)
{
	uint64_t bits = ldq_le_p(ntb->signals + IN_BITS);

	for (unsigned int i = 0; i < MESSAGES; i++)
		if (ntb->signals[MESSAGE_FULL(i)] & ntb->signals[MESSAGE_ENABLE(i)] & 1)
			bits |= BIT_ULL(FIRST_MESSAGE_BIT + i);
	return bits;
}

/* A bit latches while masked, and sends no second message until cleared. */
static void update_interrupts(struct switchtec *ntb)
{
	uint64_t active = inbound_bits(ntb) & ldq_le_p(ntb->signals + IN_MASK);
	uint64_t fresh = active & ~ntb->signalled;

	ntb->signalled = active;
	for (; fresh && msix_enabled(&ntb->pci); fresh &= fresh - 1)
		msix_notify(&ntb->pci, ntb->signals[IN_VECTORS + ctz64(fresh)] % VECTORS);
}

void switchtec_ring(struct ntb_link *link, uint64_t bits)
{
	struct switchtec *ntb = link_to_switchtec(link);

	stq_le_p(ntb->signals + IN_BITS, ldq_le_p(ntb->signals + IN_BITS) | bits);
	update_interrupts(ntb);
}

/* A message that finds its slot full is lost. */
void switchtec_put_message(struct switchtec *ntb, unsigned int slot, uint32_t value)
{
	if (ntb->signals[MESSAGE_FULL(slot)])
		return;
	stl_le_p(ntb->signals + MESSAGE_IN(slot), value);
	ntb->signals[MESSAGE_FULL(slot)] = 1;
	update_interrupts(ntb);
}

void switchtec_link_event(struct ntb_link *link)
{
	struct switchtec *ntb = link_to_switchtec(link);
	uint8_t count = (ntb->event >> EVENT_COUNT_SHIFT) + 1;

	ntb->event = deposit32(ntb->event, EVENT_COUNT_SHIFT, 8, count) | EVENT_OCCURRED;
	if (ntb->event & EVENT_INTERRUPTS && msix_enabled(&ntb->pci))
		msix_notify(&ntb->pci, EVENT_VECTOR);
}

static void signals_write(struct switchtec *ntb, hwaddr reg, uint64_t value, unsigned int size,
			  MemTxAttrs attrs)
{
	if (reg < OUT_MASK || range_covers_byte(MESSAGE_OUT(0), 8 * MESSAGES, reg)) {
		if (ntb->ops->send)
			ntb->ops->send(ntb, reg, value, attrs);
		return;
	}

	for (; size--; reg++, value >>= 8) {
		if (range_covers_byte(IN_BITS, 8, reg) || (reg >= MESSAGE_IN(0) && reg % 8 == 4))
			ntb->signals[reg] &= ~value;
		else if (reg < MESSAGE_IN(0) || reg % 8 == 5)
			ntb->signals[reg] = value;
	}
	update_interrupts(ntb);
}

/* Each partition has one port, with its number, and only the other's link can change. */
static uint32_t read_dword(struct switchtec *ntb, hwaddr reg)
{
	unsigned int own = ntb->partitions[OWN], other = ntb->partitions[OTHER];
	unsigned int count = MAX(own, other) + 1;

	for (unsigned int p = 0; p < count; p++) {
		if (reg == REG_PORT_IDS(p) || reg == REG_PORT_IDS(p) + 4)
			return p;
		if (reg == REG_PORT(p))
			return VENDOR_ID;
		if (reg == REG_PORT(p) + PORT_LINK)
			return PORT_LINK_GEN4_X16;
	}

	if (reg == REG_PARTITION)
		return own;
	if (reg == REG_NTB_INFO)
		return own << 8 | count;
	if (reg == REG_NTB_MAP)
		return BIT(own) | BIT(other);
	if (reg == REG_TARGETS(own) && count > SIDES)
		return BIT(other);
	if (reg == REG_CROSSLINK(other))
		return ntb->ops->is_crosslink;
	if (reg - REG_PORT(other) < PCI_CONFIG_HEADER_SIZE && ntb->ops->function_read)
		return ntb->ops->function_read(ntb, reg - REG_PORT(other));
	return reg == REG_PORT(other) + PORT_EVENT ? ntb->event : 0;
}

/* SIDES if it is in neither's control block. */
static enum side block_at(const struct switchtec *ntb, hwaddr reg)
{
	enum side side = OWN;

	while (side < SIDES && reg - REG_BLOCK(ntb->partitions[side]) >= CONTROL_SIZE)
		side++;
	return side;
}

static MemTxResult regs_read(void *opaque, hwaddr reg, uint64_t *value, unsigned int size,
			     MemTxAttrs attrs)
{
	struct switchtec *ntb = opaque;
	hwaddr in_signals = reg - REG_SIGNALS(ntb->partitions[OWN]);
	enum side side = block_at(ntb, reg);

	if (side < SIDES)
		*value = block_read(&ntb->blocks[side], reg % CONTROL_SIZE, size);
	else if (in_signals == IN_BITS)
		*value = inbound_bits(ntb);
	else if (in_signals < SIGNALS_SIZE)
		*value = ldn_le_p(ntb->signals + in_signals, size);
	else
		*value = (read_dword(ntb, reg & ~3) |
			  (uint64_t)read_dword(ntb, (reg & ~3) + 4) << 32) >> 8 * (reg & 3);
	*value &= MAKE_64BIT_MASK(0, 8 * size);
	return MEMTX_OK;
}

static MemTxResult regs_write(void *opaque, hwaddr reg, uint64_t value, unsigned int size,
			      MemTxAttrs attrs)
{
	struct switchtec *ntb = opaque;
	hwaddr in_signals = reg - REG_SIGNALS(ntb->partitions[OWN]);
	hwaddr in_port = reg - REG_PORT(ntb->partitions[OTHER]);
	enum side side = block_at(ntb, reg);

	if (side < SIDES)
		block_write(ntb, side, reg % CONTROL_SIZE, value, size);
	else if (in_signals < SIGNALS_SIZE)
		signals_write(ntb, in_signals, value, size, attrs);
	else if (in_port < PCI_CONFIG_HEADER_SIZE && ntb->ops->function_write)
		ntb->ops->function_write(ntb, in_port, value);
	else if (in_port == PORT_EVENT)
		ntb->event = (ntb->event & ~EVENT_INTERRUPTS & ~(value & EVENT_OCCURRED)) |
			     (value & EVENT_INTERRUPTS);
	return MEMTX_OK;
}

static const MemoryRegionOps regs_ops = {
	.read_with_attrs = regs_read,
	.write_with_attrs = regs_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static void switchtec_reset(Object *obj, ResetType type)
{
	struct switchtec *ntb = SWITCHTEC(obj);

	ntb->event = 0;
	ntb->ops->reset(ntb);
	memset(ntb->signals, 0, sizeof(ntb->signals));
	ntb->signalled = 0;
	ntb_link_enable(&ntb->link, true);
}

static void init_windows(struct switchtec *ntb)
{
	ntb_window_init(&ntb->look_up, &ntb->link, DIRECT_WINDOWS, ntb->slots, SLOT_SIZE);
	ntb_window_init(&ntb->direct[0], &ntb->link, 0, 1, direct_size_max(ntb, 0));
	memory_region_init(&ntb->bar2, OBJECT(ntb), "switchtec-bar2", ntb->bar_size[0]);
	memory_region_add_subregion(&ntb->bar2, 0, MEMORY_REGION(&ntb->look_up.bar));
	memory_region_add_subregion(&ntb->bar2, look_up_size(ntb),
				    MEMORY_REGION(&ntb->direct[0].bar));
	pci_register_bar(&ntb->pci, WINDOW_BAR(0), NTB_WINDOW_BAR_TYPE, &ntb->bar2);
	if (!ntb->bar_size[1])
		return;

	ntb_window_init(&ntb->direct[1], &ntb->link, 1, 1, direct_size_max(ntb, 1));
	pci_register_bar(&ntb->pci, WINDOW_BAR(1), NTB_WINDOW_BAR_TYPE,
			 MEMORY_REGION(&ntb->direct[1].bar));
}

static bool check_configuration(struct switchtec *ntb, Error **errp)
{
	ntb->bar_size[0] = MAX(ntb->bar_size[0], 2 * look_up_size(ntb));
	if (!is_power_of_2(ntb->slots) || ntb->slots > NTB_WINDOWS - DIRECT_WINDOWS)
		error_setg(errp, "slots must be a power of two up to 512");
	else if (ntb->table_size < 2 || ntb->table_size > PCI_DEVFN_MAX - FIRST_PROXY)
		error_setg(errp, "requester-ids must be from 2 to %d", PCI_DEVFN_MAX - FIRST_PROXY);
	else if (ntb->partitions[OWN] == ntb->partitions[OTHER] ||
		 MAX(ntb->partitions[OWN], ntb->partitions[OTHER]) >= PARTITIONS_MAX)
		error_setg(errp, "the partitions must differ, and be below %d", PARTITIONS_MAX);
	else
		return ntb_link_check_size(ntb->bar_size[0], errp) &&
		       (!ntb->bar_size[1] || ntb_link_check_size(ntb->bar_size[1], errp));
	return false;
}

static void switchtec_realize(PCIDevice *pci, Error **errp)
{
	struct switchtec *ntb = SWITCHTEC(pci);

	if (!ntb->ops->is_crosslink) {
		ntb->partitions[OWN] = !ntb->link.cable.listens;
		ntb->partitions[OTHER] = ntb->link.cable.listens;
	}
	if (!check_configuration(ntb, errp) ||
	    !ntb_link_realize(&ntb->link, pci, &ntb->ops->chip, errp))
		return;

	memory_region_init_io(&ntb->bar0, OBJECT(ntb), &regs_ops, ntb, "switchtec", REGS_SIZE);
	/* The peer is served while a doorbell waits for room in the ring. */
	ntb->bar0.disable_reentrancy_guard = true;
	pci_register_bar(pci, 0, PCI_BASE_ADDRESS_MEM_TYPE_64, &ntb->bar0);

	if (msix_init(pci, VECTORS, &ntb->bar0, 0, REG_MSIX_TABLE(ntb->partitions[OWN]), &ntb->bar0,
		      0, REG_MSIX_PENDING(ntb->partitions[OWN]), 0, errp))
		return;
	for (unsigned int i = 0; i < VECTORS; i++)
		msix_vector_use(pci, i);

	init_windows(ntb);
	switchtec_reset_block(ntb, OTHER);
	for (unsigned int i = 0; i < ntb->table_size; i++)
		ntb_link_add_proxy(&ntb->link, FIRST_PROXY + i);
	object_property_add_uint64_ptr(OBJECT(pci), "dropped", &ntb->dropped, OBJ_PROP_FLAG_READ);
}

static const Property switchtec_properties[] = {
	DEFINE_PROP_SIZE("first-bar", struct switchtec, bar_size[0], 0),
	DEFINE_PROP_SIZE("window", struct switchtec, bar_size[1], 16 * GiB),
	DEFINE_PROP_UINT16("slots", struct switchtec, slots, 32),
	DEFINE_PROP_UINT16("requester-ids", struct switchtec, table_size, 16),
};

static void switchtec_class_init(ObjectClass *class, void *data)
{
	PCIDeviceClass *pci = PCI_DEVICE_CLASS(class);
	DeviceClass *device = DEVICE_CLASS(class);

	pci->realize = switchtec_realize;
	pci->vendor_id = VENDOR_ID;
	pci->device_id = DEVICE_ID;
	device_class_set_props(device, switchtec_properties);
	RESETTABLE_CLASS(class)->phases.hold = switchtec_reset;
}

static const TypeInfo switchtec_types[] = {
	{
		.name = TYPE_SWITCHTEC_FUNCTION,
		.parent = TYPE_NTB_DEVICE,
		.instance_size = sizeof(struct switchtec),
		.class_init = switchtec_class_init,
		.abstract = true,
	},
};

DEFINE_TYPES(switchtec_types)
