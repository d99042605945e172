// SPDX-License-Identifier: GPL-2.0
/*
 * A shadow's config space. The lender has marked the dwords that depend on the
 * device; the rest are answered from a local image. Callers may hold raw locks,
 * and follow a write with MMIO, so forwarding spins and writes are not posted.
 */
#include <linux/bitfield.h>
#include <linux/delay.h>
#include <smartio/timeout.h>

#include "pci/pci.h"

SMARTIO_TIMEOUT_PARAM(config_timeout_ms, 1000, 10, 10000,
		      "Time after which an unanswered config access suspends its loan");

#define PATIENT_MS	100

/* For callers under RCU, and for those whose device is still on the bus. */
static struct borrower_loan *shadow_bus_loan(struct pci_bus *bus)
{
	return rcu_dereference_raw(shadow_bus_of(bus)->loan);
}

static struct shadow_function *function_at(struct pci_bus *bus, u8 devfn)
{
	struct borrower_loan *loan = shadow_bus_loan(bus);

	if (!loan || bus->number != shadow_bus_of(bus)->bus_number)
		return NULL;
	return loan_function(loan, devfn);
}

static u64 access_of(struct shadow_function *function, int offset, int size, const u32 *written)
{
	return FIELD_PREP(WIRE_ACCESS_DEVFN, function->described->devfn) |
	       FIELD_PREP(WIRE_ACCESS_OFFSET, offset) | FIELD_PREP(WIRE_ACCESS_SIZE, size) |
	       (written ? WIRE_ACCESS_WRITE | FIELD_PREP(WIRE_ACCESS_VALUE, *written) : 0);
}

int shadow_config_stop(struct borrower_loan *loan)
{
	WRITE_ONCE(loan->dead, true);
	return loan_stop_device(loan, READ_ONCE(config_timeout_ms));
}

/* Return -EAGAIN to have a caller that @may_sleep try again. */
static int forward(struct shadow_function *function, u64 access, int size, u32 *value,
		   bool may_sleep)
{
	struct borrower_loan *loan = function->loan;
	u64 answer;
	int err;

	/* A driver that is starting its device cannot be suspended, so it sits out a stall. */
	bool patient = may_sleep && (READ_ONCE(loan->reviving) || READ_ONCE(function->probing));

	err = ntb_map_ask_for_config(loan->core.peer, WIRE_SERVICE_LENDER, loan->core.id, access,
				     patient ? PATIENT_MS : READ_ONCE(config_timeout_ms), &answer);
	if (err == -ETIMEDOUT && patient)
		return -EAGAIN;

	/* The driver's idea of the device may now be wrong, so only a reset lets it go on. */
	if (err || answer > U32_MAX) {
		loan_fail(loan);
		return PCIBIOS_DEVICE_NOT_FOUND;
	}
	*value = answer & GENMASK(size * 8 - 1, 0);
	return PCIBIOS_SUCCESSFUL;
}

/* Each search for a capability reads the IDs of those before it, so those stay here. */
static bool must_cross(const struct described_function *described, unsigned int index, u32 lanes,
		       bool write)
{
	return test_bit(index, described->live) &&
	       (write || lanes > U16_MAX || !test_bit(index, described->low_constant));
}

static bool is_reachable(struct borrower_loan *loan)
{
	return !READ_ONCE(loan->dead) && ntb_map_peer_is_up(loan->core.peer);
}

/* The functions read as all-ones from now until they are back, which the PCI core waits for. */
static void reset_bus(struct borrower_loan *loan)
{
	u32 unused;

	if (loan && is_reachable(loan))
		forward(loan->functions, WIRE_ACCESS_RESET_BUS, 4, &unused, false);
}

static int try_access(struct pci_bus *bus, u8 devfn, int offset, int size, bool write, u32 *value,
		      bool may_sleep)
{
	unsigned int index = offset / 4, shift = offset % 4 * 8;
	u32 lanes = GENMASK(size * 8 - 1, 0) << shift, bits = *value << shift, changed;
	struct shadow_chip *chip = shadow_chip_at(bus, devfn);
	struct described_function *described;
	struct shadow_function *function;
	struct borrower_loan *loan;

	if (index >= WIRE_CONFIG_DWORDS)
		return PCIBIOS_BAD_REGISTER_NUMBER;

	guard(rcu)();
	if (chip) {
		if (shadow_chip_access(bus, chip, index, lanes, write, &bits))
			reset_bus(shadow_bus_loan(bus));
		*value = bits >> shift;
		return PCIBIOS_SUCCESSFUL;
	}

	function = function_at(bus, devfn);
	if (!function || !is_reachable(function->loan))
		return PCIBIOS_DEVICE_NOT_FOUND;

	loan = function->loan;
	described = function->described;
	if (must_cross(described, index, lanes, write)) {
		atomic_long_inc(write ? &function->config_writes : &function->config_reads);
		return forward(function, access_of(function, offset, size, write ? value : NULL),
			       size, value, may_sleep);
	}

	if (write)
		bits = shadow_bar_write(function, index, bits);
	guard(raw_spinlock_irqsave)(&loan->lock);
	if (write) {
		changed = lanes & described->writable[index];
		described->image[index] &= ~changed;
		described->image[index] |= bits & changed;
	} else {
		*value = (described->image[index] & lanes) >> shift;
	}
	return PCIBIOS_SUCCESSFUL;
}

static int access_config(struct pci_bus *bus, u8 devfn, int offset, int size, bool write,
			 u32 *value)
{
	/* Never under pci_lock, nor on a kernel that does not count preemption. */
	bool may_sleep = preemptible() && !rcu_preempt_depth() && task_is_running(current);
	int ret;

	while ((ret = try_access(bus, devfn, offset, size, write, value, may_sleep)) == -EAGAIN)
		msleep(PATIENT_MS);
	return ret;
}

static int shadow_read(struct pci_bus *bus, unsigned int devfn, int offset, int size, u32 *value)
{
	PCI_SET_ERROR_RESPONSE(value);
	return access_config(bus, devfn, offset, size, false, value);
}

static int shadow_write(struct pci_bus *bus, unsigned int devfn, int offset, int size, u32 value)
{
	return access_config(bus, devfn, offset, size, true, &value);
}

/* The bus below the port gets the windows now, or its devices could not claim their BARs. */
static int shadow_add_bus(struct pci_bus *bus)
{
	if (!bus->self) {
		smartio_root_bus_added(bus);
		return 0;
	}
	bus->busn_res.flags = IORESOURCE_BUS;	/* or the log has no name for it yet */
	pci_bus_claim_resources(bus);
	return 0;
}

struct pci_ops shadow_config_ops = {
	.add_bus = shadow_add_bus,
	.read = shadow_read,
	.write = shadow_write,
};

/* NULL unless @dev is a shadow device, or one of the two above those. */
struct borrower_loan *shadow_loan_of(struct device *dev)
{
	if (!dev_is_pci(dev) || to_pci_dev(dev)->bus->ops != &shadow_config_ops)
		return NULL;
	return shadow_bus_loan(to_pci_dev(dev)->bus);
}

/* NULL unless @dev is a shadow device. */
struct shadow_function *shadow_function_of(struct device *dev)
{
	struct pci_dev *pdev = to_pci_dev(dev);

	return shadow_loan_of(dev) ? function_at(pdev->bus, pdev->devfn) : NULL;
}
