// The tests' checks. One that fails says where, and the run goes on.
#ifndef CHECK_H
#define CHECK_H

#include <toolcrib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define CHECK(condition) check_text(__FILE__, __LINE__, (condition) ? #condition : "false", #condition)
#define CHECK_TEXT(got, expected) check_text(__FILE__, __LINE__, got, expected)
#define CHECK_JSON(value, ...) check_json(__FILE__, __LINE__, value, #__VA_ARGS__)

/// Checks that `statement`, run in a child process, aborts it with `words` in its output.
#define CHECK_STOPS(statement, words)           \
    do {                                        \
        if (enter_child()) {                    \
            statement;                          \
            leave_child();                      \
        }                                       \
        check_child(__FILE__, __LINE__, words); \
    } while (0)

/// One row of a table of cases.
struct text_case {
    const char *input;
    const char *expected;
};

void check_text(const char *file, int line, const char *got, const char *expected);
void check_json(const char *file, int line, const tc_value *got, const char *expected);
bool enter_child(void);
_Noreturn void leave_child(void);
void check_child(const char *file, int line, const char *words);

void test_json(void);
void test_properties(void);
void test_tools(void);

#endif
