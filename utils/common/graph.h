/* SPDX-License-Identifier: GPL-2.0 */
#ifndef GRAPH_H
#define GRAPH_H

#include "common/cli.h"

/* Prints the cluster in Graphviz's DOT language. Returns the exit status. */
int graph_cluster(const struct cli_call *call);

#endif /* GRAPH_H */
