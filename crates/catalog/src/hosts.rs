//! Hosts where more than their owner can receive data. A listed domain includes its subdomains.

/// Paste sites, request catchers and tunnels.
#[rustfmt::skip]
pub const DROP_HOSTS: &[&str] = &[
    "0x0.st", "beeceptor.com", "burpcollaborator.net", "discord.com", "file.io", "gofile.io",
    "hooks.slack.com", "interact.sh", "loca.lt", "ngrok-free.app", "ngrok.app", "ngrok.io",
    "oast.fun", "oast.live", "oastify.com", "paste.rs", "pastebin.com", "pipedream.net",
    "requestcatcher.com", "telegram.org", "termbin.com", "transfer.sh", "trycloudflare.com",
    "webhook.site", "workers.dev",
];

#[rustfmt::skip]
const STORAGE_HOSTS: &[&str] = &[
    "amazonaws.com", "backblazeb2.com", "core.windows.net", "digitaloceanspaces.com",
    "dropboxapi.com", "r2.cloudflarestorage.com", "storage.googleapis.com", "www.googleapis.com",
];

pub const GITHUB: &str = "github.com";
pub const GITHUB_API: &str = "api.github.com";
pub const GITHUB_UPLOADS: &str = "uploads.github.com";
pub const GITLAB: &str = "gitlab.com";

pub const CODE_HOSTS: &[&str] =
    &["bitbucket.org", "codeberg.org", GITHUB, GITLAB, "huggingface.co"];

/// The exact names that cloning, raw files, releases and the APIs of GitHub and GitLab need. None
/// fetches another address on request, as their proxies for images do.
#[rustfmt::skip]
pub const READABLE_CODE_HOSTS: &[&str] = &[
    GITHUB, GITHUB_API, GITHUB_UPLOADS, "www.github.com", "codeload.github.com", "gist.github.com",
    "raw.github.com", "gist.githubusercontent.com", "github-cloud.githubusercontent.com",
    "media.githubusercontent.com", "objects.githubusercontent.com", "raw.githubusercontent.com",
    "release-assets.githubusercontent.com", GITLAB, "cdn.artifacts.gitlab-static.net",
];

pub fn is_among(name: &str, domains: &[&str]) -> bool {
    let mut rests = domains.iter().filter_map(|domain| name.strip_suffix(domain));
    rests.any(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether anyone can have a bucket there.
pub fn is_storage(name: &str) -> bool {
    is_among(name, STORAGE_HOSTS) || is_like_s3(name)
}

/// Whether this very name serves every customer, and not one bucket that the name holds.
pub fn is_shared_storage(name: &str) -> bool {
    STORAGE_HOSTS.contains(&name) || CODE_HOSTS.contains(&name) || is_like_s3(name)
}

/// S3 and its imitators take the bucket in the path when the name does not hold it.
fn is_like_s3(name: &str) -> bool {
    name.starts_with("s3.") || name.starts_with("s3-")
}
