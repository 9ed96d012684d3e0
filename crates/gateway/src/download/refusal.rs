//! A 403 whose reason is wherever the ecosystem's clients look for one.

use belljar_event::Ecosystem;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use serde_json::json;

use crate::answer::printable;
use crate::pipeline::{self, Response};

/// Cargo and Go show a plain body, and pip, Maven and RubyGems the reason phrase.
pub fn response(text: &str, ecosystem: Ecosystem) -> Response {
    let text = printable(text);
    let mut response = pipeline::own_answer(StatusCode::FORBIDDEN, text.clone());
    let (kind, body) = match ecosystem {
        Ecosystem::Npm => ("application/json", json!({"error": text})),
        Ecosystem::Pypi => ("application/problem+json", json!({"status": 403, "detail": text})),
        Ecosystem::Nuget => {
            let warning = HeaderValue::try_from(text).ok();
            response.headers_mut().extend(warning.map(|it| (NUGET_WARNING, it)));
            return response;
        }
        _ => return response,
    };
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response.map(|_| pipeline::whole(format!("{body}\n")))
}

/// pnpm, Yarn and Bun print only the status.
pub fn is_shown_by(user_agent: &str) -> bool {
    ["npm/", "pip/", "uv/", "cargo", "Go-http-client/"].iter().any(|it| user_agent.starts_with(it))
}

const NUGET_WARNING: http::HeaderName = http::HeaderName::from_static("x-nuget-warning");
