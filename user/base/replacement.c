// SPDX-License-Identifier: BSD-2-Clause
#include "base/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"

static char *temporary_name(const char *path)
{
	char *name;

	if (asprintf(&name, "%s.%d.%u.tmp", path, getpid(), (unsigned int)monotonic_ns()) < 0)
		must(NULL);
	return name;
}

/* An O_TMPFILE leaves nothing behind after a crash, but not every file system supports it. */
static int create_beside(struct replacement *replacement, mode_t mode)
{
	char *copy = must(strdup(replacement->path));
	int fd = open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

	free(copy);
	if (fd >= 0 && !access("/proc/self/fd", F_OK))
		return fd;
	if (fd >= 0)
		close(fd);
	replacement->temporary = temporary_name(replacement->path);
	return open(replacement->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

static int create(struct replacement *replacement, const char *path, mode_t mode)
{
	struct stat old;
	bool exists = !stat(path, &old);
	int fd;

	if (exists) {
		replacement->is_direct = !S_ISREG(old.st_mode);
		/* Opening it makes the kernel check the permissions, and any symlink in the path. */
		fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
		if (fd < 0 || replacement->is_direct)
			return fd;
		close(fd);
	} else if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/') {
		return -1;
	}
	replacement->path = exists ? realpath(path, NULL) : strdup(path);
	if (!replacement->path)
		return -1;
	fd = create_beside(replacement, mode);
	/* A file owned by another user must not decide who may read the new contents. */
	if (fd >= 0 && exists && old.st_uid == geteuid())
		fchmod(fd, old.st_mode & 0777);
	return fd;
}

static int open_stream(struct replacement *replacement, int fd)
{
	if (fd < 0) {
		int err = -errno;

		replacement_abandon(replacement);
		return err;
	}
	replacement->file = must(fdopen(fd, "w"));
	return 0;
}

int replacement_open(struct replacement *replacement, const char *path, mode_t mode)
{
	*replacement = (struct replacement){};
	return open_stream(replacement, create(replacement, path, mode));
}

int replacement_create(struct replacement *replacement, const char *path, mode_t mode)
{
	*replacement = (struct replacement){ .path = must(strdup(path)) };
	return open_stream(replacement, create_beside(replacement, mode));
}

static int put_in_place(struct replacement *replacement)
{
	char self[64];

	if (fsync(fileno(replacement->file)))
		return -errno;
	if (!replacement->temporary) {
		snprintf(self, sizeof(self), "/proc/self/fd/%d", fileno(replacement->file));
		replacement->temporary = temporary_name(replacement->path);
		if (linkat(AT_FDCWD, self, AT_FDCWD, replacement->temporary, AT_SYMLINK_FOLLOW))
			return -errno;
	}
	return rename(replacement->temporary, replacement->path) ? -errno : 0;
}

int replacement_commit(struct replacement *replacement)
{
	int err = 0;

	if (fflush(replacement->file) || ferror(replacement->file))
		err = -(errno ?: EIO);
	else if (!replacement->is_direct)
		err = put_in_place(replacement);
	replacement_abandon(replacement);
	return err;
}

void replacement_abandon(struct replacement *replacement)
{
	if (replacement->file && replacement->temporary)
		unlink(replacement->temporary);
	if (replacement->file)
		fclose(replacement->file);
	free(replacement->path);
	free(replacement->temporary);
	*replacement = (struct replacement){};
}
