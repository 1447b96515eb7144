/* SPDX-License-Identifier: MIT */
#include "property.h"

#include "../invariants/faults.h"
#include "../invariants/random_profile.h"
#include "../invariants/stacks.h"
#include "profile/merge.h"
#include "profile/slices.h"
#include "profile/totals.h"
#include "profile/views.h"
#include "util/clock.h"

#define SAMPLES 20

static struct profile *merged(const struct profile *first, const struct profile *second)
{
	struct profile *sum = profile__new();

	assert_int_equal(profile__merge(sum, first), MERGED);
	assert_int_equal(profile__merge(sum, second), MERGED);
	assert_sound(faults__of_profile(sum));
	return sum;
}

TEST(a_sum_may_reach_the_largest_total_and_not_pass_it)
{
	static const char half[] = "a;b 4611686018427387903\n", one[] = "a;c 1\n";
	auto_free(profile) *large = stacks__read(half, sizeof(half) - 1, NULL);
	auto_free(profile) *small = stacks__read(one, sizeof(one) - 1, NULL);
	auto_free(profile) *sum = merged(large, large);

	assert_int_equal(profile__merge(sum, small), MERGED);
	assert_int_equal(sum->total, MAX_TOTAL);
	assert_int_equal(profile__merge(sum, small), MERGE_TOO_LARGE);
}

TEST(austins_header_after_a_stack_changes_no_unit)
{
	static const char text[] = "a;b 9222373030685477506\n# austin: 4.0.0\n";
	auto_free(profile) *profile = stacks__read(text, sizeof(text) - 1, NULL);

	assert_int_equal(profile->period, 0);
}

PROPERTY(merging_adds_up_in_either_order, 100)
{
	auto_free(profile) *a = random_profile(random, SAMPLES), *b = random_profile(random, SAMPLES);
	auto_free(profile) *forwards = NULL, *backwards = NULL;
	g_autofree char *expected = NULL;
	uint64_t ns, rounding_ns;

	if (a->sample_type != b->sample_type) {
		uint64_t before = a->total;

		assert_int_equal(profile__merge(a, b), MERGE_OTHER_TYPE);
		assert_int_equal(a->total, before);
		return;
	}
	forwards = merged(a, b);
	backwards = merged(b, a);
	ns = a->total * a->period + b->total * b->period;
	rounding_ns = a->period == b->period ? 0 : SAMPLES * NS_PER_US;
	assert_in_range(forwards->total * forwards->period, ns - rounding_ns, ns + rounding_ns);
	expected = stacks__describe(forwards);
	assert_text(stacks__describe(backwards), expected);
}

PROPERTY(services_divide_the_total, 100)
{
	auto_free(profile) *profile = random_profile(random, SAMPLES), *parts = profile__new();
	g_autoptr(GArray) services = profile__by_service(profile);
	g_autofree char *expected = stacks__describe(profile);

	for (unsigned i = 0; i < services->len; i++) {
		const struct service_total *service = &g_array_index(services, struct service_total, i);
		uint64_t before = parts->total;

		assert_int_equal(
			profile__merge_selected(parts, profile, &(struct selection){.service = service->service}),
			MERGED);
		assert_int_equal(parts->total - before, service->value);
	}
	assert_text(stacks__describe(parts), expected);
}

PROPERTY(views_keep_the_total, 100)
{
	const struct view_options views[] = {{0}, {.drop_lines = true}, {.drop_native = true}};
	auto_free(profile) *profile = random_profile(random, SAMPLES);

	for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
		auto_free(profile) *view = views__add(NULL, profile, views[i]);

		assert_sound(faults__of_profile(view));
		assert_int_equal(view->total, profile->total);
	}
}

static uint64_t value_of_stacks_with(const struct profile *profile, const struct function *function)
{
	uint64_t value = 0;

	for (uint32_t leaf = 0; leaf < profile->nodes->len; leaf++) {
		uint32_t node = leaf;

		while (node != NO_NODE && profile__function_at(profile, node) != function)
			node = profile__node(profile, node)->parent;
		value += node == NO_NODE ? 0 : profile__node(profile, leaf)->self;
	}
	return value;
}

PROPERTY(self_times_make_the_total_and_recursion_counts_once, 100)
{
	auto_free(profile) *profile = random_profile(random, SAMPLES);
	g_autoptr(GArray) totals = totals__by_function(profile);
	uint64_t self = 0;

	for (unsigned i = 0; i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);

		assert_int_equal(row->total, value_of_stacks_with(profile, profile__function(profile, row->function)));
		assert_true(i == 0 || row[-1].self >= row->self);
		self += row->self;
	}
	assert_int_equal(self, profile->total);
}

/* A slice's time goes to its function, and is taken from that of the slice around it. */
struct self_times {
	const struct profile *profile;
	GArray *open; /* functions, outermost first */
	uint64_t *ns; /* by function */
};

static void pass_track(G_GNUC_UNUSED void *context, G_GNUC_UNUSED const struct timeline_thread *thread)
{
}

static void add_slice(void *context, const struct slice *slice)
{
	struct self_times *times = context;
	uint32_t function = profile__frame(times->profile, profile__node(times->profile, slice->node)->frame)->function;

	assert_true(slice->depth <= times->open->len && slice->start < slice->end);
	times->ns[function] += slice->end - slice->start;
	if (slice->depth)
		times->ns[g_array_index(times->open, uint32_t, slice->depth - 1)] -= slice->end - slice->start;
	g_array_set_size(times->open, slice->depth);
	g_array_append_val(times->open, function);
}

PROPERTY(slices_give_each_function_its_self_time, 100)
{
	auto_free(profile) *profile = random_profile(random, SAMPLES);
	g_autoptr(GArray) totals = totals__by_function(profile), open = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	g_autofree uint64_t *ns = g_new0(uint64_t, profile->functions->len);

	if (g_rand_boolean(random))
		g_clear_pointer(&profile->timeline, timeline__free);
	slices__visit(profile, &(struct slice_visitor){.begin_track = pass_track, .slice = add_slice},
		      &(struct self_times){profile, open, ns});
	for (unsigned i = 0; i < totals->len; i++) {
		const struct function_total *row = &g_array_index(totals, struct function_total, i);

		assert_int_equal(ns[row->function], row->self * profile->period);
	}
}
