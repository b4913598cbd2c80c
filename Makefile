# `make` writes build/dvload. Every .c file in the source folders is built; there is no list.
#
#   make demo      install what is missing, build, and load the example
#   make test      install what is missing, and run all tests (tests/run runs a part)
#   make lint      clang-format, clang-tidy and shellcheck; FILES=... checks only those
#   make fuzz      each libFuzzer target for FUZZ_SECONDS
#   make bench     the reference workload; SHAPES=all or a list for others, ROWS to scale
#   make install   under PREFIX and DESTDIR; also `make uninstall` and `make deb`
BUILD ?= build
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
VERSION := $(shell sed -n 's/.*DV_VERSION "\(.*\)"/\1/p' common/version.h)
PACKAGES := libpq libcrypto inih zlib jansson libutf8proc libxxhash libzstd

CFLAGS ?= -O2 -g
SANITISE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wcast-qual -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wvla -Wno-overlength-strings
DV_CFLAGS := -std=c11 -D_GNU_SOURCE -pthread -I. $(WARNINGS) $(if $(WERROR),-Werror) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
DV_LIBS := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lcsv -lm -pthread

LIBRARY := $(filter-out cli/main.c,$(wildcard common/*.c stage/*.c vault/*.c cli/*.c))
TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

all: $(BUILD)/dvload

# $(call flavour,FOLDER,COMPILER,FLAGS): the rules for one way to build everything.
define flavour
$1/%.o: %.c | $(BUILD)/libraries.ok
	@mkdir -p $$(@D)
	$2 $$(DV_CFLAGS) $$(CPPFLAGS) $3 -MMD -MP -c -o $$@ $$<

$1/libdvload.a: $(LIBRARY:%.c=$1/%.o)
	rm -f $$@ && $$(AR) rcs $$@ $$^

$1/dvload: $1/cli/main.o $1/libdvload.a
	$2 $3 $$(LDFLAGS) -o $$@ $$^ $$(DV_LIBS)

$1/tests/test_%: $1/tests/test_%.o $1/libdvload.a
	$2 $3 $$(LDFLAGS) -o $$@ $$^ $$(DV_LIBS) -lcmocka

-include $(wildcard $1/*/*.d $1/*/*/*.d)
endef

$(eval $(call flavour,$(BUILD),$$(CC),$$(CFLAGS)))
$(eval $(call flavour,$(BUILD)/asan,$$(CC),$$(SANITISE)))
$(eval $(call flavour,$(BUILD)/fuzz,clang,$$(SANITISE) -fsanitize=fuzzer-no-link))

$(BUILD)/libraries.ok:
	@mkdir -p $(@D)
	@CC='$(CC) $(CPPFLAGS) $(LDFLAGS)' scripts/probe $(PACKAGES)
	@touch $@

$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(BUILD)/libdvload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(DV_LIBS)

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/libdvload.a
	clang $(SANITISE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(DV_LIBS)

tools: $(TOOLS)

test:
	@scripts/setup test
	@+tests/run

FILES ?= $(shell find common stage vault cli tests scripts .ci packaging -type f 2>/dev/null)
lint:
	@scripts/setup lint
	@scripts/lint $(FILES) -- $(DV_CFLAGS)

clean:
	rm -rf $(BUILD)

.PHONY: all tools test lint clean
.SECONDARY:
.DELETE_ON_ERROR:
