// SPDX-License-Identifier: LGPL-2.1-or-later
/* The attributes of a stored kernel message. An absent one reads as 0 or NULL. */
#include <stdlib.h>
#include <string.h>

#include "core/netlink.h"

bool sio_record_init(struct record *record, const struct family *family,
		     const struct nlmsghdr *message)
{
	record->family = family;
	record->own = false;
	record->message = malloc(message->nlmsg_len);
	if (!record->message)
		return false;
	memcpy(record->message, message, message->nlmsg_len);
	return true;
}

const void *sio_record_as(const struct record *record, const struct family *family)
{
	return record && record->family == family ? record : NULL;
}

static struct nlattr *find(const struct record *record, int type, size_t index)
{
	struct nlattr *attr;
	int left;

	nlmsg_for_each_attr(attr, record->message, GENL_HDRLEN, left)
		if (nla_type(attr) == type && !index--)
			return attr;
	return NULL;
}

bool sio_has(const void *record, int attr)
{
	return find(record, attr, 0);
}

uint64_t sio_number(const void *record, int attr)
{
	struct nlattr *found = find(record, attr, 0);

	if (found && nla_len(found) == sizeof(uint32_t))
		return nla_get_u32(found);
	if (found && nla_len(found) == sizeof(uint64_t))
		return nla_get_u64(found);
	return 0;
}

/* Of an attribute that comes many times. */
uint32_t sio_nth_u32(const void *record, int attr, size_t index)
{
	struct nlattr *found = find(record, attr, index);

	return found && nla_len(found) == sizeof(uint32_t) ? nla_get_u32(found) : 0;
}

/* Of an attribute that is an array. It is aligned to four bytes. */
const void *sio_element(const void *record, int attr, size_t index, size_t size)
{
	struct nlattr *found = find(record, attr, 0);

	if (!found || index >= nla_len(found) / size)
		return NULL;
	return (char *)nla_data(found) + index * size;
}

/* One of an array of u64. */
uint64_t sio_nth_number(const void *record, int attr, size_t index)
{
	const void *element = sio_element(record, attr, index, sizeof(uint64_t));
	uint64_t number = 0;

	if (element)
		memcpy(&number, element, sizeof(number));
	return number;
}

/* An empty string counts as absent. */
const char *sio_nth_string(const void *record, int attr, size_t index)
{
	struct nlattr *found = find(record, attr, index);
	const char *text = found ? nla_data(found) : NULL;

	return text && memchr(text, '\0', nla_len(found)) && *text ? text : NULL;
}

const char *sio_string(const void *record, int attr)
{
	return sio_nth_string(record, attr, 0);
}

/* A struct smartio_error in words. @reason, which may be NULL, gets its innermost reason. */
const char *sio_reason(const void *record, int attr, enum smartio_reason *reason)
{
	struct nlattr *found = find(record, attr, 0);
	struct record *own = (struct record *)record;
	enum smartio_reason innermost;

	if (!found || nla_len(found) != sizeof(struct smartio_error))
		return NULL;
	innermost = sio_word_error(nla_data(found), own->words, sizeof(own->words));
	if (reason)
		*reason = innermost;
	return own->words;
}

const char *sio_name(const char * const *names, size_t count, unsigned int value)
{
	return value < count ? names[value] : "unknown";
}

bool sio_list_add(struct smartio_list *list, const struct family *family,
		  const struct nlmsghdr *message)
{
	struct record *records = reallocarray(list->records, list->count + 1, sizeof(*records));

	if (!records)
		return false;
	list->records = records;
	if (!sio_record_init(&records[list->count], family, message))
		return false;
	list->count++;
	return true;
}

void smartio_list_free(struct smartio_list *list)
{
	if (!list)
		return;
	for (size_t i = 0; i < list->count; i++)
		free(list->records[i].message);
	free(list->records);
	free(list);
}
