/* SPDX-License-Identifier: GPL-2.0 */
/* Who this node is, and who is behind its links. */
#ifndef NTB_MAP_LINK_NODE_H
#define NTB_MAP_LINK_NODE_H

#include "link/link.h"

/* settings.c */
extern char ntb_map_node_name[WIRE_NAME_SIZE];
bool ntb_map_ntb_is_chosen(struct pci_dev *pdev);
int ntb_map_check_pin(struct pci_dev *pdev, const char *peer, struct smartio_error *error);
void ntb_map_settings_init(void);

/* node.c */
void ntb_map_node_leave(struct ntb_map_link *link);
bool ntb_map_node_is_known(struct ntb_map_link *link, const char *name, u64 boot_id);
int ntb_map_node_greet(struct ntb_map_link *link, const char *name, u64 boot_id,
		       struct smartio_error *error);
void ntb_map_link_put(struct ntb_map_link *link);

#endif /* NTB_MAP_LINK_NODE_H */
