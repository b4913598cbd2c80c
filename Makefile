# `make` writes build/dvload. Every .c file in the source folders is built; there is no list.
#
#   make demo      install what is missing, build, and load the example
#   make test      install what is missing, and run all tests (tests/run runs a part)
#   make coverage  the lines that the tests run, by file; FILES=... runs only those test files
#   make lint      clang-format, clang-tidy and shellcheck; FILES=... checks only those
#   make fuzz      each libFuzzer target for FUZZ_SECONDS
#   make bench     the reference workload; SHAPES=all or a list for others, ROWS to scale
#   make install   under PREFIX and DESTDIR; also `make uninstall` and `make deb`
BUILD ?= build
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
VERSION := $(shell sed -n 's/.*DV_VERSION "\(.*\)"/\1/p' common/base/version.h)
PACKAGES := libpq libcrypto inih zlib jansson libutf8proc libxxhash libzstd liblzma libarchive yajl \
	expat

CFLAGS ?= -O2 -g -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
# -Og and -g1 compile faster than -O1 and -g, and are enough for the lines of a stack trace.
SANITISE := -Og -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
# The tests start the program thousands of times. Linked like this, it starts in a quarter less time.
QUICK_START := -no-pie -static-libasan -static-libubsan -Wl,-z,lazy
SANITISE_THREADS := -O1 -g1 -fsanitize=thread
COVERAGE := -O0 --coverage -fprofile-update=atomic
# A dozen rows then take the paths that are meant for large batches.
SMALL_BULK := -DBULK_ROWS=12
WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wcast-qual -Wundef \
	-Wstrict-prototypes -Wmissing-prototypes -Wwrite-strings -Wvla -Wno-overlength-strings
DV_CFLAGS := -std=c11 -D_GNU_SOURCE -pthread -I. $(WARNINGS) $(if $(WERROR),-Werror) \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
DV_LIBS := -Wl,--as-needed $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lcsv -lbz2 -lm -pthread

LIBRARY := $(filter-out cli/main.c,$(sort $(shell find common stage vault cli -name '*.c')))
TESTS := $(patsubst %.c,%,$(wildcard tests/unit/*/test_*.c))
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

$(TESTS:%=$1/%): %: %.o $1/libdvload.a
	$2 $3 $$(LDFLAGS) -o $$@ $$^ $$(DV_LIBS) -lcmocka

-include $(wildcard $1/*/*.d $1/*/*/*.d $1/*/*/*/*.d)
endef

$(eval $(call flavour,$(BUILD),$$(CC),$$(CFLAGS)))
$(eval $(call flavour,$(BUILD)/asan,$$(CC),$$(SANITISE) $$(SMALL_BULK)))
$(BUILD)/asan/%: LDFLAGS += $(if $(findstring clang,$(CC)),,$(QUICK_START))
$(eval $(call flavour,$(BUILD)/tsan,$$(CC),$$(SANITISE_THREADS) $$(SMALL_BULK)))
$(eval $(call flavour,$(BUILD)/coverage,$$(CC),$$(COVERAGE) $$(SMALL_BULK)))
$(eval $(call flavour,$(BUILD)/fuzz,clang,$$(SANITISE) -fsanitize=fuzzer-no-link))

$(BUILD)/libraries.ok:
	@mkdir -p $(@D)
	@CC='$(CC) $(CPPFLAGS) $(LDFLAGS)' scripts/probe $(PACKAGES)
	@touch $@

$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(BUILD)/libdvload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(DV_LIBS)

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/tests/fuzz/fuzz_%.o $(BUILD)/fuzz/libdvload.a
	clang $(SANITISE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(DV_LIBS)

$(BUILD)/scripts/bench/generate: $(BUILD)/scripts/bench/generate.o $(BUILD)/scripts/bench/rows.o
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

$(BUILD)/scripts/bench/delay: $(BUILD)/scripts/bench/delay.o $(BUILD)/libdvload.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(DV_LIBS)

tools: $(TOOLS)
bench-programs: $(BUILD)/dvload $(BUILD)/scripts/bench/generate $(BUILD)/scripts/bench/delay
programs: tools bench-programs $(FUZZERS:%=$(BUILD)/tests/fuzz/%.o) \
	$(foreach folder,$(BUILD) $(BUILD)/asan,$(folder)/dvload $(TESTS:%=$(folder)/%))

# A second make sees the libraries that set-up has just installed.
AGAIN = $(MAKE) -s --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j $(shell nproc))

demo:
	@scripts/setup
	@echo "Building build/dvload"
	@+$(AGAIN) all
	@scripts/demo

test:
	@scripts/setup test
	@+$(AGAIN) programs
	@+tests/run

# The report is written also when a test fails.
coverage:
	@scripts/setup test coverage
	@mkdir -p build/coverage/report
	@find build/coverage -name '*.gcda' -delete
	@+tests/run --coverage $(FILES); status=$$?; \
		gcovr -j $(shell nproc) --filter '(common|stage|vault|cli)/' \
			--html-details build/coverage/report/index.html --txt build/coverage/report/files.txt \
			$(addprefix build/coverage/,common stage vault cli) || exit; \
		cut -c 1-64 build/coverage/report/files.txt; \
		echo "Each line is shown in build/coverage/report/index.html"; exit $$status

lint: FILES ?= $(shell find common stage vault cli tests scripts .ci packaging -type f)
lint:
	@scripts/setup lint
	@scripts/lint $(FILES) -- $(DV_CFLAGS)

fuzz:
	@scripts/setup fuzz
	@+$(AGAIN) $(FUZZERS:%=run-%)

# The corpus grows from run to run. A finding's input is kept beside it, as fuzz_NAME-crash-*.
# Each line of a .seeds file is a first input, with the escapes of printf.
run-fuzz_%: $(BUILD)/fuzz/fuzz_% tests/fuzz/fuzz_%.seeds
	@mkdir -p $<.corpus
	@while read -r seed; do env printf %b "$$seed" >$<.corpus/seed-$$((n += 1)); done <$(word 2,$^)
	@echo "Fuzzing $* for $(FUZZ_SECONDS) s"
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=$<- $<.corpus >$<.log 2>&1 \
		|| { tail -n 60 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log), no finding"

bench:
	@scripts/setup bench $(if $(filter pgloader all,$(SHAPES)),pgloader)
	@+$(AGAIN) bench-programs
	@scripts/bench/run $(SHAPES)

INSTALLED := bin/dvload share/man/man1/dvload.1 share/bash-completion/completions/dvload
install: $(BUILD)/dvload
	install -D -m 755 $< '$(DESTDIR)$(PREFIX)/bin/dvload'
	sed 's/@VERSION@/$(VERSION)/' docs/reference/dvload.1 \
		| install -D -m 644 /dev/stdin '$(DESTDIR)$(PREFIX)/share/man/man1/dvload.1'
	install -D -m 644 packaging/dvload.bash \
		'$(DESTDIR)$(PREFIX)/share/bash-completion/completions/dvload'
	for page in $(wildcard *.md docs/*.md docs/*/*.md docs/*/*.svg docs/*/*.png); do \
		install -D -m 644 $$page '$(DESTDIR)$(PREFIX)/share/doc/dvload/'$$page || exit; done

uninstall:
	rm -f $(INSTALLED:%='$(DESTDIR)$(PREFIX)/%')
	rm -rf '$(DESTDIR)$(PREFIX)/share/doc/dvload'

DEB_FOLDER ?= $(BUILD)
deb:
	@scripts/setup deb
	@+$(AGAIN) all
	@+MAKE='$(MAKE)' packaging/deb $(VERSION) '$(DEB_FOLDER)'

# The demo's server must not outlive its data.
clean:
	-@test ! -d build/demo || build/dvload -c build/demo/dvload.ini server stop >/dev/null
	rm -rf $(BUILD)

.PHONY: all tools bench-programs programs demo test coverage lint fuzz bench install uninstall deb clean
.SECONDARY:
.DELETE_ON_ERROR:
