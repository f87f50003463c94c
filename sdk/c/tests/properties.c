// The reader and the writer, on random input. SEED and ROUNDS in the environment change the run.

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/internal.h"
#include "check.h"

static uint64_t state;

// SplitMix64, so that a seed means the same with every C library.
static uint64_t random_bits(void) {
    uint64_t bits = state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

static unsigned below(size_t limit) {
    return (unsigned)(random_bits() % limit);
}

static int64_t random_integer(void) {
    int64_t integer = (int64_t)(random_bits() >> 1);
    integer >>= below(63);
    return below(2) ? integer : -integer - 1;
}

static double random_number(void) {
    uint64_t bits = random_bits();
    double number;
    memcpy(&number, &bits, sizeof number);
    return isfinite(number) ? number : 0.5;
}

static uint32_t random_code_point(void) {
    static const uint32_t limits[] = {0x20, 0x80, 0x800, 0x10000, 0x110000};
    uint32_t code = below(limits[below(COUNT(limits))]);
    return code >= 0xD800 && code <= 0xDFFF ? '"' : code;
}

static const char *random_text(void) {
    char *text = tc_alloc(8 * 4 + 1, 1), *end = text;
    for (unsigned left = below(9); left--;) end = tc_utf8_encode(end, random_code_point());
    return text;
}

static tc_value *random_value(int depth) {
    switch (below(depth ? 8 : 5)) {
    case 0: return tc_null();
    case 1: return tc_bool(below(2));
    case 2: return tc_integer(random_integer());
    case 3: return tc_number(random_number());
    case 4: return tc_string(random_text());
    }
    tc_value *container = below(2) ? tc_array() : tc_object();
    for (unsigned left = below(6); left--;) {
        tc_value *member = random_value(depth - 1);
        if (container->kind == TC_KIND_ARRAY) tc_push(container, member);
        if (container->kind == TC_KIND_OBJECT) tc_set(container, random_text(), member);
    }
    return container;
}

static bool are_same(const tc_value *a, const tc_value *b) {
    if (a->kind != b->kind || tc_length(a) != tc_length(b)) return false;
    if (a->kind == TC_KIND_BOOL) return a->truth == b->truth;
    if (a->kind == TC_KIND_STRING || a->kind == TC_KIND_NUMBER) return strcmp(a->text, b->text) == 0;
    for (size_t i = 0; i < tc_length(a); i++) {
        if (a->kind == TC_KIND_OBJECT && strcmp(tc_key_at(a, i), tc_key_at(b, i)) != 0) return false;
        if (!are_same(tc_at(a, i), tc_at(b, i))) return false;
    }
    return true;
}

// By decoding, which is not how the SDK decides it.
static bool is_utf8(const char *text, size_t size) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    for (const unsigned char *at = (const unsigned char *)text, *end = at + size; at < end;) {
        int ones = 0;
        while (*at << ones & 0x80) ones++;
        if (ones == 1 || ones > 4 || ones > end - at) return false;
        uint32_t code = *at++ & 0x7F >> ones;
        for (int i = 1; i < ones; i++) {
            if (*at >> 6 != 2) return false;
            code = code << 6 | (*at++ & 0x3F);
        }
        if (code < least[ones] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return false;
    }
    return true;
}

static void check_is_written_validly(const tc_value *value) {
    const char *json = tc_write(value);
    CHECK(is_utf8(json, strlen(json)));
    CHECK_TEXT(tc_write(tc_parse(json)), json);
}

static void what_is_written_reads_back_the_same(void) {
    tc_value *value = random_value(4);
    CHECK(are_same(tc_parse(tc_write(value)), value));
    check_is_written_validly(value);
}

static void numbers_survive_exactly(void) {
    int64_t integer = random_integer();
    CHECK_TEXT(tc_write(tc_integer(integer)), tc_format("%" PRId64, integer));
    CHECK(tc_as_integer(tc_parse(tc_format("%" PRId64 ".000", integer))) == integer);
    CHECK(!tc_is_integer(tc_parse(tc_format("%" PRId64 ".001", integer))));
    double number = random_number();
    CHECK(tc_as_number(tc_parse(tc_write(tc_number(number)))) == number);
    CHECK(tc_is_double(tc_number(number)) && tc_is_double(tc_parse(tc_format("%.17g", number))));
}

static void an_escape_means_its_code_point(void) {
    unsigned code = random_code_point(), above = code - 0x10000;
    const char *json = code < 0x10000 ? tc_format("\"\\u%04x\"", code)
                                      : tc_format("\"\\u%04X\\u%04x\"", 0xD800 + above / 1024, 0xDC00 + above % 1024);
    char expected[5] = {0};
    tc_utf8_encode(expected, code);
    CHECK_TEXT(tc_as_string(tc_parse(json)), expected);
}

static void any_bytes_go_out_as_utf8(void) {
    char bytes[12] = {0};
    for (size_t i = 0, size = below(sizeof bytes); i < size; i++) {
        bytes[i] = (char)(below(2) ? 0x80 + below(0x40) : 1 + below(255));
    }
    check_is_written_validly(tc_string(bytes));
    tc_buffer strict = tc_utf8_strict(bytes);
    CHECK(is_utf8(strict.bytes, strict.size));
}

static void damaged_json_is_refused_or_read_soundly(void) {
    static const char marks[] = "\"\\u{}[],:-+.eE019d \n\x80\xFF";
    const char *whole = tc_write(random_value(3));
    size_t size = below(4) ? strlen(whole) : 1 + below(strlen(whole));
    char *damaged = memcpy(tc_alloc(size + 1, 1), whole, size);
    for (unsigned left = below(3); left--;) {
        unsigned at = below(size);
        damaged[at] = marks[below(sizeof marks - 1)];
    }
    check_is_written_validly(tc_parse(damaged));
}

static uint64_t setting(const char *name, uint64_t fallback) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : fallback;
}

void test_properties(void) {
    state = setting("SEED", 1);
    printf("SEED=%" PRIu64 "\n", state);
    for (uint64_t left = setting("ROUNDS", 3000); left--;) {
        what_is_written_reads_back_the_same();
        numbers_survive_exactly();
        an_escape_means_its_code_point();
        any_bytes_go_out_as_utf8();
        damaged_json_is_refused_or_read_soundly();
        tc_end_call();
    }
}
