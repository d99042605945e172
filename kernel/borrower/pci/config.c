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
	struct shadow_bus *shadow = container_of(bus->sysdata, struct shadow_bus, sysdata);

	return rcu_dereference_raw(shadow->loan);
}

static u64 access_of(struct shadow_function *function, int offset, int size, const u32 *written)
{
	return FIELD_PREP(WIRE_ACCESS_DEVFN, function->described->devfn) |
	       FIELD_PREP(WIRE_ACCESS_OFFSET, offset) | FIELD_PREP(WIRE_ACCESS_SIZE, size) |
	       (written ? WIRE_ACCESS_WRITE | FIELD_PREP(WIRE_ACCESS_VALUE, *written) : 0);
}

/* Take bus mastering from the device. A lender that refuses the access has done so already. */
int shadow_config_stop(struct borrower_loan *loan)
{
	const u32 command = PCI_COMMAND_MEMORY | PCI_COMMAND_INTX_DISABLE;
	struct shadow_function *function;
	int err = 0;
	u64 answer;

	/* For an access of the driver's, which could give it back. */
	WRITE_ONCE(loan->dead, true);
	synchronize_rcu_expedited();

	guard(rcu)();
	for_each_shadow(function, loan)
		err = err ?: ntb_map_ask(loan->core.peer, WIRE_SERVICE_LENDER, loan->core.id,
					 access_of(function, PCI_COMMAND, 2, &command),
					 READ_ONCE(config_timeout_ms), &answer);
	return err;
}

/* Return -EAGAIN to have a caller that @may_sleep try again. */
static int forward(struct shadow_function *function, int offset, int size, bool write, u32 *value,
		   bool may_sleep)
{
	u64 access = access_of(function, offset, size, write ? value : NULL);
	struct borrower_loan *loan = function->loan;
	u64 answer;
	int err;

	/* A driver that is starting its device cannot be suspended, so it sits out a stall. */
	bool patient = may_sleep && (READ_ONCE(loan->reviving) || READ_ONCE(function->probing));

	err = ntb_map_ask(loan->core.peer, WIRE_SERVICE_LENDER, loan->core.id, access,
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

static int try_access(struct pci_bus *bus, u8 devfn, int offset, int size, bool write, u32 *value,
		      bool may_sleep)
{
	unsigned int index = offset / 4, shift = offset % 4 * 8;
	u32 lanes = GENMASK(size * 8 - 1, 0) << shift, changed;
	struct described_function *described;
	struct shadow_function *function;
	struct borrower_loan *loan;

	if (index >= WIRE_CONFIG_DWORDS)
		return PCIBIOS_BAD_REGISTER_NUMBER;

	guard(rcu)();
	loan = shadow_bus_loan(bus);
	function = loan ? loan_function(loan, devfn) : NULL;
	if (!function || READ_ONCE(loan->dead) || !ntb_map_peer_is_up(loan->core.peer))
		return PCIBIOS_DEVICE_NOT_FOUND;

	described = function->described;
	if (must_cross(described, index, lanes, write)) {
		atomic_long_inc(write ? &function->config_writes : &function->config_reads);
		return forward(function, offset, size, write, value, may_sleep);
	}

	guard(raw_spinlock_irqsave)(&loan->lock);
	if (write) {
		changed = lanes & described->writable[index];
		described->image[index] &= ~changed;
		described->image[index] |= *value << shift & changed;
	} else {
		*value = (described->image[index] & lanes) >> shift;
	}
	return PCIBIOS_SUCCESSFUL;
}

static int access_config(struct pci_bus *bus, u8 devfn, int offset, int size, bool write,
			 u32 *value)
{
	/* Never, on a kernel that does not count preemption. */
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

struct pci_ops shadow_config_ops = {
	.read = shadow_read,
	.write = shadow_write,
};

/* NULL unless @dev is a shadow device. */
struct shadow_function *shadow_function_of(struct device *dev)
{
	struct pci_dev *pdev = to_pci_dev(dev);

	if (!dev_is_pci(dev) || pdev->bus->ops != &shadow_config_ops)
		return NULL;
	return loan_function(shadow_bus_loan(pdev->bus), pdev->devfn);
}
