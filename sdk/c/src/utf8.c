// UTF-8, with U+0000 as two bytes so that C strings can hold it.

#include <string.h>

#include "internal.h"

size_t tc_utf8_size(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80) return 1;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4) return 0;

    // The second byte's range rules out overlong forms, surrogates, and whatever is past U+10FFFF.
    unsigned least = bytes[0] == 0xE0 ? 0xA0 : bytes[0] == 0xF0 ? 0x90 : 0x80;
    unsigned most = bytes[0] == 0xED ? 0x9F : bytes[0] == 0xF4 ? 0x8F : 0xBF;
    if (bytes[1] < least || bytes[1] > most) return 0;

    size_t size = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    for (size_t i = 2; i < size; i++) {
        if ((bytes[i] & 0xC0) != 0x80) return 0;
    }
    return size;
}

char *tc_utf8_encode(char *out, uint32_t code) {
    static const unsigned char leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    int rest = code >= 0x10000 ? 3 : code >= 0x800 ? 2 : code >= 0x80 || code == 0 ? 1 : 0;
    *out++ = (char)(leads[rest] | code >> 6 * rest);
    while (rest--) *out++ = (char)(0x80 | (code >> 6 * rest & 0x3F));
    return out;
}

tc_buffer tc_utf8_strict(const char *text) {
    tc_buffer strict = {0};
    for (const char *at = text ? text : "";;) {
        const char *run = at;
        for (size_t size; *at && (size = tc_utf8_size(at));) at += size;
        tc_buffer_add(&strict, run, (size_t)(at - run));
        if (!*at) return strict;

        if (strncmp(at, TC_UTF8_NUL, 2) == 0) {
            tc_buffer_add(&strict, "", 1);
            at += 2;
        } else {
            tc_buffer_add_text(&strict, TC_UTF8_REPLACEMENT);
            at++;
        }
    }
}
