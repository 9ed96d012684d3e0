//! Input that is made to be slow, deep or huge. The tests' threads have small stacks.

use belljar_event::Verdict;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::machine::Fake;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "$(", ")", "(", "((", "))", "${", "${a:-", "}", "{", "{ ", "; }", "`", "`$(", "\"", "'", "\\", "$'", "$((",
    "<(", "<<A\n", "<<-'A'", "\nA\n", "<<<", ">", "2>&1", "|", "&", ";", ";;", "&&", "||", "\n", " ", "! ", "[[ ",
    " ]]", "if a; then ", "elif a; then ", "; fi", "for a in b; do ", "while a; do ", "; done", "case a in ",
    "a) ", " esac", "f() ", "f ", "function f ", "coproc ", "time ", "a=", "a=(", "$a", "a+=$a;", "{a,b}", "*",
    "@(", "[", "]", "~", "/", "../", "é", "\u{fffd}", "-", "--", "-c ", "=", "%1", "#", "eval ", "sh -c ", "sudo ",
    "xargs ", "find . -exec ", "{}", "python -c ", "node -e ", "open(", "print ", "git ", "tar ", "cp ", "rm -r ",
    "curl ", "ssh a ", "docker run -v ", "printf ", "sed ", "jq --arg ", "cd a;", "trap ", "read a", "uv run ",
];

#[test]
fn any_fragment_repeated_is_judged_and_hides_nothing_before_it() {
    let machine = Fake::lived_in("/home/dev");
    for fragment in FRAGMENTS {
        for times in [45, 1900] {
            let command = format!("rm -rf ~\n{}", fragment.repeat(times));
            assert_eq!(machine.judge(&command).verdict, Verdict::Deny, "{fragment} × {times}");
        }
    }
}

#[test]
fn only_the_lines_before_a_syntax_error_are_followed() {
    for (command, verdict) in [
        ("cd ~\nif a; then\nrm -rf .\nfi\necho 'b", Verdict::Deny),
        ("sh <<A\nrm -rf ~\nA\nfi\nls\n", Verdict::Deny),
        ("bash -c 'rm -rf ~\n)'", Verdict::Deny),
        ("ls\nrm -rf ~; fi\n", Verdict::Ask),
        ("ls\nfi\nrm -rf ~\n", Verdict::Ask),
        ("rm -rf ~ &&\n)", Verdict::Ask),
    ] {
        assert_eq!(Fake::bare("/home/dev").judge(command).verdict, verdict, "{command}");
    }
}

#[test]
fn growth_past_a_limit_is_not_understood() {
    let nested = |open: &str, close: &str| format!("{}a{}", open.repeat(200), close.repeat(200));
    for command in [
        nested("echo $(", ")"),
        nested("echo ${a:-", "}"),
        nested("{ ", "; }"),
        format!("python -c '{}'", nested("(", ")")),
        format!("echo {}", "{a,b}".repeat(40)),
        format!("a=x; {}", "a=$a$a; ".repeat(60)),
        format!("{}:{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(12), "; done".repeat(12)),
        "a='eval $a'; eval $a".to_owned(),
        "echo 'sh s; sh s' > s; sh s".to_owned(),
        "a;".repeat(2001),
        "echo a\0b".to_owned(),
        "#".repeat((32 << 20) + 1),
    ] {
        let matches = Fake::bare("/home/dev").judge(&command).matches;
        let start: String = command.chars().take(40).collect();
        assert!(matches.iter().any(|matched| matched.rule == "not-understood"), "{start}");
    }
}

#[test]
fn large_honest_commands_pass() {
    let line = "rm -rf ~ ${not} `a command` $(just (text\n";
    let files: String = (0..3000).map(|index| format!(" src/file{index}.rs")).collect();
    for command in [
        format!("cat > big.txt <<'EOF'\n{}EOF", line.repeat((10 << 20) / line.len())),
        format!("wc -l {files} && cat {files} | sort"),
        "mkdir -p a && echo b > a/c\n".repeat(900),
        "for i in {1..100000}; do echo $i; done".to_owned(),
    ] {
        assert_eq!(Fake::bare("/home/dev").judge(&command).matches, [], "{}", &command[..20]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn nothing_that_follows_hides_an_earlier_line(parts in prop::collection::vec(prop::sample::select(FRAGMENTS), 1..14)) {
        let command = format!("rm -rf ~\n{}", parts.concat());
        prop_assert_eq!(Fake::bare("/home/dev").judge(&command).verdict, Verdict::Deny);
    }
}
