// SPDX-License-Identifier: GPL-2.0
#include <libxml/parser.h>
#include <libxml/xpathInternals.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/cli.h"
#include "common/output.h"
#include "libvirt/domain.h"

#define NAMESPACE	"urn:smartio:libvirt:1"
#define OURS		"/domain/metadata/smartio:devices"

static char *text_at(const struct domain *domain, xmlNode *node, const char *path)
{
	xmlXPathObject *found;
	char expression[128], *text;

	snprintf(expression, sizeof(expression), "normalize-space(%s)", path);
	found = need(xmlXPathNodeEval(node, BAD_CAST expression, domain->xpath));
	text = need(xmlXPathCastToString(found));
	xmlXPathFreeObject(found);
	return text;
}

static xmlXPathObject *find_all(const struct domain *domain, const char *path)
{
	return need(xmlXPathNodeEval((xmlNode *)domain->document, BAD_CAST path, domain->xpath));
}

/* A misspelt element or option would otherwise be passed over without a word. */
int domain_check_spelling(const struct domain *domain)
{
	xmlXPathObject *wrong = find_all(domain,
		OURS "/*[not(self::smartio:device)] | " OURS "/*/@*[name() != 'reconnect-timeout']");
	int status = EXIT_SUCCESS;

	if (xmlXPathNodeSetGetLength(wrong->nodesetval))
		status = cli_error(EXIT_FAILURE,
				   "'%s' is unknown in the domain's metadata; write <smartio:device reconnect-timeout='SECONDS'>NODE/ADDRESS</smartio:device>",
				   wrong->nodesetval->nodeTab[0]->name);
	xmlXPathFreeObject(wrong);
	return status;
}

int domain_read(struct domain *domain)
{
	*domain = (struct domain){
		.document = xmlReadFd(STDIN_FILENO, NULL, NULL,
				      XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING),
	};
	if (domain->document) {
		domain->xpath = need(xmlXPathNewContext(domain->document));
		if (xmlXPathRegisterNs(domain->xpath, BAD_CAST "smartio", BAD_CAST NAMESPACE))
			need(NULL);
		domain->uuid = text_at(domain, (xmlNode *)domain->document, "/domain/uuid");
		domain->devices = find_all(domain, OURS "/smartio:device");
	}
	if (domain->uuid && *domain->uuid)
		return EXIT_SUCCESS;
	return cli_error(EXIT_MISUSE,
			 "the input is not a domain's XML; libvirtd runs this program, see smartio-libvirt(8)");
}

void domain_clear(struct domain *domain)
{
	xmlFree(domain->uuid);
	xmlXPathFreeObject(domain->devices);
	xmlXPathFreeContext(domain->xpath);
	xmlFreeDoc(domain->document);
}

int domain_count_devices(const struct domain *domain)
{
	return xmlXPathNodeSetGetLength(domain->devices->nodesetval);
}

char *domain_device_text(const struct domain *domain, int index, const char *attribute)
{
	return text_at(domain, domain->devices->nodesetval->nodeTab[index],
		       attribute ? attribute : ".");
}

static bool has_address(const struct domain *domain, xmlNode *node, const unsigned long wanted[4])
{
	static const char * const parts[] = { "@domain", "@bus", "@slot", "@function" };
	bool same = true;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *text = text_at(domain, node, parts[i]);

		same &= strtoul(text, NULL, 0) == wanted[i];
		xmlFree(text);
	}
	return same;
}

int domain_check_hostdev(const struct domain *domain, const char *device, const char *local)
{
	xmlXPathObject *all = find_all(domain,
				       "/domain/devices/*[self::hostdev or @type = 'hostdev']/source/address[@bus]");
	unsigned long wanted[4];
	bool found = false;
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++, local = end + 1)
		wanted[i] = strtoul(local, &end, 16);
	for (int i = 0; i < xmlXPathNodeSetGetLength(all->nodesetval); i++)
		found |= has_address(domain, all->nodesetval->nodeTab[i], wanted);
	xmlXPathFreeObject(all);
	return found ? EXIT_SUCCESS : cli_error(EXIT_FAILURE,
		"%s: no hostdev of the domain has its local address; add <hostdev mode='subsystem' type='pci' managed='no'><source><address domain='0x%04lx' bus='0x%02lx' slot='0x%02lx' function='0x%lx'/></source></hostdev>",
		device, wanted[0], wanted[1], wanted[2], wanted[3]);
}
