/* SPDX-License-Identifier: MIT */
#include "cython/events.h"

#include "native/machine_code.h"

/* The documented names, without the underscore, are inline functions that call these if any tool listens. */
static const char *const symbols[] = {
#define X(event, name) [event] = "_PyMonitoring_Fire" name "Event",
	MONITORING_EVENTS(X)
#undef X
};

bool events__find_sites(const struct elf_file *file, bool avoid_calls, struct event_sites *sites)
{
	*sites = (struct event_sites){.are_emulated = true};
	for (int event = 0; event < EVENT_KINDS; event++) {
		uint64_t size = 0, start = elf_file__function(file, symbols[event], &size);
		struct probe_site site = machine_code__probe_site(file, start, size, avoid_calls);

		if (!start || !elf_file__offset_of(file, site.address, 1, &sites->offsets[event]))
			return false;
		sites->cookies[event].event = event;
		sites->cookies[event].state_register = site.argument_registers[0];
		sites->cookies[event].code_register = site.argument_registers[1];
		sites->cookies[event].stack_bytes = site.stack_bytes;
		sites->are_emulated &= site.is_emulated;
	}
	return true;
}

bool events__are_fired_by(const struct elf_file *module)
{
	return elf_file__imports(module, symbols[EVENT_START]);
}
