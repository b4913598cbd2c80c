# `make` writes build/dvload. Every .c file in the source folders is built; there is no list.
BUILD ?= build
PACKAGES := libpq libcrypto inih zlib jansson libutf8proc libxxhash libzstd

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wcast-qual -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wvla -Wno-overlength-strings
DV_CFLAGS = -std=c11 -D_GNU_SOURCE -pthread -I. $(WARNINGS) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
DV_LIBS = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lm -pthread

SOURCES := $(wildcard common/*.c stage/*.c vault/*.c cli/*.c)
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out cli/main.c,$(SOURCES)))

$(BUILD)/dvload: $(BUILD)/cli/main.o $(BUILD)/libdvload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(DV_LIBS)

$(BUILD)/libdvload.a: $(LIBRARY_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/tests/test_%: $(BUILD)/tests/test_%.o $(BUILD)/libdvload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(DV_LIBS) -lcmocka

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(DV_CFLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

.PHONY: clean
.SECONDARY:
-include $(wildcard $(BUILD)/*/*.d)
