# Runs a script in any language, with a `tools` command on its PATH.
# The arguments are the mark that starts each frame, the size of the script on stdin, the language, and the command.
mark=$1
size=$2
language=$3
shift 3
export TOOLCRIB_RUN="$PWD/.toolcrib"
script=$TOOLCRIB_RUN/script

# Status 125 says that the runner has failed, and not the script.
mkdir -p "$TOOLCRIB_RUN/bin" || exit 125
head -c "$size" >"$script" || exit 125
mkfifo "$TOOLCRIB_RUN/queue" || exit 125

# Any process may run the `tools` command, whatever has become of its own stdin and stderr. So the command leaves its
# request in a file, joins the queue, and reads the reply from a pipe of its own. Its process ID is the request's ID.
cat >"$TOOLCRIB_RUN/bin/tools" <<'END'
#!/bin/sh
method=$1
request_file=$TOOLCRIB_RUN/$$.request
reply_pipe=$TOOLCRIB_RUN/$$.reply
case $method in
  chain)
    subject=
    input=$2
    ;;
  value)
    subject=text
    input=-
    ;;
  *)
    subject=$2
    input=${3:-'{}'}
    ;;
esac
{
  printf '%s %s %s\t' $$ "$method" "$subject"
  if [ "$input" = - ]; then
    cat
  else
    printf %s "$input"
  fi
} >"$request_file"
mkfifo "$reply_pipe" || exit 125
echo $$ "$method" >"$TOOLCRIB_RUN/queue" || exit 125
reply=$(cat "$reply_pipe") || exit 125
rm -f "$request_file" "$reply_pipe"
case $reply in
  "$$ ok "*)
    printf '%s\n' "${reply#"$$ ok "}"
    ;;
  ?*)
    printf 'tools %s %s: %s\n' "$method" "$subject" "${reply#"$$ error "}" >&2
    exit 1
    ;;
esac
END
chmod +x "$TOOLCRIB_RUN/bin/tools"
export PATH="$TOOLCRIB_RUN/bin:$PATH"

# Writes the message in the file $1 as the frames that src/frames.rs describes. A line feed travels as the byte 0x1e,
# and each frame is small enough to be written at once.
write_frames() {
  tr '\n' '\036' <"$1" | fold -b -w 900 | while IFS= read -r frame || [ -n "$frame" ]; do
    printf '%s+%s\n' "$mark" "$frame"
  done
  printf '%s.\n' "$mark"
}

# Passes the queue's requests to the host one at a time, so that the host's next line is the reply to the last.
relay_requests() {
  export LC_ALL=C
  while read -r id method <&4; do
    write_frames "$TOOLCRIB_RUN/$id.request"
    # The host does not reply to the script's value.
    reply=
    if [ "$method" != value ]; then
      reply=$(head -n 1 <&3)
    fi
    # The reply is written in the background, since the process that asked may have been killed.
    printf %s "$reply" >"$TOOLCRIB_RUN/$id.reply" &
  done
}

# Descriptor 3 has the host's replies, and 4 is the queue. Only the relay keeps them, and the script's stdin is empty.
exec 3<&0 4<>"$TOOLCRIB_RUN/queue"
relay_requests >&2 &
exec </dev/null 3<&- 4<&-

# A shell script's value is its variable `__out`. The value is sent at the script's end, since the script may replace
# our trap, and by the trap if the script exits early. `__given` keeps it from being sent twice.
if [ "$language" = sh ] || [ "$language" = bash ]; then
  has_unsent_value='[ -n "${__out+set}" ] && [ -z "${__given-}" ]'
  send_value='printf %s "$__out" | "$TOOLCRIB_RUN/bin/tools" value'
  send_value_once="if $has_unsent_value; then $send_value; fi; __given=yes"
  # The script's status is kept in $1, which takes no variable from the script.
  run_script='. "$TOOLCRIB_RUN/script"; set -- $?'
  "$@" -c "trap '$send_value_once' EXIT; $run_script; $send_value_once; exit \$1" script
  exit
fi

# Each word of the command is taken off the front and put back at the end, with the script's path in place of `{file}`.
has_placeholder=no
for word in "$@"; do
  shift
  if [ "$word" = '{file}' ]; then
    word=$script
    has_placeholder=yes
  fi
  set -- "$@" "$word"
done
last_word=$word

if [ "$has_placeholder" = yes ]; then
  "$@"
elif [ "$last_word" = -c ] || [ "$last_word" = -e ]; then
  "$@" "$(cat "$script")"
else
  "$@" "$script"
fi
