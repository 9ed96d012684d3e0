use belljar_workspace::{Error, JarWritable, Project};

use crate::scratch::Scratch;

const OTHER: &str = "git clone -q . ../other";

#[test]
fn a_subdirectory_belongs_to_its_work_tree_even_once_git_is_deleted() {
    let scratch = Scratch::new("mkdir -p a/b");
    assert_eq!(scratch.discover("a/b").unwrap().places(), [scratch.root.as_path()]);
    scratch.sh("rm -rf .git");
    assert_eq!(scratch.discover("a/b").unwrap().root(), scratch.root);
}

#[test]
fn a_linked_worktree_and_a_submodule_bring_their_git_data() {
    let scratch = Scratch::new(OTHER);
    scratch.sh("git worktree add -q ../linked; git submodule add -q ../other lib");
    scratch.project();
    let linked = scratch.discover("../linked").unwrap();
    assert_eq!(linked.places(), [scratch.dirs.home.join("linked"), scratch.root.join(".git")]);
    assert_eq!(linked.git().unwrap().dir, scratch.root.join(".git/worktrees/linked"));
    let submodule = scratch.discover("lib").unwrap();
    assert_eq!(submodule.places()[1], scratch.root.join(".git/modules/lib"));
}

#[test]
fn a_planted_pointer_never_widens_the_project() {
    let scratch = Scratch::new(OTHER);
    scratch.project();
    scratch.sh("echo ../../other/.git >.git/commondir");
    assert_eq!(scratch.project().places(), [scratch.root.as_path()]);

    scratch.sh("mkdir a b; echo 'gitdir: ../../other/.git' >a/.git; ln -s ../../other/.git b/.git");
    for planted in ["a", "b"] {
        assert!(matches!(scratch.discover(planted), Err(Error::NoBackLink { .. })));
    }

    // A second jar, in the other project, supplies the link back.
    scratch.sh("git -C ../other config core.worktree $PWD/a");
    assert!(matches!(scratch.discover("a"), Err(Error::Redirected { .. })));
}

#[test]
fn a_fifo_for_dot_git_does_not_block() {
    let scratch = Scratch::new("mkdir a; mkfifo a/.git");
    assert_eq!(scratch.discover("a").unwrap().git(), None);
}

#[test]
fn the_home_and_belljars_own_files_are_refused() {
    let scratch = Scratch::new("mkdir -p ../state/x ../config");
    for place in ["..", "/", "../config"] {
        assert!(matches!(scratch.discover(place), Err(Error::Contains { .. })), "{place}");
    }
    assert!(matches!(scratch.discover("../state/x"), Err(Error::Inside { .. })));
}

#[test]
fn looking_creates_nothing() {
    let scratch = Scratch::new("echo A=1 >.env");
    let survey = Project::find(&scratch.root, &scratch.dirs).unwrap().survey().unwrap();
    assert_eq!(survey.secrets.len(), 1);
    assert!(!scratch.dirs.state.exists());
}

#[test]
fn a_path_through_a_project_is_jar_writable_wherever_it_ends() {
    let scratch =
        Scratch::new("ln -s /bin/sh sh; ln -s project/sh ../via; ln -s /bin/sh ../direct");
    let home = &scratch.dirs.home;
    assert!(!JarWritable::load(&scratch.dirs).unwrap().contains(&home.join("via")));
    let jar_home = scratch.project().state_dir().join("home/bin");
    let writable = JarWritable::load(&scratch.dirs).unwrap();
    for path in [home.join("via"), scratch.root.join("absent/x"), jar_home, "bin/git".into()] {
        assert!(writable.contains(&path), "{path:?}");
    }
    assert!(!writable.contains(&home.join("direct")));
    assert!(!writable.contains(&home.join("project-two")));
}
