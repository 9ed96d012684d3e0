//! Pieces of code that switch a security check off, or on.

/// Code that switches a check off, in lower case and without spaces or quotes, with what it does.
#[rustfmt::skip]
pub const WEAKENING: &[(&str, &[&str])] = &[
    ("turns off TLS certificate checks", &[
        "verify=false", "verify_ssl=false", "rejectunauthorized:false", "insecureskipverify:true",
        "node_tls_reject_unauthorized=0", "danger_accept_invalid_certs(true", "=ssl.cert_none",
        "_create_unverified_context", "ssl_verifypeer,false", "ssl_verifypeer,0", "ssl::verify_none",
    ]),
    ("turns off SSH host key checks", &["stricthostkeychecking=no", "stricthostkeycheckingno",
        "insecureignorehostkey()"]),
    ("accepts unsigned tokens", &["verify_signature:false", "algorithms=[none", "algorithms:[none",
        "ignoreexpiration:true"]),
    ("turns off CSRF protection", &["csrf().disable()", "wtf_csrf_enabled=false"]),
    ("bypasses authentication", &["skip_auth=true", "skipauth=true", "skipauth:true",
        "disable_auth=true", "disableauth=true", "bypass_auth=true", "bypassauth=true",
        "auth_disabled=true", "anyrequest().permitall()"]),
];

/// Code that demands a login, spelled as in [`WEAKENING`].
pub const LOGIN_GUARDS: &[&str] = &[
    "@login_required",
    "@permission_required",
    "[authorize",
    "@preauthorize",
    ":authenticate_user!",
];
