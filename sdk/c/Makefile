VERSION = 0.1.0
PREFIX ?= /usr/local
BUILD ?= .toolcrib
CFLAGS ?= -g -O1
STRICT = -std=c11 -Wall -Wextra -Wpedantic -Werror -Iinclude

# Not every compiler has the sanitizers' libraries, and not every container lets them run.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE ?= $(shell echo 'int main(void) { return 0; }' | $(CC) $(SANITIZERS) -xc -o $(BUILD)/probe - 2>/dev/null \
	&& $(BUILD)/probe 2>/dev/null && echo $(SANITIZERS))

.PHONY: test install clean

test: | $(BUILD)
	$(CC) $(STRICT) $(CFLAGS) $(SANITIZE) -o $(BUILD)/tests tests/*.c src/*.c
	$(BUILD)/tests
	sh tests/compile_errors.sh $(CC)

$(BUILD):
	mkdir -p $@

# The SDK is compiled with each plugin, for WASI or for a native test, so it is installed as source.
install:
	install -d "$(DESTDIR)$(PREFIX)/include/toolcrib" "$(DESTDIR)$(PREFIX)/share/toolcrib/c" \
		"$(DESTDIR)$(PREFIX)/share/pkgconfig"
	install -m 644 include/toolcrib.h "$(DESTDIR)$(PREFIX)/include/toolcrib"
	install -m 644 src/*.c src/*.h "$(DESTDIR)$(PREFIX)/share/toolcrib/c"
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@VERSION@|$(VERSION)|' toolcrib.pc.in \
		> "$(DESTDIR)$(PREFIX)/share/pkgconfig/toolcrib.pc"

clean:
	rm -f $(BUILD)/tests $(BUILD)/probe
