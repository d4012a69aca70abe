/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions that every C library has, as patterns for the runtimes that are built on one. */
#pragma once

#define CONDITION_WAITS \
	"*pthread_cond_wait*", "*pthread_cond_timedwait*", "*pthread_cond_clockwait*"
#define READ_LOCKS  "*_rwlock_rdlock*", "*_rwlock_timedrdlock*", "*_rwlock_clockrdlock*"
#define WRITE_LOCKS "*_rwlock_wrlock*", "*_rwlock_timedwrlock*", "*_rwlock_clockwrlock*"

#define STDIO_FUNCTIONS                                                                            \
	"_IO_*", "*printf*", "*scanf*", "flockfile", "fwrite", "fread", "fflush", "fputs", "puts", \
		"fputc", "putc", "putchar", "fgets", "fgetc", "getc", "getdelim", "fseek*",        \
		"ftell*"

#define MALLOC_FUNCTIONS                                                                          \
	"malloc", "calloc", "realloc", "free", "cfree", "memalign", "posix_memalign",             \
		"aligned_alloc", "mallinfo", "mallinfo2", "malloc_trim", "malloc_stats",          \
		"malloc_info", "__libc_mall*", "__libc_calloc*", "__libc_realloc", "__libc_free", \
		"__libc_memalign", "__posix_memalign", "__malloc_*", "_mid_memalign*", "_int_*",  \
		"arena_get*", "reused_arena", "tcache_init*"

/* The names given to the locks that the stdio and malloc functions take. */
#define STDIO_LOCK  "stdio"
#define MALLOC_LOCK "malloc arena"
