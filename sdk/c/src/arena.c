// The memory of one call: an arena that is handed out in order, and freed all at once.

#include <stdlib.h>
#include <string.h>

#include "internal.h"

// To the address sanitizer a block is one object, so it has to be told which parts are in use.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

enum {
    BLOCK_SIZE = 128 * 1024,
    // A larger allocation gets a block to itself, so that little of a shared block goes to waste.
    MAX_SHARED_SIZE = BLOCK_SIZE / 4,
    ALIGNMENT = _Alignof(max_align_t),
};

struct block {
    struct block *previous;
    _Alignas(max_align_t) char bytes[];
};

// Most calls fit in this block, and so never pay for growing the instance's memory.
static _Alignas(max_align_t) char first_block[BLOCK_SIZE];
static struct block *later_blocks;
static char *next_free = first_block;
static size_t free_size = BLOCK_SIZE;

static _Noreturn void out_of_memory(void) {
    tc_panic(NULL, 0, "out of memory");
}

static char *add_block(size_t size) {
    struct block *block = malloc(sizeof *block + size);
    if (!block) out_of_memory();
    block->previous = later_blocks;
    later_blocks = block;
    return block->bytes;
}

void *tc_arena_alloc(size_t size) {
    if (size > SIZE_MAX / 2) out_of_memory();
    if (size > MAX_SHARED_SIZE) return add_block(size);
    size_t padded = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (padded > free_size) {
        next_free = add_block(BLOCK_SIZE);
        free_size = BLOCK_SIZE;
    }
    if (free_size == BLOCK_SIZE) ASAN_POISON_MEMORY_REGION(next_free, free_size);
    char *allocation = next_free;
    next_free += padded;
    free_size -= padded;
    ASAN_UNPOISON_MEMORY_REGION(allocation, size);
    return allocation;
}

void tc_arena_reset(void) {
    while (later_blocks) {
        struct block *block = later_blocks;
        later_blocks = block->previous;
        free(block);
    }
    next_free = first_block;
    free_size = BLOCK_SIZE;
}

void *tc_alloc(size_t count, size_t size) {
    if (size > 0 && count > SIZE_MAX / size) out_of_memory();
    return memset(tc_arena_alloc(count * size), 0, count * size);
}
