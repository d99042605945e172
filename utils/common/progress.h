/* SPDX-License-Identifier: GPL-2.0 */
/* A line on the terminal that says what a command is waiting for, and for how long it has. */
#ifndef PROGRESS_H
#define PROGRESS_H

/* Nothing shows in the first second, nor if standard error is no terminal. @subject may be NULL. */
void progress_start(const char *subject, const char *work);
/* Clears the line. All that prints a result or an error calls this first. */
void progress_stop(void);

#endif /* PROGRESS_H */
