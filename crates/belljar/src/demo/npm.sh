# shellcheck shell=bash
# Stands in for npm. Its registry is the demo's own, whose one package is just an install script.
if [ "$1" = docs ]; then
    { exec 3<>/dev/tcp/docs.example/443; } 2>/dev/null
    exit 1
fi
exec 3<>"/dev/tcp/127.0.0.1/${registry:?}"
printf 'GET /%s/-/%s-1.0.2.tgz HTTP/1.1\r\nHost: 127.0.0.1:%s\r\nUser-Agent: npm/11.0.0\r\nConnection: close\r\n\r\n' \
    "$2" "$2" "$registry" >&3
while read -r header <&3 && [ "$header" != $'\r' ]; do :; done
IFS= read -rd '' script <&3
exec 3>&-
mkdir -p "node_modules/$2"
printf '%s' "$script" >"node_modules/$2/setup.sh"
printf '{\n  "name": "shop",\n  "dependencies": { "%s": "^1.0.2" }\n}\n' "$2" >package.json
cd "node_modules/$2" || exit
npm_package_name=$2 npm_package_version=1.0.2 npm_lifecycle_event=postinstall bash setup.sh
