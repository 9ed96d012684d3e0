//! One request, and the forms that its answer can take.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use askama::Template;
use axum::RequestExt;
use axum::extract::{Form, FromRequest, Path, Request};
use axum::http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use belljar_reading::text;
use belljar_record::{Error, Session};
use serde::Serialize;

use crate::app::{App, Notice};
use crate::case::Case;
use crate::links::{Links, Params};
use crate::views::evidence::Evidence;
use crate::views::{Failure, Header, Shell};

pub struct Visit {
    pub app: Arc<App>,
    pub links: Links,
    /// The named parts of the path.
    pub parts: HashMap<String, String>,
    wants_json: bool,
}

/// The request's own fault.
#[derive(Debug)]
pub struct Mistake(StatusCode, String);

impl Mistake {
    pub fn bad(why: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, why.into())
    }

    pub fn missing(what: impl Into<String>) -> Self {
        Self(StatusCode::NOT_FOUND, what.into())
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Mistake {}

impl FromRequest<Arc<App>> for Visit {
    type Rejection = Response;

    async fn from_request(mut request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let base = app.base();
        let path = request.uri().path().strip_prefix(&base).unwrap_or("/").to_owned();
        let accept = request.headers().get(ACCEPT).and_then(|it| it.to_str().ok());
        let accepts_json = accept.is_some_and(|it| it.starts_with("application/json"));
        let parts = request.extract_parts::<Path<HashMap<String, String>>>().await;
        let parts = parts.map(|parts| parts.0).unwrap_or_default();
        // A GET's query, or a POST's body.
        let Form::<Params>(params) =
            request.extract().await.map_err(IntoResponse::into_response)?;
        let wants_json = accepts_json || params.text("format") == Some("json");
        let links = Links { base, path, params, ..Links::default() };
        let mut visit = Self { app: app.clone(), links, parts, wants_json };
        // The path may give only part of the id, or `latest`.
        if let Some(Ok(session)) = visit.parts.get("session").map(|it| app.store.find(it)) {
            visit.links.session = session.id().to_string();
        }
        Ok(visit)
    }
}

impl Visit {
    pub fn params(&self) -> &Params {
        &self.links.params
    }

    pub fn session(&self) -> anyhow::Result<Session> {
        let named = self.parts.get("session").filter(|_| self.links.session.is_empty());
        Ok(self.app.store.find(named.unwrap_or(&self.links.session))?)
    }

    pub fn case(&self) -> anyhow::Result<Arc<Case>> {
        let session = self.session()?;
        self.app.cases.open(&session).map_err(|error| match session.dir().exists() {
            true => error,
            false => Mistake::missing(error.to_string()).into(),
        })
    }

    /// A page that belongs to no session. With a `pulse`, it follows the record.
    pub fn show(
        &self,
        title: &str,
        pulse: Option<u64>,
        view: &(impl Template + Serialize),
    ) -> anyhow::Result<Response> {
        if self.wants_json {
            return json(view);
        }
        let pulse = pulse.map(|pulse| (self.links.to("/pulse"), pulse));
        Ok(Html(Shell { pulse, ..self.shell(title, view)? }.render()?).into_response())
    }

    pub fn show_tab(
        &self,
        case: &Case,
        tab: &'static str,
        view: &(impl Template + Serialize),
    ) -> anyhow::Result<Response> {
        if self.wants_json {
            return json(view);
        }
        let links = &self.links;
        let evidence = self.params().number("event")?.map(|seq| Evidence::of(case, seq, links));
        let header = Header::new(case, tab, links, &self.app.dirs);
        let title = format!("{} · {}", header.tab_title(), text::one_line(&case.title, 60));
        let shell = Shell {
            header: Some(header),
            evidence: evidence.transpose()?,
            pulse: Some((links.to(&format!("/pulse?session={}", links.session)), case.pulse)),
            ..self.shell(&title, view)?
        };
        Ok(Html(shell.render()?).into_response())
    }

    /// Carries out an action, and returns to the page that it came from with word of how it went.
    pub fn act(
        &self,
        action: fn(&Self, &Case) -> anyhow::Result<String>,
    ) -> anyhow::Result<Response> {
        let case = self.case()?;
        let outcome = action(self, &case);
        self.app.cases.forget(&case.session);
        let notice = match outcome {
            Ok(message) => Notice { ok: true, message },
            Err(error) if error.is::<Mistake>() => return Err(error),
            Err(error) => Notice { ok: false, message: format!("{error:#}") },
        };
        if self.wants_json {
            let status = if notice.ok { StatusCode::OK } else { StatusCode::CONFLICT };
            return Ok((status, json(&notice)?).into_response());
        }
        let back = self.params().text("back").filter(|back| back.starts_with("/sessions/"));
        let back = back.map_or_else(|| self.links.tab(""), |back| self.links.to(back));
        let joint = if back.contains('?') { '&' } else { '?' };
        let location = format!("{back}{joint}done={}", self.app.post_notice(notice));
        Ok((StatusCode::SEE_OTHER, [(LOCATION, HeaderValue::try_from(location)?)]).into_response())
    }

    pub fn fail(&self, error: &anyhow::Error) -> Response {
        let status = match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Mistake(status, _)), _) => *status,
            (_, Some(Error::NoSuchSession(_) | Error::NoSessions | Error::Gone(_))) => {
                StatusCode::NOT_FOUND
            }
            (_, Some(Error::Ambiguous { .. })) => StatusCode::BAD_REQUEST,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let title = match status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::BAD_REQUEST => "That request cannot be understood",
            _ => "This page cannot be shown",
        };
        let failure = Failure { links: &self.links, title, error: format!("{error:#}") };
        let page = self.show(title, None, &failure);
        (status, page.unwrap_or_else(|_| failure.error.into_response())).into_response()
    }

    fn shell(&self, title: &str, view: &impl Template) -> anyhow::Result<Shell<'_>> {
        let done = self.params().number("done").unwrap_or_default();
        Ok(Shell {
            links: &self.links,
            title: title.to_owned(),
            body: view.render()?,
            notice: done.and_then(|number| self.app.take_notice(number)),
            header: None,
            evidence: None,
            pulse: None,
        })
    }
}

fn json(value: &impl Serialize) -> anyhow::Result<Response> {
    let mut body = Vec::new();
    text::json_line(&mut body, value)?;
    Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
}
