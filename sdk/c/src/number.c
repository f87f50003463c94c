// Converts between C's numbers and JSON's spelling of them.

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "internal.h"

// Room for a double that is printed with all its digits.
enum { DOUBLE_TEXT_SIZE = 32 };

tc_value *tc_integer(int64_t integer) {
    char text[sizeof "-9223372036854775808"];
    char *end = text + sizeof text;
    // The digits are written from the last to the first.
    char *start = end;
    uint64_t magnitude = integer < 0 ? 0 - (uint64_t)integer : (uint64_t)integer;
    do {
        start--;
        *start = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude > 0);
    if (integer < 0) {
        start--;
        *start = '-';
    }
    return tc_scalar(TC_KIND_NUMBER, tc_copy(start, (size_t)(end - start)));
}

tc_value *tc_number(double number) {
    // NaN and the infinities are refused where they are written, which is when their path is known.
    if (isnan(number)) return tc_scalar(TC_KIND_NUMBER, "NaN");
    if (isinf(number)) return tc_scalar(TC_KIND_NUMBER, number < 0 ? "-Infinity" : "Infinity");
    // The fewest digits that read back as the same number, so that 0.1 is not 0.10000000000000001.
    char text[DOUBLE_TEXT_SIZE];
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    return tc_scalar(TC_KIND_NUMBER, tc_copy(text, strlen(text)));
}

static const char *skip_minus(const char *text) {
    return *text == '-' ? text + 1 : text;
}

bool tc_is_finite(const tc_value *number) {
    return tc_is_digit(*skip_minus(number->text));
}

// Reads the end of a number's text, which is empty or an exponent such as `e-7`. The exponent stops growing once it is
// larger than any number's count of digits.
static int64_t read_exponent(const char *text) {
    if (*text == '\0') return 0;
    const char *at = text + 1;
    bool is_negative = *at == '-';
    if (*at == '-' || *at == '+') at++;
    int64_t exponent = 0;
    while (*at != '\0' && exponent < INT64_MAX / 100) {
        exponent = exponent * 10 + (*at - '0');
        at++;
    }
    return is_negative ? -exponent : exponent;
}

// A finite number's digits, without its sign and exponent.
struct mantissa {
    // The text from `start` to `end` is digits, with perhaps a decimal point among them.
    const char *start;
    const char *end;
    // How many digits stand before the point once the exponent is applied. It may be negative, or more than there are.
    int64_t whole_places;
};

static struct mantissa mantissa_of(const tc_value *number) {
    const char *start = skip_minus(number->text);
    const char *point = start;
    while (tc_is_digit(*point)) point++;
    const char *end = point;
    while (*end != '\0' && *end != 'e' && *end != 'E') end++;
    return (struct mantissa){.start = start, .end = end, .whole_places = (point - start) + read_exponent(end)};
}

// Adds `digit` to the end of `magnitude`. Returns false if that would exceed `limit`.
static bool append_digit(uint64_t *magnitude, unsigned digit, uint64_t limit) {
    if (*magnitude > (limit - digit) / 10) return false;
    *magnitude = *magnitude * 10 + digit;
    return true;
}

// This goes digit by digit, because a double would round 9007199254740993.0, and take 1.00000000000000001 for an
// integer.
bool tc_read_integer(const tc_value *value, int64_t *integer) {
    if (tc_kind_of(value) != TC_KIND_NUMBER || !tc_is_finite(value)) return false;
    bool is_negative = *value->text == '-';
    uint64_t limit = is_negative ? (uint64_t)INT64_MAX + 1 : (uint64_t)INT64_MAX;
    struct mantissa mantissa = mantissa_of(value);

    uint64_t magnitude = 0;
    int64_t places_left = mantissa.whole_places;
    for (const char *at = mantissa.start; at < mantissa.end; at++) {
        if (*at == '.') continue;
        unsigned digit = (unsigned)(*at - '0');
        if (places_left > 0) {
            if (!append_digit(&magnitude, digit, limit)) return false;
            places_left--;
        } else if (digit != 0) {
            // The number has a fraction.
            return false;
        }
    }
    // The exponent may call for zeros after the last digit.
    while (places_left > 0 && magnitude > 0) {
        if (!append_digit(&magnitude, 0, limit)) return false;
        places_left--;
    }

    if (is_negative && magnitude > 0) {
        // The magnitude of INT64_MIN does not fit in an int64_t, so it is negated in two steps.
        *integer = -(int64_t)(magnitude - 1) - 1;
    } else {
        *integer = (int64_t)magnitude;
    }
    return true;
}

// This goes digit by digit, which leaves `strtod` out of plugins that never read a double.
bool tc_overflows_double(const tc_value *number) {
    // The least number that rounds to infinity: its first digits, and how many it has in all.
    static const char limit_digits[] = "179769313486231580793728971405303415079";
    const int64_t limit_places = DBL_MAX_10_EXP + 1;

    struct mantissa mantissa = mantissa_of(number);
    const char *at = mantissa.start;
    int64_t places = mantissa.whole_places;
    // Leading zeros do not count.
    while (*at == '0' || *at == '.') {
        if (*at == '0') places--;
        at++;
    }
    bool is_zero = at == mantissa.end;
    if (is_zero) return false;
    if (places != limit_places) return places > limit_places;

    for (const char *limit_digit = limit_digits; *limit_digit != '\0'; limit_digit++) {
        if (*at == '.') at++;
        if (at == mantissa.end) return false;
        if (*at != *limit_digit) return *at > *limit_digit;
        at++;
    }
    return true;
}

// The digits of a number's text, with no zero at either end.
static const char *significant_digits(const char *text) {
    size_t size = strcspn(text, "eE");
    char *digits = tc_alloc(size + 1, 1);
    size_t count = 0;
    for (size_t i = 0; i < size; i++) {
        bool is_leading_zero = text[i] == '0' && count == 0;
        if (tc_is_digit(text[i]) && !is_leading_zero) {
            digits[count] = text[i];
            count++;
        }
    }
    while (count > 0 && digits[count - 1] == '0') count--;
    digits[count] = '\0';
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
    char printed[DOUBLE_TEXT_SIZE];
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
