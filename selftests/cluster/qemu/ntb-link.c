// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The state of a link.  An end is ready when it has a peer, its cable is whole
 * and its chip has enabled the link; with both ends ready the link trains and
 * comes up.  Changes travel in the ring, so that the peer sees each of them,
 * in order with the traffic.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/main-loop.h"
#include "hw/pci/pcie.h"
#include "hw/qdev-properties.h"
#include "ntb-shared.h"

/* Long enough for a driver to see the link down between two ups. */
#define TRAINING_MS	100
#define CONFIG_EXPRESS	0x40

static struct ntb_link *cable_to_link(struct ntb_cable *cable)
{
	return container_of(cable, struct ntb_link, cable);
}

static void announce(struct ntb_link *link, enum ntb_packet_type type,
		     bool value)
{
	struct ntb_packet packet = { .type = type, .value = value };

	ntb_send(link, packet, false);
}

/* The first end to finish takes the other along, ahead of any traffic. */
static void finish_training(void *opaque)
{
	struct ntb_link *link = opaque;

	if (link->up || !link->near_ready || !link->far_ready)
		return;
	timer_del(link->training);
	link->up = true;
	announce(link, NTB_PACKET_TRAINED, true);
	link->chip->link_changed(link);
}

static void update(struct ntb_link *link)
{
	bool ready = link->cable.attached && link->enabled && !link->cut;

	if (!ready || !link->far_ready)
		ntb_posted_lose(link);
	if (ready != link->near_ready) {
		link->near_ready = ready;
		qatomic_set(&ntb_near(link)->ready, ready);
		announce(link, NTB_PACKET_READY, ready);
	}

	if (!link->near_ready || !link->far_ready) {
		timer_del(link->training);
		if (link->up) {
			link->up = false;
			link->chip->link_changed(link);
		}
	} else if (!link->up && !timer_pending(link->training)) {
		timer_mod(link->training,
			  qemu_clock_get_ms(QEMU_CLOCK_REALTIME) + TRAINING_MS);
	}
}

void ntb_link_train(struct ntb_link *link, const struct ntb_packet *packet)
{
	if (packet->type == NTB_PACKET_TRAINED) {
		finish_training(link);
	} else {
		link->far_ready = packet->value;
		update(link);
	}
}

void ntb_link_cut(struct ntb_link *link)
{
	link->cut = true;
	update(link);
}

void ntb_link_enable(struct ntb_link *link, bool enable)
{
	link->enabled = enable;
	update(link);
}

/* Say where the peer's accesses through @window come out on this host. */
void ntb_link_set_inbound(struct ntb_link *link, unsigned int window,
			  struct ntb_translation translation)
{
	struct ntb_translation *shared = &ntb_near(link)->inbound[window];

	link->inbound[window] = translation;
	qatomic_set(&shared->bus_addr, translation.bus_addr);
	qatomic_set(&shared->cut_bits, translation.cut_bits);
	qatomic_set(&shared->size, translation.size);
}

/* The peer's accesses may come out under this devfn of the NTB's bus. */
void ntb_link_add_proxy(struct ntb_link *link, uint8_t devfn)
{
	PCIBus *bus = pci_get_bus(link->pci);

	link->proxies[devfn] = ntb_host_dma_space(bus, bus, devfn);
}

/* State of a chip that both ends are part of, and that no cut cable hides. */
void ntb_link_publish(struct ntb_link *link, const void *state, size_t size)
{
	assert(size <= NTB_CHIP_STATE_SIZE);
	memmove(link->chip_state, state, size);
	memcpy(ntb_near(link)->chip_state, state, size);
	smp_mb(); /* ahead of a look at what the other end has published */
}

/* What the other end has published; zeros without one. */
const void *ntb_link_published(struct ntb_link *link)
{
	static const uint64_t nothing[NTB_CHIP_STATE_SIZE / sizeof(uint64_t)];

	return link->cable.attached ? (void *)ntb_far(link)->chip_state : nothing;
}

void ntb_link_write_config(PCIDevice *pci, uint32_t where, uint32_t value, int size)
{
	pci_default_write_config(pci, where, value, size);
	pcie_aer_write_config(pci, where, value, size);
}

/* Switching the IOMMU or bus mastering on or off changes the memory map. */
static void on_memory_map(MemoryListener *listener)
{
	struct ntb_link *link = container_of(listener, struct ntb_link,
					     listener);

	ntb_host_describe(&ntb_near(link)->host, link->pci);
}

static void on_attached(struct ntb_cable *cable)
{
	struct ntb_link *link = cable_to_link(cable);

	link->after_write = 0;
	link->after_device_write = 0;
	memcpy(ntb_near(link)->inbound, link->inbound, sizeof(link->inbound));
	ntb_host_describe(&ntb_near(link)->host, link->pci);
	ntb_near(link)->leg = ntb_leg_of(link->pci, true);
	ntb_link_publish(link, link->chip_state, sizeof(link->chip_state));
	update(link);
}

static void on_detached(struct ntb_cable *cable)
{
	struct ntb_link *link = cable_to_link(cable);

	link->far_ready = false;
	update(link);
}

static void serve_all(void *opaque)
{
	ntb_serve(opaque, true);
}

static void on_kicked(struct ntb_cable *cable)
{
	serve_all(cable_to_link(cable));
}

static const struct ntb_cable_ops cable_ops = {
	.attached = on_attached,
	.detached = on_detached,
	.kicked = on_kicked,
};

static void set_cut(Object *obj, Visitor *visitor, const char *name,
		    void *opaque, Error **errp)
{
	struct ntb_link *link = opaque;

	if (visit_type_bool(visitor, name, &link->cut, errp))
		update(link);
}

static bool map_stats(struct ntb_link *link, Error **errp)
{
	size_t size = sizeof(*link->stats);
	int fd;

	if (!link->stats_path) {
		link->stats = g_new0(struct ntb_stats, 1);
		return true;
	}

	fd = qemu_create(link->stats_path, O_RDWR, 0600, errp);
	if (fd < 0)
		return false;
	link->stats = ftruncate(fd, size) ? MAP_FAILED :
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (link->stats == MAP_FAILED)
		error_setg_errno(errp, errno, "cannot map %s", link->stats_path);
	close(fd);
	return link->stats != MAP_FAILED;
}

static void set_flaw(Object *obj, Visitor *visitor, const char *name,
		     void *opaque, Error **errp)
{
	visit_type_bool(visitor, name, opaque, errp);
}

static void add_flaws(Object *obj, struct ntb_flaws *flaws)
{
	const struct {
		const char *name;
		bool *flag;
	} all[] = {
		{ "drop-reads", &flaws->drop_reads },
		{ "drop-peer-reads", &flaws->drop_peer_reads },
		{ "drop-dma", &flaws->drop_dma },
		{ "drop-doorbells", &flaws->drop_doorbells },
		{ "drop-interrupts", &flaws->drop_interrupts },
		{ "drop-device-interrupts", &flaws->drop_device_interrupts },
		{ "drop-high-reads", &flaws->drop_high_reads },
		{ "drop-high-writes", &flaws->drop_high_writes },
		{ "delay-high-writes", &flaws->delay_high_writes },
		{ "wrap-window", &flaws->wrap_window },
		{ "cut-on-read", &flaws->cut_on_read },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(all); i++)
		object_property_add(obj, all[i].name, "bool", NULL, set_flaw, NULL, all[i].flag);
	object_property_add_uint64_ptr(obj, "lose-writes", &flaws->lose_writes,
				       OBJ_PROP_FLAG_READWRITE);
}

static bool add_express(PCIDevice *pci, Error **errp)
{
	uint8_t *express = pci->config + CONFIG_EXPRESS;

	pcie_endpoint_cap_init(pci, CONFIG_EXPRESS);
	pcie_cap_deverr_init(pci);
	/* What a chip carries is not published, so a test sets that. */
	object_property_add_uint16_ptr(OBJECT(pci), "devctl", (void *)express + PCI_EXP_DEVCTL,
				       OBJ_PROP_FLAG_READWRITE);
	object_property_add_uint32_ptr(OBJECT(pci), "devcap2", (void *)express + PCI_EXP_DEVCAP2,
				       OBJ_PROP_FLAG_READWRITE);
	return !pcie_aer_init(pci, PCI_ERR_VER, PCI_CONFIG_SPACE_SIZE, PCI_ERR_SIZEOF, errp);
}

bool ntb_link_check_size(uint64_t size, Error **errp)
{
	if (is_power_of_2(size) && size >= NTB_PAGE_SIZE && size <= NTB_WINDOW_MAX_SIZE)
		return true;
	error_setg(errp, "a window must be a power of two from 4K to 1T");
	return false;
}

/* The function gets its PCI Express capability here, so this comes before any other. */
bool ntb_link_realize(struct ntb_link *link, PCIDevice *pci,
		      const struct ntb_chip_ops *chip, Error **errp)
{
	MemoryRegion *ram = ntb_host_ram();

	if (!add_express(pci, errp) || !map_stats(link, errp) ||
	    !ntb_cable_init(&link->cable, &cable_ops, sizeof(struct ntb_shared),
			    ram, errp))
		return false;

	link->pci = pci;
	link->chip = chip;
	link->training = timer_new_ms(QEMU_CLOCK_REALTIME, finish_training,
				      link);
	/* Unlike the main context, this one never runs inside a device. */
	link->serve_later = aio_bh_new(iohandler_get_aio_context(), serve_all,
				       link);
	memory_region_init_ram_ptr(&link->far_ram, OBJECT(pci), "ntb-far-ram",
				   memory_region_size(ram), link->cable.far_ram);
	address_space_init(&link->far_ram_as, &link->far_ram, "ntb-far-ram");
	link->listener = (MemoryListener) {
		.name = "ntb",
		.commit = on_memory_map,
	};
	memory_listener_register(&link->listener, pci_get_address_space(pci));
	object_property_add(OBJECT(pci), "cut", "bool", NULL, set_cut, NULL,
			    link);
	add_flaws(OBJECT(pci), &link->flaws);
	ntb_posted_init(link);
	ntb_latency_init(link);
	ntb_outbound_add(link);
	return true;
}

static const Property ntb_properties[] = {
	DEFINE_PROP_STRING("socket", struct ntb_device, link.cable.path),
	DEFINE_PROP_BOOL("listen", struct ntb_device, link.cable.listens, false),
	DEFINE_PROP_STRING("stats", struct ntb_device, link.stats_path),
	DEFINE_PROP_BOOL("exact", struct ntb_device, link.exact, false),
	DEFINE_PROP_BOOL("start-cut", struct ntb_device, link.cut, false),
	DEFINE_PROP_UINT32("seed", struct ntb_device, link.posted.seed, 0),
};

static void ntb_class_init(ObjectClass *class, void *data)
{
	DeviceClass *device = DEVICE_CLASS(class);

	PCI_DEVICE_CLASS(class)->class_id = PCI_CLASS_BRIDGE_OTHER;
	PCI_DEVICE_CLASS(class)->config_write = ntb_link_write_config;
	/* A link lasts as long as the process. */
	device->hotpluggable = false;
	device_class_set_props(device, ntb_properties);
	set_bit(DEVICE_CATEGORY_BRIDGE, device->categories);
}

static const TypeInfo ntb_types[] = {
	{
		.name = TYPE_NTB_DEVICE,
		.parent = TYPE_PCI_DEVICE,
		.instance_size = sizeof(struct ntb_device),
		.class_init = ntb_class_init,
		.abstract = true,
		.interfaces = (InterfaceInfo[]) {
			{ INTERFACE_PCIE_DEVICE },
			{ }
		},
	},
};

DEFINE_TYPES(ntb_types)
