/* SPDX-License-Identifier: GPL-2.0 */
/* The windows of both ends, and their ranges. */
#ifndef NTB_MAP_WINDOW_WINDOW_H
#define NTB_MAP_WINDOW_WINDOW_H

#include "link/link.h"

/* aperture.c */
int ntb_map_aperture_find(struct ntb_map_link *link, int index, phys_addr_t *aperture,
			  resource_size_t *size);
int ntb_map_aperture_select(struct ntb_map_link *link, struct smartio_error *error);
void ntb_map_apertures_init(struct ntb_map_link *link);
void ntb_map_apertures_exit(struct ntb_map_link *link);

/* backing.c */
int ntb_map_backing_get(struct ntb_map_link *link, u64 size, struct smartio_error *error);
void ntb_map_backing_put(struct ntb_map_link *link);

/* gate.c */
void ntb_map_gate_shut(struct ntb_map_link *link);
void ntb_map_gate_open(struct ntb_map_link *link);

/* interrupt_page.c */
void ntb_map_interrupt_page_place(struct ntb_map_link *link);
int ntb_map_interrupt_page_map(struct ntb_map_link *link);
void ntb_map_interrupt_page_unmap(struct ntb_map_link *link);

/* range.c */
void ntb_map_imports_announce(struct ntb_map_link *link, u64 epoch);
void ntb_map_imports_wait(struct ntb_map_link *link);
int ntb_map_peer_import_add(struct ntb_map_link *link, const struct wire_range *body);
int ntb_map_peer_import_blank(struct ntb_map_link *link, const struct wire_range *body);
int ntb_map_peer_import_del(struct ntb_map_link *link, const struct wire_range *body);

/* window.c */
int ntb_map_window_open(struct ntb_map_link *link, struct smartio_error *error);
void ntb_map_window_close(struct ntb_map_link *link);
void ntb_map_msi_close(struct ntb_map_link *link);
int ntb_map_windows_init(struct ntb_map_link *link);
void ntb_map_windows_exit(struct ntb_map_link *link);

#endif /* NTB_MAP_WINDOW_WINDOW_H */
