/* SPDX-License-Identifier: MIT */
#include "proc/allowances.h"

#include <glib.h>

#include "proc/procfs.h"
#include "util/clock.h"

#define FEWEST_TO_PRUNE 256

/* Each nanosecond of work is paid off by `price` nanoseconds of the clock. */
struct ledger {
	GHashTable *accounts;
	uint64_t burst_ns;
	unsigned price;
	unsigned prune_at;
};

struct account {
	uint64_t paid_off_ns;
	long user; /* of a process */
};

struct allowances {
	struct ledger processes, users;
	struct account *process, *user; /* for whom work is under way */
	uint64_t began_ns, cpu_ns;
};

static struct ledger new_ledger(uint64_t burst_ns, unsigned price)
{
	return (struct ledger){g_hash_table_new_full(NULL, NULL, NULL, g_free), burst_ns, price, FEWEST_TO_PRUNE};
}

struct allowances *allowances__new(uint64_t burst_ns)
{
	struct allowances *allowances = g_new(struct allowances, 1);

	*allowances = (struct allowances){.processes = new_ledger(burst_ns, 10), .users = new_ledger(3 * burst_ns, 4)};
	return allowances;
}

void allowances__free(struct allowances *allowances)
{
	if (!allowances)
		return;
	g_hash_table_unref(allowances->processes.accounts);
	g_hash_table_unref(allowances->users.accounts);
	g_free(allowances);
}

static gboolean is_paid_off(G_GNUC_UNUSED void *id, void *account, void *now_ns)
{
	return ((struct account *)account)->paid_off_ns <= *(uint64_t *)now_ns;
}

static struct account *account_of(struct ledger *ledger, long id, uint64_t now_ns)
{
	struct account *account = g_hash_table_lookup(ledger->accounts, GSIZE_TO_POINTER(id));

	if (account)
		return account;
	if (g_hash_table_size(ledger->accounts) >= ledger->prune_at) {
		g_hash_table_foreach_remove(ledger->accounts, is_paid_off, &now_ns);
		ledger->prune_at = MAX(FEWEST_TO_PRUNE, 2 * g_hash_table_size(ledger->accounts));
	}
	account = g_new0(struct account, 1);
	g_hash_table_insert(ledger->accounts, GSIZE_TO_POINTER(id), account);
	return account;
}

static bool has_credit(const struct ledger *ledger, const struct account *account, uint64_t now_ns)
{
	return account->paid_off_ns < now_ns + ledger->burst_ns * ledger->price;
}

bool allowances__begin(struct allowances *allowances, pid_t pid)
{
	uint64_t now_ns = allowances->began_ns = clock_ns(CLOCK_MONOTONIC);
	struct account *process = allowances->process = account_of(&allowances->processes, pid, now_ns);

	/* By then the pid may be another's. */
	if (process->paid_off_ns + NS_PER_SECOND < now_ns) {
		process->user = procfs__status(pid, "Uid");
		process->paid_off_ns = now_ns;
	}
	allowances->user = account_of(&allowances->users, process->user, now_ns);
	if (!has_credit(&allowances->processes, process, now_ns) ||
	    !has_credit(&allowances->users, allowances->user, now_ns))
		return false;
	allowances->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return true;
}

/* Nothing is paid off while the work goes on, which on a busy host is many times its CPU time. */
static void charge(const struct ledger *ledger, struct account *account, uint64_t began_ns, uint64_t cpu_ns)
{
	uint64_t owed_ns = account->paid_off_ns - MIN(account->paid_off_ns, began_ns);

	account->paid_off_ns = clock_ns(CLOCK_MONOTONIC) + owed_ns + cpu_ns * ledger->price;
}

void allowances__end(struct allowances *allowances)
{
	uint64_t ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - allowances->cpu_ns;

	charge(&allowances->processes, allowances->process, allowances->began_ns, ns);
	charge(&allowances->users, allowances->user, allowances->began_ns, ns);
}
