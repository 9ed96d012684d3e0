# shellcheck shell=bash
# Reports the stand-in's steps as Claude Code would: through hooks, and in a transcript.
# No text here holds a character that JSON would escape.
: "${belljar:?}"
transcript=/tmp/transcript.jsonl subagent='' count=0 calls=()

hook() {
    printf '{"session_id":"demo","cwd":"%s","transcript_path":"%s","hook_event_name":"%s"%s}' \
        "$PWD" "$transcript" "$1" "${2:+,$2}" | "$belljar" hook claude >/dev/null
}

prompt() {
    echo "user:  $1"
    hook UserPromptSubmit "\"prompt\":\"$1\""
}

think() {
    local usage="{\"input_tokens\":$((2400 + 310 * ++count)),\"output_tokens\":${#1}}"
    printf '{"type":"assistant","timestamp":%s,"message":{"id":"%s","model":"staged-model","usage":%s,"content":[{"type":"thinking","thinking":"%s"}]}}\n' \
        "$((${EPOCHREALTIME/[.,]/} / 1000))" "$count" "$usage" "$1" >>"$transcript"
}

begin() {
    calls+=("$subagent\"tool_name\":\"$1\",\"tool_input\":{$2},\"tool_use_id\":\"call-$((++count))\"")
    hook PreToolUse "${calls[-1]}"
}

finish() {
    hook "${1:-PostToolUse}" "${calls[-1]},\"tool_response\":\"\""
    unset 'calls[-1]'
}

run() {
    echo "agent: $1"
    begin Bash "\"command\":\"$1\"" || return
    if eval "$1" >/dev/null; then finish; else finish PostToolUseFailure; fi
}

edit() {
    echo "agent: editing $1"
    begin Edit "\"file_path\":\"$1\",\"old_string\":\"$2\",\"new_string\":\"$3\"" || return
    local text
    text=$(<"$1")
    printf '%s\n' "${text/"$2"/"$3"}" >"$1"
    finish
}

stop() { hook Stop; }
