// Between C's numbers and JSON's spelling of them.

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

tc_value *tc_integer(int64_t integer) {
    char text[sizeof "-9223372036854775808"];
    char *end = text + sizeof text, *start = end;
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do *--start = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (integer < 0) *--start = '-';
    return tc_scalar(TC_KIND_NUMBER, tc_copy(start, (size_t)(end - start)));
}

tc_value *tc_number(double number) {
    // These are refused where they are written, which is when their path is known.
    if (isnan(number)) return tc_scalar(TC_KIND_NUMBER, "NaN");
    if (isinf(number)) return tc_scalar(TC_KIND_NUMBER, number < 0 ? "-Infinity" : "Infinity");
    // The fewest digits that read back as the same number, so that 0.1 is not 0.10000000000000001.
    char text[32];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    return tc_scalar(TC_KIND_NUMBER, tc_copy(text, strlen(text)));
}

bool tc_is_finite(const tc_value *number) {
    char first = number->text[*number->text == '-'];
    return first >= '0' && first <= '9';
}

// It stops growing once it is larger than any number's count of digits.
static int64_t read_exponent(const char *text) {
    if (!*text++) return 0;
    bool is_negative = *text == '-';
    int64_t exponent = 0;
    for (text += is_negative || *text == '+'; *text && exponent < INT64_MAX / 100; text++) {
        exponent = exponent * 10 + (*text - '0');
    }
    return is_negative ? -exponent : exponent;
}

// Digit by digit, because a double would round 9007199254740993.0, and take 1.00000000000000001 for an integer.
bool tc_read_integer(const tc_value *value, int64_t *integer) {
    if (tc_kind_of(value) != TC_KIND_NUMBER || !tc_is_finite(value)) return false;
    bool is_negative = *value->text == '-';
    const char *at = value->text + is_negative, *point = at;
    while (*point >= '0' && *point <= '9') point++;
    const char *end = point;
    while (*end && *end != 'e' && *end != 'E') end++;

    uint64_t magnitude = 0, limit = (uint64_t)INT64_MAX + is_negative;
    for (int64_t places = point - at + read_exponent(end); at < end || (places > 0 && magnitude); places--) {
        if (*at == '.') at++;
        unsigned digit = at < end ? (unsigned)(*at++ - '0') : 0;
        if (places > 0) {
            if (magnitude > (limit - digit) / 10) return false;
            magnitude = magnitude * 10 + digit;
        } else if (digit) {
            return false;
        }
    }
    *integer = is_negative && magnitude ? -(int64_t)(magnitude - 1) - 1 : (int64_t)magnitude;
    return true;
}

// Digit by digit, which leaves `strtod` out of plugins that never read a double.
bool tc_overflows_double(const tc_value *number) {
    // The first digits of the least number that rounds to infinity, which has DBL_MAX_10_EXP + 1 digits in all.
    static const char limit[] = "179769313486231580793728971405303415079";
    const char *at = number->text + (*number->text == '-');
    const char *end = at + strcspn(at, "eE");
    int64_t places = (int64_t)strcspn(at, ".eE") + read_exponent(end);
    for (; *at == '0' || *at == '.'; at++) {
        if (*at == '0') places--;
    }
    if (at == end) return false;
    if (places != DBL_MAX_10_EXP + 1) return places > DBL_MAX_10_EXP + 1;

    for (const char *digit = limit; *digit; digit++, at++) {
        if (*at == '.') at++;
        if (at == end) return false;
        if (*at != *digit) return *at > *digit;
    }
    return true;
}

// The digits of a number's text, with no zero at either end.
static const char *significant_digits(const char *text) {
    size_t size = strcspn(text, "eE"), count = 0;
    char *digits = tc_alloc(size + 1, 1);
    for (size_t i = 0; i < size; i++) {
        bool is_digit = text[i] >= '0' && text[i] <= '9', is_leading_zero = text[i] == '0' && count == 0;
        if (is_digit && !is_leading_zero) digits[count++] = text[i];
    }
    while (count > 0 && digits[count - 1] == '0') digits[--count] = '\0';
    return digits;
}

bool tc_is_double(const tc_value *value) {
    if (tc_kind_of(value) != TC_KIND_NUMBER || !tc_is_finite(value) || tc_overflows_double(value)) return false;
    // A double holds every number that is this short and has no exponent.
    if (strlen(value->text) <= DBL_DIG && !strpbrk(value->text, "eE")) return true;
    const char *digits = significant_digits(value->text);
    size_t count = strlen(digits);
    if (count == 0) return true;
    if (count > DBL_DECIMAL_DIG) return false;

    double nearest = strtod(value->text, NULL);
    char printed[32];
    snprintf(printed, sizeof printed, "%.*e", (int)count - 1, nearest);
    if (strcmp(significant_digits(printed), digits) == 0) return true;
    // Some powers of two, printed to as many digits as their shortest form has, read back as another double. The text
    // does read back as this one, so it is that shortest form: 5.684341886080802e-14, which prints as ...801e-14.
    return strtod(printed, NULL) != nearest;
}

bool tc_is_integer(const tc_value *value) {
    int64_t integer;
    return tc_read_integer(value, &integer);
}
