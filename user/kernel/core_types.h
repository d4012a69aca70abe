/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A small BTF for libbpf's CO-RE relocations. libbpf scans the whole BTF for each type that a
 * program names. With the kernel's full BTF, that would take half of lockstat's start-up time.
 */
#pragma once

struct btf;

/* Writes to @fd a BTF with each struct of @kernel whose name also occurs in @program. */
int core_types_write(int fd, const struct btf *kernel, const struct btf *program);
