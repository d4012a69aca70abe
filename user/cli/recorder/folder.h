/* SPDX-License-Identifier: BSD-2-Clause */
/* The flight recorder's folder. It deletes only files that it could have written itself. */
#pragma once

#include <limits.h>

#include "profile/profile.h"

/* Makes it if it is missing, and checks that a profile can be saved in it. */
int folder_prepare(const char *folder);

/* Names the file after the profile's stall and sets @path, and then deletes the oldest beyond the limits. */
int folder_save(const char *folder, const struct profile *profile, char path[PATH_MAX]);
