// SPDX-License-Identifier: BSD-2-Clause
/* What this kernel and these privileges allow, found by trying it. */
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/capture.h"
#include "capture/caveats.h"
#include "kernel/holder_sources.h"
#include "capture/sampler.h"
#include "capture/hooks/settings.h"
#include "capture/spinlocks.h"
#include "cli/commands.h"

#define MESSAGE_PREFIX "lockstat: "

struct doctor {
	struct options *options;
	struct kernel *kernel;
	struct symbols *symbols;
	int messages; /* what stderr is, while the checks run */
};

static void say(const char *status, const char *subject, const char *text)
{
	printf("%-8s %-13s %s\n", status, subject, text);
}

/* Says that @subject is fine, or gives the message with which its check has just failed. */
static bool judge_as(const char *status, const struct doctor *doctor, bool works,
		     const char *subject, const char *text)
{
	char *message;

	lseek(doctor->messages, 0, SEEK_SET);
	message = must(read_fd(doctor->messages, SIZE_MAX, NULL));
	message[strcspn(message, "\n")] = '\0';
	if (works)
		say("ok", subject, text);
	else
		say(status, subject,
		    message + (starts_with(message, MESSAGE_PREFIX) ? strlen(MESSAGE_PREFIX) : 0));
	free(message);
	lseek(doctor->messages, 0, SEEK_SET);
	return !ftruncate(doctor->messages, 0) && works;
}

static bool judge(const struct doctor *doctor, bool works, const char *subject, const char *text)
{
	return judge_as("missing", doctor, works, subject, text);
}

static void feature(bool present, const char *subject, const char *with, const char *without)
{
	say(present ? "ok" : "limited", subject, present ? with : without);
}

static bool check_symbols(struct doctor *doctor)
{
	struct symbol_sources *sources = &doctor->options->symbols;
	bool named;

	doctor->symbols = symbols_new(sources, &doctor->kernel->identity);
	named = judge(doctor, doctor->symbols, "callers", "functions have names");
	sources->optional = true;
	doctor->symbols = doctor->symbols ?: symbols_new(sources, &doctor->kernel->identity);
	if (named)
		feature(symtab_has_data(symbols_table(doctor->symbols)), "global locks",
			"variables have names",
			"the kernel lists no variables. Give --vmlinux, or its System.map to --kallsyms, or use a kernel with CONFIG_KALLSYMS_ALL=y");
	return named;
}

static bool check_tracing(struct doctor *doctor)
{
	struct capture *capture;
	bool works;

	doctor->options->capture.keys = query_needs(&doctor->options->query);
	capture = capture_new(&doctor->options->capture, doctor->kernel);
	works = judge(doctor, capture, "tracing", "the hooks load and attach");
	if (capture)
		feature(capture_build(capture) != HOOKS_PLAIN, "overhead",
			"the hooks read kernel memory directly",
			doctor->kernel->has_rdonly_cast ?
				"the hooks read kernel memory through a helper, which is slower, since those with direct reads did not load. Run a trace with -vv for the verifier's account" :
				"the hooks read kernel memory through a helper, which is slower. Linux 6.2 has a direct way");
	capture_free(capture);
	return works;
}

static void check_features(struct doctor *doctor)
{
	struct kernel *kernel = doctor->kernel;
	const struct spinlock_info *spinlocks =
		spinlock_info(spinlock_flavour(kernel, symbols_table(doctor->symbols)));
	struct cgroups *cgroups = cgroups_new(must((void *)kernel_types(kernel)));
	char text[512];

	judge_as("limited", doctor, cgroups, "cgroups",
		 cgroups && cgroups_subsys(cgroups) >= 0 ? "a v1 hierarchy" : "the v2 hierarchy");
	cgroups_free(cgroups);
	feature(kernel->facts.hardirq_shift, "interrupts", "their waits are told from a task's",
		"the preempt count cannot be read, so some of their waits are charged to tasks. Use a kernel with CONFIG_FAIR_GROUP_SCHED=y and per-CPU variables in its BTF");
	if (kernel->has_lockdep_mutexes)
		say("limited", "mutexes", LOCKDEP_CAVEAT);
	if (!kernel->has_run_delay && !kernel->preempt_rt)
		say("limited", "spin", RUN_DELAY_CAVEAT);
	feature(STACK_CACHE_WORKS, "stack cache", "known call paths need no unwinding",
		"it works only on x86-64, so the unwinder takes every stack");

	if (!sampling_is_allowed())
		say("limited", "sampling",
		    "perf events are refused, so untraced spinning stays hidden. Run as root, or set kernel.perf_event_paranoid below 3");
	else if (!sampling_has_pmu())
		say("limited", "sampling",
		    "there is no PMU, so spinning that fires no tracepoint is found only where interrupts are on");
	else
		feature(PMU_RAISES_NMIS, "sampling", "spinning that fires no tracepoint is found",
			"the PMU raises ordinary interrupts, so spinning that fires no tracepoint is found only where those are on, unless the kernel has CONFIG_ARM64_PSEUDO_NMI=y and is booted with irqchip.gicv3_pseudo_nmi=1");
	snprintf(text, sizeof(text), "%s: %s", spinlocks->name,
		 spinlocks->unseen ?: "every wait is traced");
	say(spinlocks->unseen ? "limited" : "ok", "spinlocks", text);
	if (kernel->preempt_rt)
		say("ok", "PREEMPT_RT",
		    "spinlock_t and mutexes show as rt-mutex, rwlocks and rwsems as rwlock-rt");
	else
		say("limited", "rwsems",
		    "spinning for an rwsem fires no tracepoint, and is only sampled");
}

static void check_holders(struct doctor *doctor)
{
	struct holder_settings sources = {};

	find_holder_sources(&sources, must((void *)kernel_types(doctor->kernel)));
	feature(sources.has_release, "holders", "seen as they release a lock that is waited for",
		"seen in owner fields, but only inferred for spinlocks, semaphores and readers. Linux 7.3 traces their releases");
}

static bool examine(struct doctor *doctor)
{
	bool named, traces;

	doctor->kernel = kernel_new();
	if (!judge(doctor, doctor->kernel, "kernel", "has BTF and the lock tracepoints") ||
	    !judge(doctor, !kernel_inspect(doctor->kernel), "privileges",
		   "BPF programs may be loaded"))
		return false;
	named = check_symbols(doctor);
	if (!doctor->symbols)
		return false;
	traces = check_tracing(doctor);
	check_features(doctor);
	check_holders(doctor);
	return named && traces;
}

int run_doctor(struct options *options)
{
	struct doctor doctor = { .options = options, .messages = memfd_create("messages", 0) };
	int real_stderr = dup(STDERR_FILENO);
	struct utsname system;
	bool healthy;

	if (doctor.messages < 0 || real_stderr < 0 || uname(&system)) {
		log_error("cannot start the checks: %m. Raise the limit on open files");
		return EXIT_LOCKSTAT;
	}
	printf("Linux %s on %s, as user %u\n\n", system.release, system.machine, geteuid());

	/* Each check fails with the message that a real run would give. */
	dup2(doctor.messages, STDERR_FILENO);
	healthy = examine(&doctor);
	dup2(real_stderr, STDERR_FILENO);
	close(real_stderr);
	close(doctor.messages);
	symbols_free(doctor.symbols);
	kernel_free(doctor.kernel);

	puts(healthy ? "\nlockstat works here." : "\nMend what is missing, and run this again.");
	return healthy ? 0 : EXIT_LOCKSTAT;
}
