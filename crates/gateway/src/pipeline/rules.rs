//! The stage that holds a request to the rules of a host that is not allowed outright.

use belljar_event::Refusal;
use belljar_policy::network::{self, MAX_QUERY_BODY, may_be_query};
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use hyper::body::Body as _;

use super::{Body, Exchange, Request, head, whole};
use crate::inspect::malformed;

pub async fn check(exchange: &Exchange, request: Request) -> Result<Request, Refusal> {
    let (context, destination) = (exchange.context(), &exchange.line.connection.destination);
    let (host, port) = (&destination.host, destination.port);
    if !context.supervisor.limits(host, port) {
        return Ok(request);
    }
    let (parts, mut body) = request.into_parts();
    let mut has_body = body.size_hint().exact() != Some(0) && !body.is_end_stream();
    // A client may announce a body of unknown length, and then send none.
    if has_body && parts.method.is_safe() && body.size_hint().exact().is_none() {
        has_body = !read(&mut body).await?.is_empty();
    }
    let text = |value| str::from_utf8(http::HeaderValue::as_bytes(value)).unwrap_or("?");
    let types: Vec<&str> = parts.headers.get_all(CONTENT_TYPE).iter().map(text).collect();
    let mut asked = network::Request {
        host,
        port,
        method: parts.method.as_str(),
        overrides: head::overrides(&parts.headers, &parts.uri),
        path: parts.uri.path(),
        query: parts.uri.query(),
        content_type: if let [only] = types[..] { only } else { "" },
        has_body,
        is_websocket: head::is_websocket(&parts.headers),
        body: None,
    };
    let query;
    if context.supervisor.judge_request(&asked).is_err() {
        if may_be_query(&asked) && !parts.headers.contains_key(CONTENT_ENCODING) {
            query = read(&mut body).await?;
            asked.body = Some(&query);
        } else {
            // A host that a rule names may be a registry too, which nothing has had to find yet.
            context.discover(host, Some(port)).await;
        }
        context.supervisor.judge_request(&asked)?;
        exchange.matters.update(|matters| matters && asked.body.is_none());
    }
    Ok(Request::from_parts(parts, body))
}

/// Reads a short body, and puts it back.
async fn read(body: &mut Body) -> Result<Bytes, Refusal> {
    let collected = Limited::new(&mut *body, MAX_QUERY_BODY).collect().await;
    let fault = |_| malformed("its body is longer than 256 KiB, or broke off");
    let bytes = collected.map_err(fault)?.to_bytes();
    *body = whole(bytes.clone());
    Ok(bytes)
}
