// SPDX-License-Identifier: BSD-2-Clause
/* Once it is stripped, only the first function has a name. */
void pass_through(void (*call)(void));

__attribute__((noinline)) static void nameless(void (*call)(void))
{
	call();
}

void pass_through(void (*call)(void))
{
	nameless(call);
}
