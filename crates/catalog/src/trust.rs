//! Where programs find the certificate authorities that they trust.

/// The system's list, on Debian, Fedora, openSUSE and Alpine. The first that exists is the one.
pub const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The stores that a distribution's Java runtimes share.
pub const SYSTEM_JAVA_STORES: &[&str] = &["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];

/// Under a Java runtime's home, since and until version 9.
pub const JAVA_STORES: &[&str] = &["lib/security/cacerts", "jre/lib/security/cacerts"];

/// Name a list that replaces a program's own. Between them, these two reach the programs that
/// bring a list with them, such as pip, requests and uv.
pub const GENERAL_VARIABLES: &[&str] = &["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"];

/// Name a list that replaces the general one, for some programs.
#[rustfmt::skip]
pub const SPECIFIC_VARIABLES: &[&str] = &[
    "AWS_CA_BUNDLE", "BUNDLE_SSL_CA_CERT", "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", "CODEX_CA_CERTIFICATE", "COMPOSER_CAFILE",
    "CONDA_SSL_VERIFY", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE", "NPM_CONFIG_CAFILE", "PIP_CERT",
    "YARN_HTTPS_CA_FILE_PATH", "npm_config_cafile",
];

/// Name a list that is added to a program's own.
pub const ADDING_VARIABLES: &[&str] = &["NODE_EXTRA_CA_CERTS", "DENO_CERT"];

/// Names directories of certificates.
pub const DIRECTORY_VARIABLE: &str = "SSL_CERT_DIR";

/// A key in a file of settings that names a list, and the variable that outranks it.
pub struct Setting {
    /// How the file's path ends.
    pub files: &'static [&'static str],
    pub key: &'static str,
    pub variable: &'static str,
}

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    Setting { files: &[".gitconfig", "git/config"], key: "sslcainfo", variable: "GIT_SSL_CAINFO" },
    Setting { files: &[".npmrc"], key: "cafile", variable: "npm_config_cafile" },
    Setting { files: &["pip.conf"], key: "cert", variable: "PIP_CERT" },
    Setting { files: &[".cargo/config.toml"], key: "cainfo", variable: "CARGO_HTTP_CAINFO" },
];
