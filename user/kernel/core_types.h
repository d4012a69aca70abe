/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A small BTF for libbpf's CO-RE relocations. libbpf scans all of a BTF for each type that a program
 * names, which with the kernel's own would be half of lockstat's start-up time.
 */
#pragma once

struct btf;

/* Writes to @fd those of the @kernel's structures that have a namesake in @program. */
int core_types_write(int fd, const struct btf *kernel, const struct btf *program);
