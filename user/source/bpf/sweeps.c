/* SPDX-License-Identifier: MIT */
#include "source/bpf/sweeps.h"

#include <bpf/bpf.h>

#include "source/bpf/loaded.h"

GArray *sweeps__run(struct capture *capture, enum iterator_pass sweep, uint64_t now_ns)
{
	struct krait_bpf *bpf = capture__programs(capture);
	g_autoptr(GByteArray) output = g_byte_array_new();
	GArray *sleepers = g_array_new(FALSE, FALSE, sizeof(struct thread_record));

	bpf->bss->pass = sweep;
	bpf->bss->pass_ns = now_ns;
	capture__visit_tasks(bpf->progs.list_threads, output);
	return g_array_append_vals(sleepers, output->data, output->len / sizeof(struct thread_record));
}

uint64_t sweeps__image_of(struct capture *capture, pid_t pid)
{
	struct krait_bpf *bpf = capture__programs(capture);

	return capture__ask(bpf->progs.give_image, pid) ? 0 : bpf->bss->given_image;
}

uint32_t sweeps__native_file_id(const struct capture *capture, const struct file_key *key)
{
	struct native_file file;

	return bpf_map_lookup_elem(bpf_map__fd(capture__programs(capture)->maps.native_files), key, &file)
		       ? FILE_UNKNOWN
		       : file.id;
}

bool sweeps__unwind_page(const struct capture *capture, const struct unwind_page_key *key, struct unwind_page *page)
{
	return !bpf_map_lookup_elem(bpf_map__fd(capture__programs(capture)->maps.unwind_pages), key, page);
}
