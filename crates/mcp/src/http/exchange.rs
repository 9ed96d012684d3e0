//! One request and its response.

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::Value;

use super::Site;
use super::events::Events;
use crate::conversation::{Conversation, Passage};
use crate::message::{self, Fault, INTERNAL_ERROR, INVALID_REQUEST, LIMIT, REFUSED};
use crate::outline::Outline;
use crate::warn;

const HEADER_MISMATCH: i64 = -32020;
/// These concern one connection, or a body that may be replaced.
const OWN_HEADERS: &str = "connection keep-alive proxy-authorization proxy-connection te trailer \
    transfer-encoding upgrade expect content-length host origin referer accept-encoding";

type Reply = Response<Either<Full<Bytes>, Events>>;

pub async fn answer(site: &Site, request: Request<Incoming>) -> Reply {
    let (mut head, body) = request.into_parts();
    if let Err((status, why)) = site.access.check(&mut head) {
        return json(status, message::error("null", REFUSED, &format!("belljar: {why}")));
    }
    let conversation = Conversation::new(site.relay.clone());
    let (body, failure) = collect(body).await;
    let refuse = |status, fault: Fault, body: &[u8]| {
        json(status, Conversation::client_fault(&fault, &Outline::of(body)))
    };
    if let Some(fault) = failure {
        return refuse(StatusCode::PAYLOAD_TOO_LARGE, fault, &body);
    }
    if head.method == Method::POST || !body.is_empty() {
        let parsed = message::parse(&body).and_then(|it| agree(&head.headers, &it).map(|()| it));
        match parsed.map(|message| conversation.client_sent(message, &body)) {
            Ok(Passage::Forward) => {}
            Ok(Passage::Answer(none)) if none.is_empty() => return json(StatusCode::ACCEPTED, ""),
            Ok(Passage::Answer(answers)) => return json(StatusCode::OK, answers.concat()),
            Err(fault) => return refuse(StatusCode::BAD_REQUEST, fault, &body),
        }
    }
    let mut request = Request::new(Full::from(body));
    (*request.method_mut(), *request.headers_mut()) = (head.method, passed_on(head.headers));
    match site.upstream.send(request).await {
        Ok(response) => relayed(conversation, response).await,
        Err(cause) => lost(&conversation, &format!("cannot be reached: {cause}")),
    }
}

async fn relayed(conversation: Conversation, response: Response<Incoming>) -> Reply {
    let (mut head, body) = response.into_parts();
    head.headers = passed_on(head.headers);
    // The client would follow it, round the relay.
    if let Some(place) = head.headers.get(header::LOCATION).filter(|_| head.status.is_redirection())
    {
        return lost(&conversation, &format!("has moved; give --upstream its new URL, {place:?}"));
    }
    if !is_plain(&head.headers) {
        return lost(&conversation, "answered in an encoding that was not asked for");
    }
    let kind = text(&head.headers, "content-type").unwrap_or_default().to_ascii_lowercase();
    if kind.split(';').next().is_some_and(|kind| kind.trim() == "text/event-stream") {
        return Response::from_parts(head, Either::Right(Events::new(conversation, body)));
    }
    let (body, failure) = collect(body).await;
    let body = match failure.map_or_else(|| message::parse(&body), Err) {
        Ok(message) => match conversation.server_sent(message, &body) {
            Passage::Forward => body,
            Passage::Answer(instead) => instead.concat().into(),
        },
        // Clients tell the protocol's era from errors' statuses and bodies, whatever those are.
        Err(_) if !head.status.is_success() || body.is_empty() || !conversation.is_waiting() => {
            body
        }
        Err(fault) => {
            return lost(&conversation, &format!("sent an unusable answer: {}", fault.cause));
        }
    };
    if !head.status.is_success() {
        conversation.abandon(&format!("the MCP server answered {}", head.status));
    }
    Response::from_parts(head, Either::Left(body.into()))
}

/// `what` is said of the server.
fn lost(conversation: &Conversation, what: &str) -> Reply {
    let why = format!("the MCP server {} {what}", conversation.server());
    warn(&why);
    let body = match &conversation.abandon(&why)[..] {
        [] => message::error("null", INTERNAL_ERROR, &format!("belljar: {why}")),
        [answer] => answer.clone(),
        answers => message::batched(answers),
    };
    json(StatusCode::BAD_GATEWAY, body)
}

/// A body, or its beginning and why that is all.
async fn collect(mut body: Incoming) -> (Vec<u8>, Option<Fault>) {
    let (mut bytes, mut size) = (Vec::new(), 0);
    // Some way past the limit, since most clients read no answer until they have sent everything.
    while size <= 4 * LIMIT {
        match body.frame().await.map(|frame| frame.map(|it| it.into_data().unwrap_or_default())) {
            Some(Ok(data)) => {
                size += data.len();
                bytes.extend(if size <= LIMIT { &data[..] } else { &[] });
            }
            Some(Err(error)) => return (bytes, Some(Fault::new(INVALID_REQUEST, error))),
            None => break,
        }
    }
    (bytes, (size > LIMIT).then(Fault::too_large))
}

/// The body is what is judged, so the headers must not make it another message or route it as one.
fn agree(headers: &HeaderMap, message: &Value) -> Result<(), Fault> {
    if !is_plain(headers) {
        return Err(Fault::new(INVALID_REQUEST, "its body must be UTF-8 and not compressed"));
    }
    let name = message["params"].get("name").filter(|_| message["method"] == "tools/call");
    let uri = message["params"].get("uri").filter(|_| message["method"] == "resources/read");
    for (header, wanted) in [("mcp-method", message.get("method")), ("mcp-name", name.or(uri))] {
        let Some(wanted) = wanted.and_then(Value::as_str) else { continue };
        let is_wanted = |value: &HeaderValue| {
            let encoded = value.as_bytes().strip_prefix(b"=?base64?");
            let encoded = encoded.and_then(|rest| rest.strip_suffix(b"?="));
            let decoded = encoded.and_then(|it| BASE64_STANDARD.decode(it).ok());
            decoded.as_deref().unwrap_or(value.as_bytes()) == wanted.as_bytes()
        };
        if !headers.get_all(header).iter().all(is_wanted) {
            return Err(Fault::new(HEADER_MISMATCH, format!("its {header} is not the body's")));
        }
    }
    Ok(())
}

/// Whether a peer will read the body's bytes as the relay does.
fn is_plain(headers: &HeaderMap) -> bool {
    let is_utf8 = |value: &HeaderValue| {
        let value = String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase();
        let mut charsets = value.split("charset").skip(1).filter_map(|it| it.split(';').next());
        charsets.all(|name| matches!(name.trim_matches([' ', '=', '"']), "utf-8" | "utf8"))
    };
    headers.get_all(header::CONTENT_ENCODING).iter().all(|encoding| encoding == "identity")
        && headers.get_all(header::CONTENT_TYPE).iter().all(is_utf8)
}

fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    for name in OWN_HEADERS.split(' ') {
        headers.remove(name);
    }
    headers
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn json(status: StatusCode, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Either::Left(Full::new(body.into())));
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply
}
