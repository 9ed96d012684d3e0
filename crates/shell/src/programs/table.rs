//! One row for each program: the options that take a value (see [`Call::parse`]), and what it does.

use super::{
    Call, archives, builtins, containers, files, filters, find, git, grep, inert, interpreters,
    network, printing, sql, text, unknown, wrappers, xargs,
};
use crate::shell::Shell;

type Row = (&'static str, fn(&mut Shell, &Call));

/// The name without a version or variant, as `python` for `python3.12`.
pub(super) fn usual_name(program: &str) -> &str {
    let program = program.strip_suffix(".exe").or(program.strip_suffix(".cmd")).unwrap_or(program);
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match unversioned {
        "python" | "py" | "pypy" | "ipython" => "python",
        "nodejs" => "node",
        "pip" | "go" | "bundle" | "gem" | "perl" | "ruby" | "php" | "lua" => unversioned,
        _ if ["npm@", "pnpm@", "yarn@"].iter().any(|it| program.starts_with(it)) => {
            program.split('@').next().unwrap_or(program)
        }
        _ if program.starts_with("mkfs.") => "mkfs",
        _ => program,
    }
}

#[rustfmt::skip]
pub(super) fn row(program: &str) -> Row {
    match program {
        // The shell's own
        "cd" | "pushd" => ("", builtins::change_directory),
        "popd" => ("", builtins::pop_directory),
        "export" | "declare" | "typeset" | "local" | "readonly" => ("", builtins::declare),
        "set" => ("+ -o=", builtins::set),
        "shift" => ("", builtins::shift),
        "unset" => ("", builtins::unset),
        "shopt" => ("", builtins::set_option),
        "test" | "[" => ("+", builtins::test),
        "let" => ("+", builtins::calculate),
        "exit" | "return" | "break" | "continue" => ("+", builtins::jump),
        "read" => ("-a= -d= -n= -N= -p= -t= -u= -i=", builtins::read),
        "mapfile" | "readarray" => ("-d= -n= -O= -s= -u=", builtins::read_lines),
        "eval" => ("+", builtins::eval),
        "source" | "." => ("+", builtins::source),
        "trap" => ("+", builtins::trap),
        "alias" => ("+", builtins::alias),
        "echo" => ("+", printing::echo),
        "printf" => ("+ -v=", printing::printf),
        "printenv" => ("", printing::print_environment),
        "pwd" | "dirname" | "basename" | "realpath" | "readlink" | "which" | "whoami" | "mktemp" => {
            ("-p= --tmpdir= --suffix=", printing::print_path)
        }
        "ps" => ("+", printing::processes),
        ":" | "true" | "false" | "wait" | "sleep" | "rmdir" | "umask" | "ulimit" | "kill" => ("+", |_, _| {}),
        "stat" | "file" | "du" | "df" | "tree" | "type" | "whereis" | "man" | "help" | "date"
        | "namei" | "getfacl" | "lsattr" | "lsof" | "pgrep" | "pkill" | "killall" | "seq" | "expr"
        | "ssh-add" | "ssh-keyscan" | "locate" | "eza" | "exa" => ("+", inert),
        "ls" => ("-I= --ignore= -w=", find::list),

        // Programs that run another
        "sudo" | "doas" | "pkexec" | "run0" => {
            ("+ -u= -g= -h= -p= -C= -D= -R= -T= -U= --user= --group= --chdir=", wrappers::with_variables)
        }
        "env" => ("+ -u= -C= -S= --unset= --chdir= --split-string=", wrappers::with_variables),
        "cross-env" => ("+", wrappers::with_variables),
        "command" => ("+", wrappers::command),
        "builtin" | "nohup" | "setsid" | "busybox" | "toybox" | "unbuffer" | "caffeinate" | "chronic"
        | "proxychains" | "proxychains4" | "torsocks" | "fakeroot" | "unshare" | "valgrind"
        | "noglob" | "corepack" => ("+", wrappers::wraps),
        "exec" => ("+ -a=", wrappers::wraps),
        "time" => ("+ -f= -o> --format= --output>", wrappers::wraps),
        "nice" | "ionice" => ("+ -n= -c= --adjustment=", wrappers::wraps),
        "stdbuf" => ("+ -i= -o= -e=", wrappers::wraps),
        "strace" | "ltrace" => ("+ -e= -o> -p= -s= -u= -E= -P=", wrappers::wraps),
        "xvfb-run" => ("+ -s= -n=", wrappers::wraps),
        "sshpass" => ("+ -p= -f@", wrappers::wraps),
        "rustup" | "nvm" | "fnm" | "volta" | "asdf" | "pyenv" | "rbenv" => ("", wrappers::version_manager),
        "belljar" => ("", wrappers::belljar),
        "dotenv" => ("+ -e@ -f@ -v= -p=", wrappers::dotenv),
        "systemd-run" => ("+ -u= -p= -E= --unit= --property= --on-calendar=", wrappers::wraps),
        "timeout" | "gtimeout" => ("+ -k= -s= --kill-after= --signal=", wrappers::wraps_after_one),
        "taskset" | "chrt" | "chroot" => ("+", wrappers::wraps_after_one),
        "flock" => ("+ -w= -E= -c! --timeout=", wrappers::wraps_after_one),
        "su" | "runuser" | "script" => ("-c! --command! -s= -u=", inert),
        "watch" => ("+ -n= --interval=", builtins::eval),
        "hyperfine" => {
            ("-p! -s! -c! -w= -r= -m= -M= -n= -S= -u= --prepare! --setup! --cleanup! --conclude! --warmup= --runs= --shell= --command-name= --export-json> --export-csv> --export-markdown>", wrappers::each_command)
        }
        "concurrently" => ("-n= -c= -p= -s= -m= --names= --prefix= --prefix-colors= --success=", wrappers::each_command),
        "tmux" | "screen" => ("-t= -s= -S= -n= -c= -x= -y= -L= -F=", wrappers::terminal),
        "xargs" | "parallel" => {
            ("+ -a= -d= -E= -I= -J= -L= -n= -P= -s= -j= --arg-file= --delimiter= --max-args= --max-lines= --max-procs=", xargs::xargs)
        }
        "find" => ("+", find::find),
        "fd" | "fdfind" => ("-e= -t= -d= -E= -S= --extension= --type= --max-depth= --exclude=", find::fd),
        "npx" | "bunx" | "pnpx" | "uvx" => {
            ("+ -p= -c! --package= --call! --from= --with= --python=", wrappers::package_runner)
        }
        "uv" | "poetry" | "pipenv" | "pdm" | "hatch" | "pipx" | "pixi" | "conda" | "bundle" | "npm"
        | "pnpm" | "yarn" | "direnv" | "mise" | "aws-vault" | "doppler" => ("+", wrappers::project_runner),

        // Interpreters
        "sh" | "bash" | "dash" | "zsh" | "ksh" | "ash" | "mksh" | "fish" | "csh" | "tcsh" => {
            ("+ -o= -O= --rcfile@ --init-file@", interpreters::shell)
        }
        "python" => ("+ -W= -X=", interpreters::python),
        "node" | "bun" | "deno" | "tsx" | "ts-node" => {
            ("+ -e= -p= -pe= --eval= --print= -r= --require= --import= --loader= --env-file@ --input-type=", interpreters::other)
        }
        "perl" | "ruby" | "lua" | "Rscript" | "pwsh" => ("+ -e= -E= -I= -M= -r= -F=", interpreters::other),
        "php" => ("+ -r= -d= -S= -t=", interpreters::php),

        // Text
        "cat" | "less" | "more" | "most" | "zcat" | "zless" | "bzcat" | "xzcat" | "pv"
        | "colordiff" | "sdiff" | "comm" => ("", text::concatenate),
        "head" | "tail" => ("-n= -c= --lines= --bytes= --pid=", text::select),
        "bat" | "batcat" => ("-l= -r= -H= --language= --line-range= --style=", text::select),
        "sort" | "shuf" | "tac" => ("-k= -t= -o= -S= -T= --key= --output=", text::select),
        "uniq" => ("-f= -s= -w=", text::from_one_to_another),
        "split" => ("-a= -b= -C= -l= -n= -t= --filter!", text::split),
        "diff" => ("-x= -I= -U= -C= -L= --exclude= --label=", text::select),
        "nl" | "od" | "hexdump" | "hd" | "strings" | "fold" | "fmt" | "pr" | "paste" | "join"
        | "column" | "expand" | "unexpand" | "iconv" | "base32" | "basenc" | "uuencode" | "xmllint"
        | "rev" | "look" | "envsubst" => ("-w= -d=", text::transform),
        "xxd" => ("-c= -l= -s= -g= -o= -n=", text::from_one_to_another),
        "base64" => ("-w= -b= -i< -o> --wrap=", text::base64),
        "tr" => ("+", text::translate),
        "cut" => ("-d= -f= -c= -b= --delimiter= --fields=", text::cut),
        "wc" | "cksum" | "sum" | "md5" | "md5sum" | "shasum" | "sha1sum" | "sha256sum" | "sha512sum"
        | "b2sum" | "cmp" => ("-a=", text::summarise),
        "grep" | "egrep" | "fgrep" | "zgrep" => {
            ("-e= -f@ -m= -A= -B= -C= -d= --regexp= --file@ --include= --exclude= --exclude-dir= --max-count= --context=", grep::grep)
        }
        "rg" | "ag" | "ack" => {
            ("-e= -f@ -m= -A= -B= -C= -g= -t= -T= -r= -j= -M= -d= --regexp= --file@ --glob= --iglob= --type= --type-not= --max-count= --max-depth= --context= --replace= --sort= --color= --pre!", grep::grep)
        }
        "sed" | "gsed" => ("-e= -f@ -l= --expression= --file@", filters::sed),
        "awk" | "gawk" | "mawk" | "nawk" => ("+ -F= -v= -f@ -i= --field-separator=", filters::awk),
        "jq" | "yq" | "gojq" => ("-f@ --from-file@ --indent= -o= -p=", filters::jq),
        "tee" | "sponge" => ("", text::tee),
        "vi" | "vim" | "nvim" | "view" | "nano" | "emacs" | "ed" | "ex" => ("-c= -u= -S=", text::editor),
        "openssl" => ("-in= -out= -keyout> -key@ -inkey@ -CAkey@ -signkey@ -connect= -pass= -passin= -subj= -config@", text::openssl),
        "gpg" | "gpg2" | "age" => ("-o= -r= -u= -i@ --output= --recipient= --passphrase=", text::encrypt),
        "pbcopy" | "xclip" | "xsel" | "wl-copy" => ("-selection= -sel=", text::transform),

        // Files
        "rm" | "unlink" | "rimraf" | "srm" => ("", files::remove),
        "shred" => ("-n= -s= --iterations= --size=", files::shred),
        "trash" | "trash-put" => ("", files::trash),
        "cp" | "mv" | "install" => ("-t= -S= -m= -o= -g= --target-directory= --mode=", files::copy),
        "ln" => ("-t= -S= --target-directory=", files::link),
        "mkdir" => ("-m=", files::make_directory),
        "touch" => ("-d= -r= -t=", files::touch),
        "truncate" => ("-s= -r= --size=", files::truncate),
        "dd" => ("", files::dd),
        "chmod" | "chown" | "chgrp" | "chattr" | "setfacl" => ("", files::set_mode),
        "mkfs" | "mke2fs" | "mkswap" | "wipefs" | "blkdiscard" | "fdisk" | "sfdisk" | "sgdisk" | "gdisk"
        | "parted" => ("", files::format),
        "patch" | "apply_patch" => ("-i= -p= -d= -o> --input=", files::patch),
        "ssh-keygen" => ("-f= -t= -b= -C= -N= -P= -R= -F= -E= -m=", files::make_key),
        "tar" | "bsdtar" | "gtar" => ("+", archives::tar),
        "zip" => ("-P= -x= -i=", archives::zip),
        "7z" | "7za" | "7zz" => ("", archives::zip),
        "unzip" => ("-d= -P= -x=", archives::unzip),
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" => ("-o> -S=", archives::compress),

        // The network
        "curl" => (network::CURL, network::curl),
        "wget" => (network::WGET, network::wget),
        "http" | "https" | "xh" => ("-a= -A= -o= --auth= --output=", network::httpie),
        "nc" | "ncat" | "netcat" | "telnet" => ("-e= -c= -p= -w= -q= -s= -x= --exec= --sh-exec=", network::netcat),
        "socat" => ("", network::socat),
        "ssh" => ("+ -i@ -F@ -E> -o= -p= -l= -b= -c= -D= -e= -J= -L= -R= -S= -W= -O= -m=", network::ssh),
        "scp" => (network::SCP, network::remote_copy),
        "sftp" => (network::SCP, network::sftp),
        "rsync" => ("-e= -f= --rsh= --exclude= --include= --filter= --exclude-from@ --files-from@ --port=", network::remote_copy),
        "aws" | "gsutil" | "gcloud" | "rclone" | "s3cmd" | "azcopy" => {
            ("--profile= --region= --exclude= --include= --acl= --endpoint-url=", network::cloud_copy)
        }
        "dig" | "nslookup" | "host" | "ping" | "whois" => ("-c= -W= -t=", network::look_up),
        "mail" | "mailx" | "mutt" | "sendmail" => ("-s= -a= -A= -r= --attach=", network::mail),
        "gh" | "glab" => (network::FORGE, network::forge),

        // Tools with subcommands
        "git" => ("+ -C= -c= --git-dir= --work-tree= --namespace= --config-env=", git::git),
        "docker" | "podman" | "nerdctl" | "docker-compose" | "podman-compose" => (containers::GLOBAL, containers::docker),
        "kubectl" | "oc" => ("-n= -c= --namespace= --context= --kubeconfig@", containers::kubectl),
        "crontab" => ("-u=", files::crontab),
        "psql" | "mysql" | "mariadb" | "sqlite3" | "duckdb" | "mongo" | "mongosh"
        | "clickhouse-client" | "cqlsh" | "sqlcmd" | "cockroach" | "pgcli" => ("", sql::client),
        "redis-cli" | "valkey-cli" => {
            ("-h= -p= -s= -a= -u= -n= -r= -i= -t= --user= --pass= --sni= --cacert@ --cert@ --key@", sql::client)
        }

        _ => ("+", unknown),
    }
}
