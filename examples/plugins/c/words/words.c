// Small tools over words, which between them use most of the SDK.

#include <string.h>
#include <toolcrib.h>

static tc_value *count(tc_value *args) {
    int64_t words = 0, chars = 0;
    bool was_space = true;
    for (const char *at = tc_get_string(args, "text"); *at; at++) {
        bool is_space = strchr(" \t\n\f\r", *at);
        words += was_space && !is_space;
        was_space = is_space;
        // In UTF-8, each code point has one byte that is not 10xxxxxx.
        chars += (*at & 0xC0) != 0x80;
    }
    tc_value *counts = tc_object();
    tc_set(counts, "words", tc_integer(words));
    tc_set(counts, "chars", tc_integer(chars));
    return counts;
}

static tc_value *repeat(tc_value *args) {
    const char *text = tc_get_string(args, "text");
    size_t times = (size_t)tc_get_integer(args, "times");
    const char **pieces = tc_alloc(times, sizeof *pieces);
    for (size_t i = 0; i < times; i++) {
        pieces[i] = text;
        tc_progress(i + 1, times, NULL);
        tc_partial(text);
    }
    return tc_string(tc_join(pieces, times, tc_get_string(args, "separator")));
}

static tc_value *total(tc_value *args) {
    tc_value *numbers = tc_get(args, "numbers");
    int64_t sum = 0;
    for (size_t i = 0; i < tc_length(numbers); i++) {
        if (__builtin_add_overflow(sum, tc_as_integer(tc_at(numbers, i)), &sum)) {
            return tc_invalid_input("the total does not fit in 64 bits");
        }
    }
    return tc_integer(sum);
}

static tc_value *pick(tc_value *args) {
    tc_value *words = tc_get(args, "words");
    int64_t index = tc_get_integer(args, "index");
    if (index < 0 || index >= (int64_t)tc_length(words)) return tc_invalid_input("there is no word at that index");
    return tc_at(words, (size_t)index);
}

static tc_value *sign(tc_value *args) {
    return tc_string(tc_concat(tc_get_string(args, "text"), tc_get_string(tc_config(), "signature")));
}

static const tc_tool tools[] = {
    {
        .name = "count",
        .description = "Counts the words and characters in a text.",
        .run = count,
        .input = TC_OBJECT(TC_FIELD("text", TC_STRING, "The text to measure.")),
        .output = TC_OBJECT(
            TC_FIELD("words", TC_INTEGER, "How many words, split on ASCII whitespace."),
            TC_FIELD("chars", TC_INTEGER, "How many code points.")),
        .hints = TC_READ_ONLY,
        .tags = TC_TAGS("text"),
        .examples = TC_EXAMPLES({
            .title = "Two words",
            .args = TC_JSON({"text": "héllo world"}),
            .result = TC_JSON({"words": 2, "chars": 11}),
        }),
    },
    {
        .name = "repeat",
        .description = "Repeats a text, and streams each repetition.",
        .run = repeat,
        .input = TC_OBJECT(
            TC_FIELD("text", TC_STRING, "The text to repeat."),
            TC_FIELD("times", TC_RANGE(0, 100), "How often.", .fallback = TC_JSON(2)),
            TC_FIELD("separator", TC_STRING, "What goes between.", .fallback = TC_JSON(" "))),
        .output = TC_STRING,
        .examples = TC_EXAMPLES({.title = "Twice", .args = TC_JSON({"text": "ho"}), .result = TC_JSON("ho ho")}),
    },
    {
        .name = "total",
        .description = "Adds up integers, exactly to 64 bits.",
        .run = total,
        .input = TC_OBJECT(TC_FIELD("numbers", TC_ARRAY(TC_INTEGER), "The integers to add.")),
        .output = TC_INTEGER,
        .examples = TC_EXAMPLES({
            .title = "Past what a double holds",
            .args = TC_JSON({"numbers": [9007199254740993, 1]}),
            .result = TC_JSON(9007199254740994),
        }),
    },
    {
        .name = "pick",
        .description = "Picks one word from a list.",
        .run = pick,
        .input = TC_OBJECT(
            TC_FIELD("words", TC_ARRAY(TC_STRING), "The words to pick from."),
            TC_FIELD("index", TC_INTEGER, "Which one, counted from 0.")),
        .output = TC_STRING,
        .examples = TC_EXAMPLES({
            .title = "The second word",
            .args = TC_JSON({"words": ["red", "green"], "index": 1}),
            .result = TC_JSON("green"),
        }),
    },
    {
        .name = "sign",
        .description = "Adds the operator's signature to a text.",
        .run = sign,
        .input = TC_OBJECT(TC_FIELD("text", TC_STRING, "The text to sign.")),
        .output = TC_STRING,
        .examples = TC_EXAMPLES(
            {.title = "Sign a note", .args = TC_JSON({"text": "Thanks"}), .hint = "The text, then the signature."}),
    },
};

TC_PLUGIN(tools, .name = "words", .version = "0.1.0", .description = "Small tools over words",
          .config = TC_OBJECT(TC_FIELD("signature", TC_STRING, "What `sign` adds.", .fallback = TC_JSON(""))));
