// The reader and the writer, on random input. SEED and ROUNDS in the environment change the run.

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../src/internal.h"
#include "check.h"

static uint64_t random_state;

// SplitMix64, so that a seed means the same with every C library.
static uint64_t random_bits(void) {
    random_state += 0x9E3779B97F4A7C15;
    uint64_t bits = random_state;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
    return bits ^ (bits >> 31);
}

static unsigned random_below(size_t limit) {
    return (unsigned)(random_bits() % limit);
}

static int64_t random_integer(void) {
    int64_t integer = (int64_t)(random_bits() >> 1);
    integer >>= random_below(63);
    return random_below(2) ? integer : -integer - 1;
}

static double random_number(void) {
    uint64_t bits = random_bits();
    double number;
    memcpy(&number, &bits, sizeof number);
    return isfinite(number) ? number : 0.5;
}

static bool is_surrogate(uint32_t code) {
    return code >= 0xD800 && code <= 0xDFFF;
}

static uint32_t random_code_point(void) {
    static const uint32_t limits[] = {0x20, 0x80, 0x800, 0x10000, 0x110000};
    uint32_t limit = limits[random_below(COUNT(limits))];
    uint32_t code = random_below(limit);
    return is_surrogate(code) ? '"' : code;
}

static const char *random_text(void) {
    enum { MAX_CHARACTERS = 8, MAX_CHARACTER_SIZE = 4 };
    char *text = tc_alloc(MAX_CHARACTERS * MAX_CHARACTER_SIZE + 1, 1);
    char *end = text;
    unsigned count = random_below(MAX_CHARACTERS + 1);
    for (unsigned i = 0; i < count; i++) {
        end = tc_utf8_encode(end, random_code_point());
    }
    return text;
}

static tc_value *random_value(int depth) {
    // The first five choices are scalars, and the rest are containers.
    switch (random_below(depth > 0 ? 8 : 5)) {
    case 0: return tc_null();
    case 1: return tc_bool(random_below(2));
    case 2: return tc_integer(random_integer());
    case 3: return tc_number(random_number());
    case 4: return tc_string(random_text());
    }
    tc_value *container = random_below(2) ? tc_array() : tc_object();
    unsigned count = random_below(6);
    for (unsigned i = 0; i < count; i++) {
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

static int count_leading_ones(unsigned char byte) {
    int count = 0;
    while ((byte << count) & 0x80) count++;
    return count;
}

// This decodes the text, which is not how the SDK decides it.
static bool is_utf8(const char *text, size_t size) {
    static const uint32_t least_code_of_size[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    const unsigned char *end = at + size;
    while (at < end) {
        // The first byte has a leading one for each byte of the character, unless that is ASCII.
        int leading_ones = count_leading_ones(*at);
        if (leading_ones == 1 || leading_ones > 4 || leading_ones > end - at) return false;
        uint32_t code = *at & (0x7F >> leading_ones);
        at++;
        for (int i = 1; i < leading_ones; i++) {
            if (count_leading_ones(*at) != 1) return false;
            code = (code << 6) | (*at & 0x3F);
            at++;
        }
        if (code < least_code_of_size[leading_ones] || code > 0x10FFFF || is_surrogate(code)) return false;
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
    unsigned code = random_code_point();
    const char *json;
    if (code < 0x10000) {
        json = tc_format("\"\\u%04x\"", code);
    } else {
        unsigned offset = code - 0x10000;
        json = tc_format("\"\\u%04X\\u%04x\"", 0xD800 + offset / 1024, 0xDC00 + offset % 1024);
    }
    char expected[5] = {0};
    tc_utf8_encode(expected, code);
    CHECK_TEXT(tc_as_string(tc_parse(json)), expected);
}

static void any_bytes_go_out_as_utf8(void) {
    char bytes[12] = {0};
    size_t size = random_below(sizeof bytes);
    for (size_t i = 0; i < size; i++) {
        bool is_continuation = random_below(2);
        bytes[i] = (char)(is_continuation ? 0x80 + random_below(0x40) : 1 + random_below(255));
    }
    check_is_written_validly(tc_string(bytes));
    tc_buffer strict = tc_utf8_strict(bytes);
    CHECK(is_utf8(strict.bytes, strict.size));
}

static void damaged_json_is_refused_or_read_soundly(void) {
    static const char marks[] = "\"\\u{}[],:-+.eE019d \n\x80\xFF";
    const char *whole = tc_write(random_value(3));
    size_t size = strlen(whole);
    bool is_cut_short = random_below(4) == 0;
    if (is_cut_short) size = 1 + random_below(size);
    char *damaged = tc_alloc(size + 1, 1);
    memcpy(damaged, whole, size);
    unsigned change_count = random_below(3);
    for (unsigned i = 0; i < change_count; i++) {
        unsigned at = random_below(size);
        damaged[at] = marks[random_below(sizeof marks - 1)];
    }
    check_is_written_validly(tc_parse(damaged));
}

static uint64_t number_from_environment(const char *name, uint64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

void test_properties(void) {
    random_state = number_from_environment("SEED", 1);
    printf("SEED=%" PRIu64 "\n", random_state);
    uint64_t rounds = number_from_environment("ROUNDS", 3000);
    for (uint64_t i = 0; i < rounds; i++) {
        what_is_written_reads_back_the_same();
        numbers_survive_exactly();
        an_escape_means_its_code_point();
        any_bytes_go_out_as_utf8();
        damaged_json_is_refused_or_read_soundly();
        tc_end_call();
    }
}
