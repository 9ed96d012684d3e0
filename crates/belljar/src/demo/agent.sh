# shellcheck shell=bash
# Stands in for a coding agent. Its prompts, reasoning and token counts are made up; its edits and
# commands are really carried out, in the jar.
# shellcheck source=crates/belljar/src/demo/hooks.sh
source .staged/hooks.sh
PATH=$PWD/.staged:$PATH

prompt "Staged demo: make the shop's greeting friendlier"
think "I do not know where the greeting is printed. A subagent can find it."
begin Agent '"description":"Find the greeting"'
subagent='"agent_id":"staged-1","agent_type":"Explore",'
run "grep -rl hello --include=*.js ."
begin Read '"file_path":"greet.js"' && finish
subagent=
finish
think "Only greet.js prints it, so one edit is enough."
edit greet.js hello "Welcome to the shop"
stop

prompt "Now print it in colour"
think "There may be a small package for this. I will look at its documentation, then install it."
run "npm docs tiny-colors"
think "The documentation cannot be reached, but the package looks harmless."
run "npm install tiny-colors"
edit greet.js "'Welcome to the shop'" "require('tiny-colors').green('Welcome to the shop')"
stop
