//! What the gateway was asked for, and what it did.

use serde::{Deserialize, Serialize};

use crate::{Process, is_default};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dns {
    pub name: String,
    #[serde(flatten)]
    pub verdict: Passage,
    pub process: Option<Process>,
}

/// A TCP connection, recorded when it is judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Connect {
    /// Unique in the session; the `disconnect` event repeats it.
    pub connection: u64,
    /// A name, or an address where the client gave no name.
    pub host: String,
    pub port: u16,
    #[serde(flatten)]
    pub verdict: Passage,
    pub process: Option<Process>,
    /// The agent's own line to its model, which containment leaves open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model_line: bool,
    /// Only the requests that a rule allows can pass on it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limited: bool,
}

/// The end of a connection that was allowed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Disconnect {
    pub connection: u64,
    pub host: String,
    pub port: u16,
    pub sent: u64,
    pub received: u64,
    /// Why the gateway cut it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Option<Refusal>,
    /// Bytes that the client had written and the gateway did not pass on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withheld: u64,
    /// What went wrong upstream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    pub process: Option<Process>,
}

/// An HTTP request that the gateway read, and that was refused, failed, wrote or used a secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub connection: u64,
    pub host: String,
    pub port: u16,
    pub method: String,
    /// Without the query.
    pub path: String,
    #[serde(flatten)]
    pub verdict: Passage,
    /// The server's answer, if one came.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    /// What went wrong upstream.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<String>,
    /// The names of the brokered secrets that it was given.
    // Under its own name, redaction would take it for the secrets themselves.
    #[serde(rename = "brokered", default, skip_serializing_if = "is_default")]
    pub secrets: Vec<String>,
    pub process: Option<Process>,
}

/// UDP other than a DNS query. None of it leaves the jar.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Datagram {
    pub host: String,
    pub port: u16,
    pub process: Option<Process>,
}

/// A request to the host's SSH agent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SshAgent {
    pub request: SshRequest,
    #[serde(flatten)]
    pub verdict: Passage,
    pub process: Option<Process>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SshRequest {
    List,
    Sign,
    /// Such as adding or removing a key, which is never passed on.
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Passage {
    Allow,
    Deny { reason: Refusal },
}

impl<T> From<Result<T, Refusal>> for Passage {
    fn from(verdict: Result<T, Refusal>) -> Self {
        verdict.map_or_else(|reason| Self::Deny { reason }, |_| Self::Allow)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    NotAllowed,
    /// Only some requests may pass to the host. This rule would let the refused one through.
    RequestNotAllowed(String),
    /// A rule names the host as denied.
    Denied,
    Contained,
    /// The host is brokered, and this part of the request had a credential that is not the user's.
    // Under its own name, redaction would take the text for a credential.
    #[serde(rename = "foreign_account")]
    ForeignCredential(String),
    /// This login to a registry is brokered only for downloads.
    NotLent(String),
    /// A service on the host's loopback that was not offered to the jar.
    HostPortNotOffered,
    /// The name led to a loopback, link-local or private address.
    ForbiddenAddress(String),
    /// The TLS server name or HTTP Host was this other name.
    NameMismatch(String),
    /// The server's certificate was not accepted, or the client did not accept the session's.
    Certificate(String),
    /// The request could not be checked.
    Malformed(String),
}
