//! What every request must show, and what every response says.
//!
//! The token is the first part of each path. A cookie would be sent to every other port of
//! loopback too, where a jar's published server may be listening.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use crate::app::App;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // Another port is another origin. Under `no-referrer`, forms would send a null Origin.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub async fn check(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&app, &request) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => {
            app.visited();
            next.run(request).await
        }
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn refusal(app: &App, request: &Request) -> Option<&'static str> {
    let headers = request.headers();
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
    if !["127.0.0.1", "localhost"].contains(&name) || port != app.port.to_string() {
        return Some("These pages answer only to the address that `belljar ui` printed.\n");
    }
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Some("These pages take no request from another site.\n");
    }
    let token = request.uri().path().split('/').nth(1).unwrap_or_default();
    let is_right: bool = token.as_bytes().ct_eq(app.token.as_bytes()).into();
    (!is_right).then_some(
        "This address lacks the token. Use the whole address that `belljar ui` printed; \
         it changes with each start.\n",
    )
}
