//! The one change that would let a jar be built on this host.

use std::{env, fs};

/// What a kernel that refuses a jar was being asked for.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Denied {
    UserNamespace,
    /// The privileges inside it, such as mounting.
    Privileges,
    /// A `/proc` of the jar's own.
    Proc,
}

pub(crate) fn here(denied: Denied) -> String {
    let binary = env::current_exe().map_or("belljar".into(), |it| it.display().to_string());
    advise(denied, &binary, |path| fs::read_to_string(path).ok())
}

fn advise(denied: Denied, binary: &str, read: impl Fn(&str) -> Option<String>) -> String {
    let is = |setting: &str, value: &str| {
        read(&format!("/proc/sys/{setting}")).is_some_and(|text| text.trim() == value)
    };
    let is_podman = read("/run/.containerenv").is_some();
    let in_container = is_podman || read("/.dockerenv").is_some();
    let label = read("/proc/self/attr/current").unwrap_or_default();
    let mut options = Vec::new();
    let is_filtered = read("/proc/self/status").is_some_and(|it| it.contains("\nSeccomp:\t2"));
    if is_filtered && denied != Denied::Proc {
        options.push("seccomp=unconfined");
    }
    if label.contains("(enforce)") && denied != Denied::Proc {
        options.push("apparmor=unconfined");
    }
    if label.contains(":container_t:") {
        options.push("label=disable");
    }
    if denied == Denied::Proc
        || read("/proc/self/mounts").is_some_and(|it| it.contains(" /proc/sys "))
    {
        options.push(if is_podman { "unmask=ALL" } else { "systempaths=unconfined" });
    }

    let switched_off = ["user", "net", "mnt", "pid", "ipc", "uts"]
        .into_iter()
        .find(|kind| is(&format!("user/max_{kind}_namespaces"), "0"));
    if let Some(kind) = switched_off {
        format!("They are switched off. Run `sudo sysctl user.max_{kind}_namespaces=15000`.")
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "Only root may create them here. Run `sudo sysctl kernel.unprivileged_userns_clone=1`."
            .into()
    } else if denied == Denied::Proc || in_container && !options.is_empty() {
        let options: Vec<_> = options.iter().map(|it| format!("--security-opt {it}")).collect();
        format!("Start this container with `{}`. It needs no capability.", options.join(" "))
    } else if !is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        "belljar needs unprivileged user namespaces. If this is another sandbox, start belljar \
         outside it."
            .into()
    } else if in_container {
        "AppArmor restricts user namespaces on this container's host. There, run `sudo belljar \
         apparmor`, and start the container with `--security-opt apparmor=NAME`, where NAME is \
         the name of the file that it wrote."
            .into()
    } else {
        format!(
            "AppArmor restricts user namespaces. Run `sudo {} apparmor` once, to allow them for \
             belljar alone.",
            shell_words::quote(binary)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESTRICTED: (&str, &str) =
        ("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n");
    const FILTERED: (&str, &str) = ("/proc/self/status", "Name:\tbelljar\nSeccomp:\t2\n");
    const MASKED: (&str, &str) = ("/proc/self/mounts", "proc /proc/sys proc ro 0 0\n");
    const DOCKER: (&str, &str) = ("/.dockerenv", "");

    fn advice(denied: Denied, files: &[(&str, &str)]) -> String {
        let read = |path: &str| files.iter().find(|it| it.0 == path).map(|it| it.1.to_owned());
        advise(denied, "/opt/my tools/belljar", read)
    }

    #[test]
    fn ubuntu_gets_one_command_and_no_sysctl() {
        let text = advice(Denied::Privileges, &[RESTRICTED]);
        assert!(text.contains("`sudo '/opt/my tools/belljar' apparmor`"), "{text}");
        assert!(!text.contains("sysctl"));
    }

    #[test]
    fn a_container_is_told_all_the_options_that_it_lacks_and_no_other() {
        let confined = ("/proc/self/attr/current", "docker-default (enforce)\n");
        let text = advice(Denied::UserNamespace, &[DOCKER, FILTERED, MASKED, confined, RESTRICTED]);
        let all = "`--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
                   --security-opt systempaths=unconfined`";
        assert!(text.contains(all), "{text}");
        let text = advice(Denied::Proc, &[("/run/.containerenv", ""), FILTERED, MASKED]);
        assert!(text.contains("`--security-opt unmask=ALL`"), "{text}");
        let text = advice(Denied::Privileges, &[DOCKER, RESTRICTED]);
        assert!(text.contains("--security-opt apparmor=NAME"), "{text}");
    }
}
