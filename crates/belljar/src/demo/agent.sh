# shellcheck shell=bash
# Stands in for a coding agent: it edits the project, and installs a package as npm would.
echo "agent: adding colours to greet.js"
echo 'console.log(require("tiny-colors").green("hello"));' >greet.js
echo "agent: npm install tiny-colors"
npm_package_name=tiny-colors npm_lifecycle_event=postinstall node_modules/tiny-colors/postinstall.sh
echo "agent: done"
