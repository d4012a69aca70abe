/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder's folder. Only files that a recorder could have written are deleted. */
#pragma once

#include <limits.h>

#include "profile/profile.h"

/* Creates @folder if it is missing, and checks that a profile can be saved in it. */
int folder_prepare(const char *folder);

/*
 * Saves @profile in a file named after its stall, and sets @path to that file. Then deletes the
 * oldest files, if there are too many or they are too large.
 */
int folder_save(const char *folder, const struct profile *profile, char path[PATH_MAX]);
