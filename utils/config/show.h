/* SPDX-License-Identifier: GPL-2.0 */
/* Printing a configuration, and how its sections stand. */
#ifndef CONFIG_SHOW_H
#define CONFIG_SHOW_H

#include <smartio_config.h>

void config_show(const struct smartio_config *config, bool json);
void config_show_states(const struct smartio_config *config, bool json);

/* One line without its newline, for the caller to free. NULL if the section is untried. */
char *config_state_line(const struct smartio_config_section *section);

#endif /* CONFIG_SHOW_H */
