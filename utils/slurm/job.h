/* SPDX-License-Identifier: GPL-2.0 */
/* What Slurm knows about a job. Its own commands are asked, since its ABI changes each year. */
#ifndef SLURM_JOB_H
#define SLURM_JOB_H

#include <stdbool.h>

#define LICENCE_PREFIX	"smartio-"

enum slurm_answer {
	SLURM_NO_DEVICES,	/* The job gets none on this node. */
	SLURM_DEVICES,
	SLURM_UNCLEAR,		/* It asks for some, but Slurm does not say which or where. */
	SLURM_SILENT,		/* Slurm does not say whether it does. */
};

/* A job's devices are dealt out evenly, and its first nodes get those that are left over. */
struct slurm_share {
	char *licences;		/* That the job has been granted. */
	unsigned int rank;	/* Of this node among the job's, from 0. */
	unsigned int nodes;
};

/* The rest of each of a command's lines that has this start, to be freed; NULL if it fails. */
char *slurm_ask(const char *start, const char * const *command);

/* Whatever the answer, the caller frees the licences. */
enum slurm_answer slurm_job_licences(const char *job, const char *node, struct slurm_share *share);

/* These two cut up their text. They return a kind of device, or NULL for no pooled licence. */
char *slurm_parse_licence(char *text, unsigned int *count);
char *slurm_next_licence(struct slurm_share *share, unsigned int *count);

/* False if Slurm does not say. */
bool slurm_job_has_ended(const char *job);

#endif /* SLURM_JOB_H */
