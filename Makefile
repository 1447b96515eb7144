# make          build build/krait
# make demo     profile a small workload, and leave a flame graph (needs root)
# make test     run the tests (needs root)
# make bench    compare krait's cost with other profilers' (needs root)
# make lint     run the linters and type checks
#
# demo, test, bench and lint first install the Debian or Ubuntu packages that they lack.

BUILD ?= build
CLANG ?= clang
# Ubuntu's bpftool is a wrapper that fails unless the running kernel's own tools are installed. Any version will do.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool /usr/sbin/bpftool) bpftool)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra $(if $(WERROR),-Werror)

LIBRARIES := libbpf libelf zlib glib-2.0 jansson libprotobuf-c
SYSTEM_INCLUDES = $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES)))
USER_FLAGS = -std=gnu11 -D_GNU_SOURCE $(WARNINGS) -Iuser -Iinclude -isystem $(BUILD)/generated $(SYSTEM_INCLUDES)
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LDLIBS = $(shell pkg-config --libs $(LIBRARIES))
BPF_FLAGS = -target bpf -mcpu=v3 -O2 -g $(WARNINGS) -Wno-unused-parameter -Iinclude -Ivmlinux \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
USER_SOURCES := $(wildcard user/*.c user/*/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
BPF_OBJECTS := $(BPF_SOURCES:%.c=$(BUILD)/%.o)
USER_OBJECTS := $(USER_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/generated/pprof.pb-c.o
UNIT_OBJECTS := $(UNIT_SOURCES:%.c=$(BUILD)/%.o)
GENERATED := $(BUILD)/generated/krait.skel.h $(BUILD)/generated/pprof.pb-c.h
VIEWER := user/format/viewer

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/krait

$(BUILD)/krait: $(USER_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LDLIBS)

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(filter-out %/main.o,$(USER_OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

$(BUILD)/bpf/%.o: bpf/%.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -c $< -o $@

$(BUILD)/generated/krait.skel.h: $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(BPFTOOL) gen object $(BUILD)/bpf/krait.o $^
	$(BPFTOOL) gen skeleton $(BUILD)/bpf/krait.o name krait_bpf > $@

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: user/format/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(BUILD)/generated/viewer.js: $(VIEWER)/scripts.txt $(wildcard $(VIEWER)/*.js)
	@mkdir -p $(@D)
	cat $(addprefix $(VIEWER)/,$(shell cat $<)) > $@

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) $(CFLAGS) -c $< -o $@

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(USER_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) $(EMBEDDED) -MMD -c $< -o $@

$(BUILD)/user/capture/capture.o: $(BUILD)/generated/krait.skel.h
$(BUILD)/user/format/pprof.o: $(BUILD)/generated/pprof.pb-c.h
$(BUILD)/user/format/html.o: $(VIEWER)/page.html $(VIEWER)/viewer.css $(BUILD)/generated/viewer.js
$(BUILD)/user/format/html.o: EMBEDDED := -Wa,-I$(VIEWER),-I$(BUILD)/generated

clean:
	rm -rf $(BUILD)

-include $(BPF_OBJECTS:.o=.d) $(USER_OBJECTS:.o=.d) $(UNIT_OBJECTS:.o=.d)
