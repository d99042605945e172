// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A TCG plugin that counts the instructions of a guest's kernel, by the address
 * of their translation block. The counters lie in the file that "counts=" names,
 * where they can be read while the guest runs. Slot 0 holds the number in use.
 */
#include <fcntl.h>
#include <qemu-plugin.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLOTS		(1 << 20)
#define LENGTH_BITS	16

struct slot {
	uint64_t address;
	uint64_t runs;
	uint64_t instructions;
};

/* A block is counted whole when it begins. One that touches a device is left there, and begun anew. */
struct progress {
	struct slot *slot;
	uint64_t left;		/* of its instructions */
};

QEMU_PLUGIN_EXPORT int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static struct slot *slots;
static GHashTable *indexes;	/* by address */
static struct qemu_plugin_scoreboard *progresses;	/* one for each CPU */
static GMutex lock;		/* for adding a slot */

/* Blocks of several lengths may begin at one address, so @data has the length too. */
static void executed(unsigned int cpu, void *data)
{
	struct slot *slot = &slots[GPOINTER_TO_SIZE(data) >> LENGTH_BITS];
	struct progress *progress = qemu_plugin_scoreboard_find(progresses, cpu);

	if (progress->left)
		__atomic_sub_fetch(&progress->slot->instructions, progress->left, __ATOMIC_RELAXED);
	*progress = (struct progress) { .slot = slot };
	__atomic_add_fetch(&slot->runs, 1, __ATOMIC_RELAXED);
	__atomic_add_fetch(&slot->instructions, GPOINTER_TO_SIZE(data) % (1 << LENGTH_BITS),
			   __ATOMIC_RELAXED);
}

static size_t index_of(uint64_t address)
{
	size_t index;

	g_mutex_lock(&lock);
	index = GPOINTER_TO_SIZE(g_hash_table_lookup(indexes, &address));
	if (!index) {
		index = ++slots[0].address;
		g_assert(index < SLOTS);
		slots[index].address = address;
		g_hash_table_insert(indexes, &slots[index].address, GSIZE_TO_POINTER(index));
	}
	g_mutex_unlock(&lock);
	return index;
}

static void translated(qemu_plugin_id_t id, struct qemu_plugin_tb *block)
{
	uint64_t address = qemu_plugin_tb_vaddr(block);
	qemu_plugin_u64 left = qemu_plugin_scoreboard_u64_in_struct(progresses, struct progress, left);
	size_t data, length = qemu_plugin_tb_n_insns(block);

	(void)id;
	/* The kernel has the upper half. */
	if ((int64_t)address >= 0)
		return;
	data = index_of(address) << LENGTH_BITS | length;
	qemu_plugin_register_vcpu_tb_exec_cb(block, executed, QEMU_PLUGIN_CB_NO_REGS,
					     GSIZE_TO_POINTER(data));
	for (size_t i = 0; i < length; i++)
		qemu_plugin_register_vcpu_insn_exec_inline_per_vcpu(qemu_plugin_tb_get_insn(block, i),
								    QEMU_PLUGIN_INLINE_STORE_U64,
								    left, length - 1 - i);
}

QEMU_PLUGIN_EXPORT int qemu_plugin_install(qemu_plugin_id_t id, const qemu_info_t *info, int argc,
					   char **argv)
{
	size_t size = SLOTS * sizeof(*slots);
	const char *path;
	int fd;

	(void)info;
	if (argc != 1 || !g_str_has_prefix(argv[0], "counts=")) {
		fputs("the plugin takes one argument, counts=PATH\n", stderr);
		return -1;
	}

	path = argv[0] + strlen("counts=");
	fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
	slots = fd < 0 || ftruncate(fd, (off_t)size) ? MAP_FAILED :
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (slots == MAP_FAILED) {
		perror(path);
		return -1;
	}
	close(fd);

	progresses = qemu_plugin_scoreboard_new(sizeof(struct progress));
	indexes = g_hash_table_new(g_int64_hash, g_int64_equal);
	qemu_plugin_register_vcpu_tb_trans_cb(id, translated);
	return 0;
}
