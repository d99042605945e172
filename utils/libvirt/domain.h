/* SPDX-License-Identifier: GPL-2.0 */
/* What a libvirt domain's XML says about borrowed devices. */
#ifndef LIBVIRT_DOMAIN_H
#define LIBVIRT_DOMAIN_H

#include <libxml/xpath.h>
#include <stdbool.h>

struct domain {
	xmlDoc *document;
	xmlXPathContext *xpath;
	xmlXPathObject *devices;
	char *uuid;
};

/* From standard input. Returns an exit status. domain_clear() follows either way. */
int domain_read(struct domain *domain);
void domain_clear(struct domain *domain);

int domain_check_spelling(const struct domain *domain);
int domain_count_devices(const struct domain *domain);
/* A device's name, or one of its attributes; empty if absent. The caller frees it with xmlFree(). */
char *domain_device_text(const struct domain *domain, int index, const char *attribute);

/* Returns an exit status: failure, with the element to add, unless a hostdev has that function. */
int domain_check_hostdev(const struct domain *domain, const char *device, const char *local);

#endif /* LIBVIRT_DOMAIN_H */
