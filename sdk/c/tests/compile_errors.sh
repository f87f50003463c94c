# A type that the SDK does not have must not compile, even with warnings off. The arguments are the compiler.
compiler="$*"

compiles() {
    printf '#include <toolcrib.h>\nconst tc_type *input = TC_OBJECT(TC_FIELD("a", %s, "A."));\n' "$1" |
        $compiler -std=c11 -w -Iinclude -fsyntax-only -xc - 2>/dev/null
}

if ! compiles 'TC_ARRAY(TC_STRING)'; then
    echo 'FAILED: a known type does not compile'
    exit 1
fi
for type in TC_DATE float 0 '"string"' TC_KIND_STRING 'TC_ARRAY(0)' 'TC_MAP(TC_STRING)'; do
    if compiles "$type"; then
        echo "FAILED: the type $type compiles"
        exit 1
    fi
done
