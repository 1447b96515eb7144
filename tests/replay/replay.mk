# The replay tests, and the program with which tests/replay/regenerate records their snapshots.

REPLAY_PROGRAMS := $(BUILD)/replay-tests $(BUILD)/record-snapshot
REPLAY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/replay/*.c))
# A snapshot holds the symbolizer's answers, so calls of these go to tests/replay/replay.c.
REPLAY_WRAPPED := binary__role binary__site binary__has_frame_pointer binary__builtin_site

$(BUILD)/replay-tests: $(BUILD)/tests/replay/main.o
$(BUILD)/record-snapshot: $(BUILD)/tests/replay/record.o
$(REPLAY_PROGRAMS): $(filter-out %/main.o %/replay/record.o,$(REPLAY_OBJECTS) $(USER_OBJECTS))
	$(CC) $(CFLAGS) $(LDFLAGS) $(REPLAY_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LDLIBS) -lcmocka

programs: $(REPLAY_PROGRAMS)

-include $(REPLAY_OBJECTS:.o=.d)
