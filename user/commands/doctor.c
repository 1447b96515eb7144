/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <string.h>

#include "commands/commands.h"
#include "source/bpf/host.h"
#include "util/clock.h"
#include "util/message.h"

#define ROW "%-7s %-12s %s\n"

/*
 * The kernel's BPF verifier refuses a program if checking it takes too many instructions. It skips the code that the
 * settings turn off, so these variants turn on every option that adds code. The mode wall includes cpu and off-cpu.
 */
static const struct {
	const char *name;
	unsigned features;
} variants[] = {
	{"SAMPLING", SOURCE_TICKS | SOURCE_WAITS},
	{"EVENTS", SOURCE_TICKS | SOURCE_WAITS | SOURCE_OPEN_CALLS},
	{"TRACE", SOURCE_OPEN_CALLS | SOURCE_CALL_COUNTS},
};

struct verification {
	GTree *counts; /* from a program's name to its instructions in each variant, or 0 where it is not loaded */
	size_t variant;
	uint32_t largest;
};

static bool run_checks(void)
{
	bool is_ok = true, blocked = false;

	for (const struct host_check *check = host_checks; check->name; check++) {
		struct finding found;

		if (blocked && check->timing >= CHECK_TO_EXPLAIN) {
			printf(ROW, "-", check->name, "cannot be checked until the above is fixed");
			continue;
		}
		found = check->run();
		printf(ROW, found.remedy ? "FAILED" : "ok", check->name, found.text);
		if (found.remedy)
			printf(ROW, "", "", found.remedy);
		is_ok &= !found.remedy;
		blocked |= found.remedy && check->is_prerequisite;
		g_free(found.text);
	}
	fflush(stdout);
	return is_ok;
}

static bool try_programs(GError **error)
{
	bool works = host__try_programs(error);

	printf(ROW, works ? "ok" : "FAILED", "programs",
	       works ? "krait's BPF programs load and attach" : "see the message below");
	return works;
}

static int compare_names(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return strcmp(a, b);
}

static void count_program(void *context, const char *name, uint32_t instructions)
{
	struct verification *verification = context;
	uint32_t *counts = g_tree_lookup(verification->counts, name);

	if (!counts) {
		counts = g_new0(uint32_t, G_N_ELEMENTS(variants));
		g_tree_insert(verification->counts, g_strdup(name), counts);
	}
	counts[verification->variant] = instructions;
	verification->largest = MAX(verification->largest, instructions);
}

static void print_programs(GTree *programs)
{
	printf("\n%-20s", "PROGRAM");
	for (size_t i = 0; i < G_N_ELEMENTS(variants); i++)
		printf(" %8s", variants[i].name);
	for (GTreeNode *node = g_tree_node_first(programs); node; node = g_tree_node_next(node)) {
		const uint32_t *counts = g_tree_node_value(node);

		printf("\n%-20s", (const char *)g_tree_node_key(node));
		for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
			if (counts[i])
				printf(" %8u", counts[i]);
			else
				printf(" %8s", "-");
		}
	}
	putchar('\n');
}

/* Loads the programs once for each variant, and attaches none. */
static bool verify_variants(bool lists_programs, GError **error)
{
	g_autoptr(GTree) counts = g_tree_new_full(compare_names, NULL, g_free, g_free);
	struct verification verification = {.counts = counts};
	g_autofree char *result = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
		struct source_options options = {.features = variants[i].features,
						 .scope = SCOPE_CGROUP,
						 .tick_ns = NS_PER_SECOND,
						 .waits_per_second = WAITS_PER_SECOND,
						 .native = variants[i].features & SOURCE_TICKS,
						 .gil_only = variants[i].features & SOURCE_TICKS,
						 .has_timeline = true,
						 .names_threads = true,
						 .paths_by_thread = true};

		verification.variant = i;
		if (!host__measure_programs(&options, count_program, &verification, error)) {
			printf(ROW, "FAILED", "verifier", "see the message below");
			return false;
		}
	}
	result = g_strdup_printf("every mode passes; the largest program takes %u of %u instructions",
				 verification.largest, VERIFIER_BUDGET);
	printf(ROW, "ok", "verifier", result);
	if (lists_programs)
		print_programs(counts);
	return true;
}

static int run(const struct request *request, GError **error)
{
	bool is_ok = run_checks() && try_programs(error) && verify_variants(request->lists_programs, error);

	printf("\n%s\n", is_ok ? "This host is fit for krait." : "krait cannot run here until that is fixed.");
	fflush(stdout);
	return is_ok ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.id = FOR_DOCTOR,
	.summary = "check whether this host is fit for krait",
	.synopsis = "[--programs]",
	.description = "Checks whether this host is fit for krait, and says what to do if it is not.\n"
		       "It samples no process. The exit status is 0 if all is well.\n",
	.examples = "  sudo krait doctor\n",
	.run = run,
};
