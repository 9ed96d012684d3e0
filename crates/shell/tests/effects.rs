//! Effects as a caller with no file system gets them. No command here is ever run.

use belljar_shell::{Ecosystem, Effect, NoFiles, analyse};

fn effects(command: &str) -> Vec<Effect> {
    analyse(command, "/h/p", &NoFiles { home: "/h".as_ref(), cwd: "/h/p".as_ref() })
}

/// The arguments with which `mark` is run.
fn marks(command: &str) -> Vec<String> {
    let marks = effects(command).into_iter().filter_map(|effect| match effect {
        Effect::Run { program, arguments } if program == "mark" => Some(arguments.join("|")),
        Effect::NotUnderstood { why } => panic!("{command}: {why}"),
        _ => None,
    });
    marks.collect()
}

#[test]
fn a_command_is_found_wherever_bash_would_run_it() {
    for command in [
        "a=$(mark)",
        "a=(1 \"$(mark)\")",
        "a[$(mark)]=1",
        "echo \"${a:-\"$(mark)\"}\"",
        "echo ${a[`mark`]}",
        "echo $((1 + $(mark)))",
        "echo $( (mark) )",
        "echo $((mark) | cat)",
        "echo $(# )\nmark)",
        "echo $(case a in a) mark;; esac)",
        "echo $(cat <<A\n)\nA\nmark)",
        "echo $(cat <<A\nb\nA) `mark`",
        "echo @(a|$(mark))",
        "cat <<-A\n\t$(mark)\n\tA",
        "cat <<A\nb\nA\\\n\nmark",
        "cat <<A | mark\nb\nA",
        "cat > >(mark) 2>&-",
        "cat 3<>\"$(mark)\"",
        "{fd}>a mark",
        "[[ a == @(b|c) && -n $(mark) ]]",
        "(( $(mark) > 1 ))",
        "for ((i = $(mark); ; )) do :; done",
        "for a\ndo mark; done",
        "for a in do done; do mark; done",
        "select a in b; do mark; done",
        "case $(mark) in a) esac",
        "case a in\n(b) ;&\nif | fi)\nmark\nesac",
        "if a; then b; elif c; then d; else mark; fi > e",
        "until a; do { mark; } done",
        "function f { mark; }",
        "f-g () ( mark ); f-g",
        "coproc name { mark; }",
        "time -p mark",
        "time for a in b; do mark; done",
        "! ! mark",
        "!(mark)",
        "a |& mark &",
        "grep ^a$|mark",
        "ma\\\nrk",
        "$'\\155a'\"r\"\\k",
    ] {
        assert_eq!(marks(command), [""], "{command}");
    }
}

#[test]
fn text_is_not_a_command() {
    for command in [
        "echo '$(mark)' \"\\$(mark)\" \\`mark\\` # $(mark)",
        "cat <<'A'\n$(mark)\nA",
        "cat <<A\nmark \\$(mark)\nA",
        "case a in mark) ;; esac",
        "for mark in mark; do :; done",
        "command -v mark",
        "echo a > mark",
    ] {
        assert_eq!(marks(command), [""; 0], "{command}");
    }
}

#[test]
fn words_expand_as_in_bash() {
    for (command, arguments) in [
        ("a='x y'; mark $a \"$a\" '' $none\"\"", "x|y|x y||\u{fffd}"),
        ("mark ~ ~/a '~' a=~/b", "/h|/h/a|~|a=/h/b"),
        ("mark a{b,c}d {} {a}", "abd|acd|{}|{a}"),
        (
            "a=d/f.tar.gz; mark ${a%.*} ${a%%.*} ${a##*/} ${a/f/g}",
            "d/f.tar|d/f|f.tar.gz|d/g.tar.gz",
        ),
        ("a=(x 'y z'); a+=(w); mark \"${a[@]}\" ${a[2]}", "x|y z|w|w"),
        ("f() { shift; mark \"$@\"; }; f a b c", "b|c"),
        ("a=1; (a=2); a=3 true; echo | a=4; mark $a", "1"),
        ("cd a; cd ../b; mark $PWD $(dirname $OLDPWD)", "/h/p/b|/h/p"),
        ("sh -c 'mark $1' sh a", "a"),
        ("printf '%s\\n' a b | xargs mark", "a|b"),
    ] {
        assert_eq!(marks(command), [arguments], "{command}");
    }
}

#[test]
fn installs_name_their_packages_as_written() {
    use Ecosystem::{Cargo, Go, Npm, Pypi};
    for (command, ecosystem, packages) in [
        ("npm --prefix web i -D a@^1.0.0 '@b/c@latest'", Npm, "a@^1.0.0 @b/c@latest"),
        ("pnpm --filter web add a", Npm, "a"),
        ("yarn workspace api add a", Npm, "a"),
        ("npm ci", Npm, ""),
        ("npm link a @b/c", Npm, "a @b/c"),
        ("npm i --tag 1.2.3 a @b/c d@2 ./e", Npm, "a@1.2.3 @b/c@1.2.3 d@2 ./e"),
        ("yarn set resolution @b/c@npm:^1 npm:1.2.3", Npm, "@b/c@npm:1.2.3"),
        ("npx -y a@1 -p b", Npm, "a@1"),
        ("pnpm dlx --package=a b", Npm, "a"),
        ("python3 -m pip install -r r.txt a==1.0.0 'b[c]>=2'", Pypi, "a==1.0.0 b[c]>=2"),
        ("sudo uv pip install a", Pypi, "a"),
        ("uvx --from a b", Pypi, "a"),
        ("cargo +stable install a --version 1", Cargo, "a@1"),
        ("go run example.com/a@v1 b", Go, "example.com/a@v1"),
    ] {
        let is_expected = |effect: &Effect| matches!(effect, Effect::Install(it) if it.ecosystem == ecosystem && it.packages.join(" ") == packages);
        assert!(effects(command).iter().any(is_expected), "{command}");
    }
    for command in
        ["npm run install", "yarn link a", "go fmt .", "npm install --dry-run a", "echo npm i a"]
    {
        let installs = |effect: &Effect| matches!(effect, Effect::Install(_));
        assert!(!effects(command).iter().any(installs), "{command}");
    }
}
