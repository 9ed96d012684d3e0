//! Tells a client, in its own protocol, why it was not connected.

use std::net::IpAddr;

use belljar_event::{Refusal, command_line};
use belljar_policy::network::{HostPattern, Reach};
use http::StatusCode;

use crate::inspect::Destination;
use crate::protocol::Protocol;
use crate::stop::Stop;

/// `None` where the protocol has no way to say it.
pub fn answer(protocol: Protocol, destination: &Destination, stop: &Stop) -> Option<Vec<u8>> {
    let text = text(destination, stop);
    match protocol {
        Protocol::Http => Some(http_response(stop, &text)),
        Protocol::Tls => Some(tls_alert(stop)),
        Protocol::Ssh => Some(ssh_disconnect(&text)),
        Protocol::Other => None,
    }
}

pub fn text(destination: &Destination, stop: &Stop) -> String {
    printable(&explain(destination, stop))
}

/// For text that goes into a status line and onto terminals, and comes in part from outside.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c == ' ' || c.is_ascii_graphic() { c } else { '?' }).collect()
}

pub fn status(stop: &Stop) -> StatusCode {
    match stop {
        Stop::Failed(_) | Stop::Refused(Refusal::Certificate(_)) => StatusCode::BAD_GATEWAY,
        Stop::Refused(_) => StatusCode::FORBIDDEN,
    }
}

fn explain(Destination { host, port }: &Destination, stop: &Stop) -> String {
    let refusal = match stop {
        Stop::Refused(refusal) => refusal,
        Stop::Failed(cause) => return format!("belljar could not reach {host}:{port}: {cause}"),
    };
    let pattern = HostPattern::for_destination(host.clone(), *port);
    let grant = format!("--allow-host {pattern} or `belljar allow {pattern}`");
    let why = match refusal {
        Refusal::NotAllowed => {
            format!("it is not an allowed host. The user can allow it with {grant}")
        }
        Refusal::RequestNotAllowed(rule) => {
            let rule = command_line(std::slice::from_ref(rule));
            format!(
                "only some requests may go there, such as downloads, and this is not one of them. \
                 The user can allow it with --allow-request {rule} or `belljar allow {rule}`"
            )
        }
        Refusal::Denied => "belljar's configuration denies it".to_owned(),
        Refusal::Contained => {
            "the session is contained, because a decoy credential was opened. Tell the user".into()
        }
        Refusal::ForeignCredential(place) => format!(
            "{place} holds a credential that is not the user's. If it is theirs, \
             they can broker it with --secret VARIABLE={pattern}"
        ),
        Refusal::NotLent(name) => format!(
            "{name} is lent only for downloads. \
             The user can lend a token for anything with --secret VARIABLE={pattern}"
        ),
        Refusal::HostPortNotOffered => {
            format!("that port is not offered. The user can offer it with --host-port {port}")
        }
        Refusal::ForbiddenAddress(address) => match address.parse::<IpAddr>() {
            Ok(ip) if Reach::Private.check(ip).is_ok() => format!(
                "{address} is a private address, which needs an exact grant. \
                 The user can give it with {grant}"
            ),
            Ok(ip) if ip.is_loopback() => format!(
                "{address} is the host's loopback. \
                 The user can offer it as localhost:{port} with --host-port {port}"
            ),
            _ => format!("{address} is an address that a jar can never reach"),
        },
        Refusal::NameMismatch(other) => format!("the request names another host, {other}"),
        Refusal::Certificate(fault) => fault.clone(),
        Refusal::Malformed(fault) => format!("the request cannot be checked: {fault}"),
    };
    format!("belljar blocked {host}:{port}: {why}")
}

/// The reason phrase repeats the body, since many tools show only one of them.
fn http_response(stop: &Stop, text: &str) -> Vec<u8> {
    let status = status(stop).as_u16();
    let length = text.len() + 1;
    format!(
        "HTTP/1.1 {status} {text}\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\n\
         Cache-Control: no-store\r\nConnection: close\r\n\r\n{text}\n"
    )
    .into_bytes()
}

fn tls_alert(stop: &Stop) -> Vec<u8> {
    use rustls::AlertDescription::{AccessDenied, InternalError};
    const FATAL_ALERT: [u8; 6] = [0x15, 3, 3, 0, 2, 2];
    let description = if matches!(stop, Stop::Refused(_)) { AccessDenied } else { InternalError };
    [&FATAL_ALERT[..], &[description.into()]].concat()
}

/// A banner and an unencrypted disconnect packet (RFC 4253, sections 6 and 11.1).
fn ssh_disconnect(text: &str) -> Vec<u8> {
    const DISCONNECT_HOST_NOT_ALLOWED: [u8; 5] = [1, 0, 0, 0, 1];
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let payload = [&DISCONNECT_HOST_NOT_ALLOWED[..], &sized(text.as_bytes()), &sized(b"")].concat();
    // At least four bytes, and enough to end on a multiple of eight with the five before.
    let padding = (payload.len() + 9).next_multiple_of(8) - payload.len() - 5;
    let packet = [vec![padding as u8], payload, vec![0; padding]].concat();
    [&b"SSH-2.0-belljar\r\n"[..], &sized(&packet)].concat()
}
