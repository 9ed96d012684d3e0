use std::os::unix::net::UnixListener;

use crate::scratch::{Scratch, masking};

/// Each secret file's path, with `+` if it counts as tracked.
fn secrets(scratch: &Scratch) -> Vec<String> {
    let survey = masking(&scratch.project());
    let name = |file: &belljar_workspace::SecretFile| {
        let path = file.path.strip_prefix(&scratch.root).unwrap().display();
        format!("{path}{}", if file.tracked { "+" } else { "" })
    };
    survey.secrets.iter().map(name).collect()
}

#[test]
fn secrets_are_found_in_ignored_directories_but_not_among_dependencies() {
    let scratch = Scratch::new(
        "mkdir -p local/deep node_modules/x vendor dist; printf 'local\ndist\n' >.gitignore
         touch local/deep/.env node_modules/x/.env vendor/id_rsa dist/.env test.key plain
         ln -s plain .env.local; git add test.key; git branch secrets",
    );
    let expected = ["dist/.env", "local/deep/.env", "plain", "test.key+", "vendor/id_rsa"];
    assert_eq!(secrets(&scratch), expected);
}

#[test]
fn a_masked_file_stays_masked_when_added_or_moved() {
    let scratch = Scratch::new("mkdir .kube; echo 1 >.env; echo 22 >.kube/config");
    assert_eq!(secrets(&scratch), [".env", ".kube/config"]);
    scratch.sh("git add -f .env; mv .kube node_modules");
    for _ in 0..2 {
        assert_eq!(secrets(&scratch), [".env", "node_modules/config"]);
    }
}

#[test]
fn every_kind_of_index_is_read_and_none_of_the_repositorys_code_runs() {
    for setup in [
        "git update-index --index-version 4",
        "git update-index --split-index",
        "mkdir d; touch d/f; git add d; git commit -qm d; git sparse-checkout set --sparse-index e",
        "rm -rf .git; git init -q --object-format=sha256; git add a.key",
    ] {
        let scratch = Scratch::new("touch a.key b.key; git add a.key");
        scratch.sh(setup);
        scratch.sh("git config core.fsmonitor 'touch ~/ran; false'");
        assert_eq!(secrets(&scratch), ["a.key+", "b.key"], "{setup}");
        assert!(!scratch.dirs.home.join("ran").exists());
    }
}

#[test]
fn fifos_in_place_of_gits_files_do_not_block() {
    let scratch =
        Scratch::new("touch .env; mkdir build; rm .git/index; mkfifo .git/index .gitignore");
    assert_eq!(secrets(&scratch), [".env"]);
}

#[test]
fn sockets_and_nested_git_configs_are_listed() {
    let scratch = Scratch::new("git init -q nested; touch nested/a.key; git -C nested add a.key");
    let _server = UnixListener::bind(scratch.root.join("server")).unwrap();
    let survey = scratch.project().survey().unwrap();
    assert_eq!(survey.sockets, [scratch.root.join("server")]);
    assert_eq!(
        survey.git_configs,
        [".git/config", "nested/.git/config"].map(|p| scratch.root.join(p))
    );
    assert_eq!(secrets(&scratch), ["nested/a.key+"]);
}
