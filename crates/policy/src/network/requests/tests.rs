use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FETCH: &str = "application/x-git-upload-pack-request";
const JSON: &str = "application/json";

fn policy(rules: &[&str]) -> NetworkPolicy {
    let requests = rules.iter().map(|rule| rule.parse().unwrap()).collect();
    NetworkPolicy { requests, code_hosts: true, ..NetworkPolicy::default() }
}

/// Judges `METHOD HOST/TARGET`, for which `registry.test` is a registry. Returns "" if it passes,
/// the rule that is offered, or "unclear".
fn judge_as(policy: &NetworkPolicy, line: &str, change: impl FnOnce(&mut Request)) -> String {
    let (method, address) = line.split_once(' ').unwrap();
    let (host, target) = address.split_at(address.find('/').unwrap());
    let (path, query) = target.split_once('?').map_or((target, None), |(a, b)| (a, Some(b)));
    let mut request = Request {
        host: &host.parse().unwrap(),
        port: 443,
        method,
        overrides: overrides([].into_iter(), query),
        path,
        query,
        content_type: if path.ends_with("git-upload-pack") { FETCH } else { JSON },
        has_body: !reads::is_reading(method),
        is_websocket: false,
        body: None,
    };
    change(&mut request);
    match policy.judge_request(&request, host == "registry.test") {
        Ok(()) => String::new(),
        Err(Refusal::RequestNotAllowed(rule)) => rule,
        Err(_) => "unclear".to_owned(),
    }
}

fn check(rules: &[&str], table: &[(&str, &str)]) {
    for (line, expected) in table {
        assert_eq!(judge_as(&policy(rules), line, |_| {}), *expected, "{line}");
    }
}

#[test]
fn a_registry_gives_downloads_and_audits_and_takes_nothing() {
    #[rustfmt::skip]
    check(&[], &[
        ("GET registry.test/@scope%2fname", ""),
        ("HEAD registry.test/simple/../files/a.whl", ""),
        ("POST registry.test/api/npm/all/-/npm/v1/security/advisories/bulk", ""),
        ("POST registry.test/-/npm/v1/security/audits/quick", ""),
        ("POST registry.test/index/git-upload-pack", ""),
        ("PUT registry.test/@scope%2fname", "PUT registry.test/@scope%2Fname"),
        ("PUT registry.test/-/npm/v1/security/audits", "PUT registry.test/-/npm/v1/security/audits"),
        ("POST registry.test/legacy/", "POST registry.test/legacy"),
        ("POST registry.test/legacy%3F/-/npm/v1/security/audits", "POST registry.test/legacy%3F/-/npm/v1/security/audits"),
        ("PUT registry.test/api/v1/crates/new", "PUT registry.test/api/v1/crates/new"),
    ]);
}

#[test]
fn code_hosts_are_readable_and_a_write_is_offered_its_repository() {
    #[rustfmt::skip]
    check(&[], &[
        ("GET github.com/o/r.git/info/refs?service=git-upload-pack", ""),
        ("POST github.com/o/r.git/git-upload-pack", ""),
        ("POST gitlab.com/g/api/r.git/git-upload-pack", ""),
        ("GET raw.githubusercontent.com/o/r/main/a", ""),
        ("GET github.com/o/r.git/info/refs?service=git-receive-pack", "github.com/o/r"),
        ("POST gitlab.com/g/s/r.git/git-receive-pack", "gitlab.com/g/s/r"),
        ("POST api.github.com/repos/o/r/issues", "github.com/o/r"),
        ("POST api.github.com/gists", "POST api.github.com/gists"),
        ("POST api.github.com/repos/o/git-upload-pack", "github.com/o/git-upload-pack"),
        ("POST gitlab.com/api/v4/projects/g%2Fr/repository/files/git-upload-pack", "gitlab.com/g/r"),
        ("POST github.com/-/npm/v1/security/audits", "POST github.com/-/npm/v1/security/audits"),
        ("GET api.github.com/user?_method=delete", "DELETE api.github.com/user"),
        ("get github.com/o", "unclear"),
    ]);
}

#[test]
fn a_repository_grant_covers_that_repository_alone() {
    #[rustfmt::skip]
    check(&["https://github.com/Own/repo.git", "gitlab.com/g/r"], &[
        ("GET github.com/own/repo/info/refs?service=git-receive-pack", ""),
        ("POST github.com/own/Repo.git/git-receive-pack", ""),
        ("POST api.github.com/repos/own/repo/pulls", ""),
        ("POST uploads.github.com/repos/own/repo/releases/1/assets?name=a", ""),
        ("PUT gitlab.com/api/v4/projects/g%2Fr/repository/files/a%2Fb", ""),
        ("POST github.com/own/repo2.git/git-receive-pack", "github.com/own/repo2"),
        ("POST api.github.com/repos/own/other/pulls", "github.com/own/other"),
        ("POST gitlab.com/api/v4/projects/g%2Fr2/issues", "gitlab.com/g/r2"),
        ("POST api.github.com/user/repos", "POST api.github.com/user/repos"),
    ]);
}

#[test]
fn no_spelling_of_a_path_leads_out_of_a_rule() {
    let policy = policy(&["POST a.test/in", "POST a.test/to/*/notes"]);
    #[rustfmt::skip]
    let outside = [
        "/in/../out", "/in/%2e%2E/out", "/in/..%2fout", "/in/%252e%252e/out", "/in/..;/out",
        "/in/..\\out", "/in/..%20/out", "/in/%c0%ae%c0%ae/out", "/in/..%00/out", "/in%2f", "//in",
        "/IN", "/inn", "/in;x", "/out/in", "/to/x%2Fadmin%3F/notes", "/to//notes", "/to/x",
        "/in/%25252525252e%25252525252e/out",
    ];
    for path in outside {
        assert_ne!(judge_as(&policy, &format!("POST a.test{path}"), |_| {}), "", "{path}");
    }
    for path in ["/in", "/in/", "/%69n/a%2Fb?c=..", "/in/a...b/.hidden", "/to/x/notes/1"] {
        assert_eq!(judge_as(&policy, &format!("POST a.test{path}"), |_| {}), "", "{path}");
    }
}

#[test]
fn a_read_carries_nothing_and_poses_as_nothing_else() {
    let policy = policy(&["GET a.test", "read b.test/r"]);
    let get = |change: fn(&mut Request)| judge_as(&policy, "GET a.test/x", change);
    assert_eq!(get(|it| it.method = "HEAD"), "");
    assert_eq!(get(|it| it.has_body = true), "POST a.test/x");
    assert_eq!(get(|it| it.is_websocket = true), "WEBSOCKET a.test/x");
    assert_eq!(get(|it| it.overrides = vec![" put".into()]), "PUT a.test/x");
    let fetch =
        |change: fn(&mut Request)| judge_as(&policy, "POST b.test/r.git/git-upload-pack", change);
    assert_eq!(fetch(|_| {}), "");
    assert_ne!(fetch(|it| it.content_type = "multipart/form-data"), "");
    assert_ne!(fetch(|it| it.query = Some("content=x")), "");
    assert_ne!(fetch(|it| it.overrides = vec!["PUT".into()]), "");
    assert_ne!(fetch(|it| it.method = "READ"), "");
}

#[test]
fn asking_for_a_websocket_excuses_no_other_method() {
    let policy = policy(&["WEBSOCKET a.test/x"]);
    let upgrade = |line, has_body| {
        judge_as(&policy, line, |it| (it.is_websocket, it.has_body) = (true, has_body))
    };
    assert_eq!(upgrade("GET a.test/x", false), "");
    assert_eq!(upgrade("GET a.test/x", true), "POST a.test/x");
    assert_eq!(upgrade("DELETE a.test/x", false), "DELETE a.test/x");
}

#[test]
fn graphql_passes_only_if_it_cannot_mutate() {
    for (body, passes) in [
        (
            r#"{"query":"query{viewer{login}}","variables":{"a":"mutation"},"operationName":null}"#,
            true,
        ),
        (r#"{"query":"{__schema{mutationType{name}} viewerSubscription}"}"#, true),
        (r#"{"query":"query A{a} mutation B{b}","operationName":"B"}"#, false),
        (r#"{"query":"\u006dutation{a}"}"#, false),
        (r#"{"query":"{a}","query":"mutation{a}"}"#, false),
        (r#"{"query":"{a}","id":"stored"}"#, false),
        (r#"["{a}",{"query":"mutation{a}"},null]"#, false),
    ] {
        let line = "POST api.github.com/graphql";
        let verdict = judge_as(&policy(&[]), line, |it| it.body = Some(body.as_bytes()));
        assert_eq!(verdict, if passes { "" } else { line }, "{body}");
    }
}

#[test]
fn an_allowed_host_is_not_limited() {
    let policy = NetworkPolicy { allow: vec!["github.com".parse().unwrap()], ..policy(&[]) };
    assert_eq!(judge_as(&policy, "POST github.com/o/r/git-receive-pack", |_| {}), "");
    assert!(policy.limits(&"api.github.com".parse().unwrap(), 443));
    assert_eq!(policy.judge(&"gitlab.com".parse().unwrap(), Some(22)), Err(Refusal::NotAllowed));
}

#[test]
fn rules_fold_to_one_spelling_and_mistakes_are_named() {
    use RuleError::*;
    for (text, outcome) in [
        (" put, Post\tA.test:8443/v1/**\r", Ok("POST,PUT a.test:8443/v1")),
        ("https://a.test/o/r.git/", Ok("a.test:443/o/r")),
        ("GET *.a.test/*/%7e", Ok("GET *.a.test/*/~")),
        ("a.test/", Err(Everything)),
        ("FETCH a.test", Err(Method("FETCH".into()))),
        ("a.test/x?y", Err(Query)),
        ("a.test/v*", Err(Wildcard)),
        ("a.test/x/../y", Err(Dots)),
        ("GET localhost:80/x", Err(Host(crate::network::HostError::Loopback("80".into())))),
    ] {
        let parsed = text.parse::<RequestRule>().map(|rule| rule.to_string());
        assert_eq!(parsed, outcome.map(str::to_owned), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..ProptestConfig::default() })]

    #[test]
    fn the_rule_that_is_offered_allows_the_request(
        line in "(POST|PUT) (a[.]test|api[.]github[.]com/repos|gitlab[.]com/api/v4/projects)\
                 (/(a|B|\\.|\\*|%2F|%25|'|\\.git|git-receive-pack){0,3}){1,4}",
    ) {
        let offered = judge_as(&policy(&[]), &line, |_| {});
        if offered != "unclear" {
            prop_assert_eq!(judge_as(&policy(&[&offered]), &line, |_| {}), "");
        }
    }
}
