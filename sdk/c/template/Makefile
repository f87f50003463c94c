SDK = .toolcrib/sdk
CFLAGS ?= -std=c11 -g -Wall -Wextra -Wpedantic

.PHONY: test
test: $(SDK)
	$(CC) $(CFLAGS) -I$(SDK)/include -o .toolcrib/test $(wildcard *.c src/*.c test/*.c) $(SDK)/src/*.c -lm
	.toolcrib/test

# A fresh checkout has no copy of the SDK until it is built.
$(SDK):
	toolcrib plugin build .
