# Runs a script in any language, with a `tools` command on its PATH.
# Arguments: the mark, the size of the script on stdin, the language, and the command.
mark=$1 size=$2 language=$3
shift 3
export TOOLCRIB_RUN="$PWD/.toolcrib"
script=$TOOLCRIB_RUN/script
mkdir -p "$TOOLCRIB_RUN/bin" && head -c "$size" >"$script" && mkfifo "$TOOLCRIB_RUN/queue" || exit 125

# Any process may run it, whatever has become of its own stdin and stderr. It leaves its request in a
# file, joins the queue, and reads the answer from a pipe of its own.
cat >"$TOOLCRIB_RUN/bin/tools" <<'END'
#!/bin/sh
own=$TOOLCRIB_RUN/$$
case $1 in
  chain) subject= input=$2 ;;
  value) subject=text input=- ;;
  *) subject=$2 input=${3:-'{}'} ;;
esac
{
  printf '%s %s %s\t' $$ "$1" "$subject"
  if [ "$input" = - ]; then cat; else printf %s "$input"; fi
} >"$own.request"
mkfifo "$own.reply" && echo $$ "$1" >"$TOOLCRIB_RUN/queue" && reply=$(cat "$own.reply") || exit 125
rm -f "$own.request" "$own.reply"
case $reply in
  "$$ ok "*) printf '%s\n' "${reply#"$$ ok "}" ;;
  ?*) printf 'tools %s %s: %s\n' "$1" "$subject" "${reply#"$$ error "}" >&2 && exit 1 ;;
esac
END
chmod +x "$TOOLCRIB_RUN/bin/tools"
export PATH="$TOOLCRIB_RUN/bin:$PATH"

# Passes on one request at a time, so that the next line on stdin is its answer.
relay() {
  export LC_ALL=C
  while read -r id method <&4; do
    tr '\n' '\036' <"$TOOLCRIB_RUN/$id.request" | fold -b -w 900 | while IFS= read -r piece || [ -n "$piece" ]; do
      printf '%s+%s\n' "$mark" "$piece"
    done
    printf '%s.\n' "$mark"
    reply=
    [ "$method" = value ] || reply=$(head -n 1 <&3)
    # In the background, since whoever asked may have been killed.
    printf %s "$reply" >"$TOOLCRIB_RUN/$id.reply" &
  done
}
exec 3<&0 4<>"$TOOLCRIB_RUN/queue"
relay >&2 &
exec </dev/null 3<&- 4<&-

# The value is given at the script's end or else by a trap, since a trap of the script's own replaces ours.
give='[ -z "${__out+set}" ] || [ -n "${__given-}" ] || printf %s "$__out" | "$TOOLCRIB_RUN/bin/tools" value; __given=yes'
case $language in
  sh | bash) "$@" -c "trap '$give' EXIT; . \"\$TOOLCRIB_RUN/script\"; set -- \$?; $give; exit \$1" script; exit ;;
esac
for word; do
  shift
  if [ "$word" = '{file}' ]; then word=$script placed=yes; fi
  set -- "$@" "$word"
done
case ${placed-no}:$word in
  yes:*) "$@" ;;
  no:-c | no:-e) "$@" "$(cat "$script")" ;;
  *) "$@" "$script" ;;
esac
