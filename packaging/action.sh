#!/usr/bin/env bash
# The steps of the GitHub Action in action.yml.
set -euo pipefail
# Outside the workspace, which the jar can write.
prefix=$RUNNER_TEMP/belljar
belljar=$prefix/bin/belljar

set_up() {
    if [ -n "$BINARY" ]; then
        install -Dm755 "$BINARY" "$belljar"
    else
        local here version
        here=$(dirname "$0")
        version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$here/../Cargo.toml")
        sed "s|@RELEASES@|$GITHUB_SERVER_URL/$REPOSITORY/releases/download|" "$here/install.sh" |
            sh -s -- --version "$version" --require-signature --prefix "$prefix"
    fi
    echo "$prefix/bin" >>"$GITHUB_PATH"
    if grep -qsx 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns; then
        sudo "$belljar" apparmor
    fi
}

run() {
    # A store of its own, so that the gate cannot pass on an earlier session of this runner's.
    XDG_STATE_HOME=$(mktemp -d "$RUNNER_TEMP/belljar-state.XXXXXX")
    export XDG_STATE_HOME
    local status=0 gate=0 flags token words=()
    # As words, so that belljar sees which agent it is, and nothing after an && runs outside.
    if ! bash -nc "words=($BELLJAR_COMMAND)" 2>/dev/null; then
        echo "::error::run takes one command. Put a script inside bash -c '...'."
        exit 2
    fi
    eval "words=($BELLJAR_COMMAND)"
    read -rd '' -a flags <<<"$BELLJAR_FLAGS" || true
    # What the agent prints must not be taken for workflow commands.
    token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
    echo "::stop-commands::$token"
    "$belljar" intel sync || echo "The threat feeds could not be fetched."
    "$belljar" run --profile "$BELLJAR_PROFILE" "${flags[@]}" -- "${words[@]}" || status=$?
    printf '\n::%s::\n' "$token"
    "$belljar" check --fail-on "$BELLJAR_FAIL_ON" --format github >>"$GITHUB_STEP_SUMMARY" || gate=$?
    "$belljar" report --html >"$RUNNER_TEMP/belljar-report.html" || true
    [ "$gate" = 0 ] || echo "::error::belljar check did not pass. The job's summary says why."
    exit $((gate ? gate : status))
}

case $1 in
install) set_up ;;
run) run ;;
esac
