// SPDX-License-Identifier: BSD-2-Clause
#include "cli/recorder/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/replacement.h"
#include "base/text.h"
#include "base/units.h"
#include "store/store.h"

#define MAX_FILES 50
#define MAX_BYTES (500LL << 20)

/* The time is in UTC, so that names sort by it. The pid keeps two recorders' files apart. */
#define NAME_PATTERN "stall-[0-9]???????T[0-9]?????.???Z-+([0-9]).lockstat"

int folder_prepare(const char *folder)
{
	struct replacement probe;
	char path[PATH_MAX];
	int err;

	snprintf(path, sizeof(path), "%s/probe", folder);
	if (mkdir(folder, 0700) && errno != EEXIST)
		err = -errno;
	else
		err = replacement_create(&probe, path, STORE_MODE);
	if (!err)
		replacement_abandon(&probe);
	/* There may be room again by the time of a stall. */
	if (err == -ENOSPC || err == -EDQUOT)
		log_warning("%s is full, so no stall can be saved. Free some space", folder);
	else if (err)
		return fail(
			err,
			"cannot save to %s: %s. Give --save-dir a folder that belongs to user %d, or one that it can make",
			folder, strerror(-err), geteuid());
	return 0;
}

static int has_our_name(const struct dirent *entry)
{
	return !fnmatch(NAME_PATTERN, entry->d_name, FNM_EXTMATCH);
}

/* Counts @newest first, so that it is kept even if the clock has been set back. */
static void delete_oldest(const char *folder, const char *newest)
{
	int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC), nr_files = 1;
	struct dirent **entries = NULL;
	int nr = scandirat(fd, ".", &entries, has_our_name, alphasort);
	struct stat file;
	off_t bytes = fstatat(fd, newest, &file, 0) ? 0 : file.st_size;

	if (nr < 0)
		log_warning("cannot list %s, so its oldest files stay: %m", folder);
	while (nr-- > 0) {
		const char *name = entries[nr]->d_name;

		if (strcmp(name, newest) != 0 && !fstatat(fd, name, &file, AT_SYMLINK_NOFOLLOW) &&
		    S_ISREG(file.st_mode) && file.st_uid == geteuid()) {
			bytes += file.st_size;
			if ((++nr_files > MAX_FILES || bytes > MAX_BYTES) &&
			    unlinkat(fd, name, 0) && errno != ENOENT)
				log_warning("cannot delete %s/%s: %m", folder, name);
		}
		free(entries[nr]);
	}
	free(entries);
	if (fd >= 0)
		close(fd);
}

int folder_save(const char *folder, const struct profile *profile, char path[PATH_MAX])
{
	uint64_t start = profile->stall.wait.start;
	time_t seconds = (time_t)(start / NS_PER_SEC);
	struct replacement file;
	char date[32], name[96];
	struct tm utc;
	int err;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &utc));
	snprintf(name, sizeof(name), "stall-%s.%03lluZ-%d.lockstat", date,
		 start % NS_PER_SEC / NS_PER_MS, getpid());
	snprintf(path, PATH_MAX, "%s%s%s", folder, ends_with(folder, "/") ? "" : "/", name);
	err = replacement_create(&file, path, STORE_MODE);
	if (!err && store_write(file.file, profile)) {
		replacement_abandon(&file);
		return -EIO;
	}
	if (!err)
		err = replacement_commit(&file);
	if (err)
		return fail(err, "cannot write to %s: %s. %s", folder, strerror(-err),
			    err == -ENOSPC || err == -EDQUOT ? "Free some space" :
							       "Check that folder");
	delete_oldest(folder, name);
	return 0;
}
