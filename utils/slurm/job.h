/* SPDX-License-Identifier: GPL-2.0 */
/* What Slurm knows about a job. Its own commands are asked, since its ABI changes each year. */
#ifndef SLURM_JOB_H
#define SLURM_JOB_H

#include <stdbool.h>

enum slurm_answer {
	SLURM_NO_DEVICES,	/* The job gets none on this node. */
	SLURM_DEVICES,
	SLURM_UNCLEAR,		/* It asks for some, but Slurm does not say which or where. */
	SLURM_SILENT,		/* Slurm does not say whether it does. */
};

/*
 * With SLURM_DEVICES, @licences are those that it has been granted. The caller
 * frees them anyway.
 */
enum slurm_answer slurm_job_licences(const char *job, const char *node, char **licences);

/* Takes the next pooled licence from a list. Returns its kind of device, or NULL. */
char *slurm_next_licence(char **list, unsigned int *count);

/* False if Slurm does not say. */
bool slurm_job_has_ended(const char *job);

#endif /* SLURM_JOB_H */
