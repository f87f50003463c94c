#include <assert.h>
#include <string.h>
#include <toolcrib.h>

int main(void) {
    tc_value *greeting = tc_test_call("greet", TC_JSON({"name": "Grace"}));
    assert(strcmp(tc_as_string(greeting), "Hello, Grace!") == 0);

    return tc_test_examples() ? 0 : 1;
}
