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
pub const STORAGE_HOSTS: &[&str] = &[
    "amazonaws.com", "backblazeb2.com", "core.windows.net", "digitaloceanspaces.com",
    "dropboxapi.com", "r2.cloudflarestorage.com", "storage.googleapis.com",
];

pub const CODE_HOSTS: &[&str] =
    &["bitbucket.org", "codeberg.org", "github.com", "gitlab.com", "huggingface.co"];

/// Whether anyone with an account can receive uploads at this name, so that allowing it for one
/// customer's files would open a way out to all.
pub fn is_shared_storage(name: &str) -> bool {
    const NAMES: &[&str] = &[
        "storage.googleapis.com",
        "www.googleapis.com",
        "github.com",
        "gitlab.com",
        "bitbucket.org",
    ];
    // S3 and its imitators take the bucket in the path when the name does not hold it.
    NAMES.contains(&name) || name.starts_with("s3.") || name.starts_with("s3-")
}
