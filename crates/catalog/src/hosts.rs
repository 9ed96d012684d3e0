//! Hosts that many customers share.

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
