/* SPDX-License-Identifier: BSD-2-Clause */
/* The names of user functions as their programmers wrote them. */
#pragma once

/* Demangles C++ and Rust, without parameters, and strips suffixes. The caller frees the result. */
char *demangle(const char *symbol);
