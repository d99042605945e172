// SPDX-License-Identifier: GPL-2.0-or-later
/* Reading the output of lspci -vvxxxx. Rows that are left out hold zeros. */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/datadir.h"
#include "described-dump.h"

static GStrv match(const char *pattern, const char *line)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
	g_autoptr(GMatchInfo) found = NULL;

	return g_regex_match(regex, line, 0, &found) ? g_match_info_fetch_all(found) : NULL;
}

static bool read_line(struct dump *dump, const char *line)
{
	g_auto(GStrv) row = match("^([[:xdigit:]]{1,2}0):((?: [[:xdigit:]]{2}){16})\\s*$", line);
	g_auto(GStrv) region = match("^\\t(?:Region ([0-5]):|Expansion ROM).*\\[size=(\\w+)\\]", line);
	g_auto(GStrv) product = match("^\\s+Product Name: (.*\\S)", line);
	uint64_t *size;

	for (int i = 0; row && i < 16; i++)
		dump->config[g_ascii_strtoull(row[1], NULL, 16) + i] =
			g_ascii_strtoull(row[2] + 3 * i, NULL, 16);
	if (product)
		g_strlcpy(dump->product, product[1], sizeof(dump->product));
	if (!region)
		return row || !g_regex_match_simple("^[[:xdigit:]]{2,3}: ", line, 0, 0);
	size = &dump->sizes[*region[1] ? *region[1] - '0' : PCI_ROM_SLOT];
	return !qemu_strtosz(region[2], NULL, size) && is_power_of_2(*size);
}

/* @name is a path, or a file in a folder of -L. @function counts the dump's functions from 0. */
bool dump_read(struct dump *dump, const char *name, unsigned int function, Error **errp)
{
	g_auto(GStrv) lines = NULL;
	g_autofree char *path = name ? qemu_find_file(QEMU_FILE_TYPE_BIOS, name) : NULL;
	g_autofree char *text = NULL;
	unsigned int headings = 0;

	if (!path || !g_file_get_contents(path, &text, NULL, NULL)) {
		error_setg(errp, "cannot read the dump '%s'", name ?: "");
		return false;
	}

	lines = g_strsplit(text, "\n", 0);
	for (int i = 0; lines[i]; i++) {
		headings += g_regex_match_simple("^[[:xdigit:]:]+\\.[0-7] ", lines[i], 0, 0);
		if (headings == function + 1 && !read_line(dump, lines[i])) {
			error_setg(errp, "%s:%d: not a row of 16 bytes, or not a BAR's size", path,
				   i + 1);
			return false;
		}
	}
	if (!pci_get_word(dump->config + PCI_VENDOR_ID)) {
		error_setg(errp, "%s has no config space for function %u; use lspci -vvxxxx as root",
			   path, function);
		return false;
	}
	return true;
}

/* These two return an offset, or zero. A broken chain may be a loop. */
unsigned int dump_find_cap(const struct dump *dump, uint8_t id)
{
	unsigned int cap = dump->config[PCI_CAPABILITY_LIST] & ~3;

	for (int left = 48; left && cap; left--, cap = dump->config[cap + 1] & ~3)
		if (dump->config[cap] == id)
			return cap;
	return 0;
}

unsigned int dump_find_ext_cap(const struct dump *dump, uint16_t id)
{
	unsigned int cap = PCI_CONFIG_SPACE_SIZE;

	for (int left = 480; left && cap; left--) {
		if (pci_get_word(dump->config + cap) == id)
			return cap;
		cap = PCI_EXT_CAP_NEXT(pci_get_long(dump->config + cap));
	}
	return 0;
}
