//! One request and its response: what the stages know of it, and the event that it leaves.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use belljar_event::{Body as Event, Passage, Process, Refusal};
use http::header::HOST;
use http::{HeaderValue, Method};

use super::{Request, Response, head};
use crate::context::Context;
use crate::inspect::malformed;
use crate::stop::Stop;
use crate::terminate::{Line, Origin};

/// The most of a method or a path that is recorded.
const MAX_RECORDED: usize = 1024;

/// Records itself when it is dropped, so that a client cannot hide a request by leaving.
pub struct Exchange {
    pub line: Rc<Line>,
    pub method: Method,
    /// As the client sent it, without the query.
    pub path: String,
    /// Whether it gets a `request` event. A stage that records an event of its own clears this.
    pub matters: Cell<bool>,
    /// The names of the brokered secrets that it was given.
    pub secrets: RefCell<Vec<String>>,
    pub(super) outcome: RefCell<Option<Result<u16, Stop>>>,
}

impl Exchange {
    pub(super) fn new(line: Rc<Line>, request: &Request) -> Self {
        let is_write = !request.method().is_safe() || head::is_websocket(request.headers());
        Self {
            line,
            method: request.method().clone(),
            path: request.uri().path().to_owned(),
            matters: Cell::new(is_write),
            secrets: RefCell::default(),
            outcome: RefCell::default(),
        }
    }

    pub fn context(&self) -> &Rc<Context> {
        &self.line.connection.context
    }

    /// Where the client is connected. Upstream, TLS is used and verified exactly if it is `secure`.
    pub fn origin(&self) -> &Origin {
        self.line.origin()
    }

    pub fn process(&self) -> Option<&Process> {
        self.line.connection.process.as_ref()
    }

    /// Sends a request, whose target is a path, to the client's own destination.
    pub async fn send(&self, request: Request) -> Result<Response, Stop> {
        self.send_to(self.origin(), request).await
    }

    /// As [`Self::send`], to any origin that the client could itself connect to.
    pub async fn send_to(&self, origin: &Origin, mut request: Request) -> Result<Response, Stop> {
        let permit = match self.line.permit.ok_or(Refusal::Contained)? {
            permit if origin == self.origin() => permit,
            _ => self.context().judge(&origin.host, Some(origin.port), self.process()).await?,
        };
        if !request.headers().contains_key(HOST) {
            let host = HeaderValue::try_from(origin.authority());
            request.headers_mut().insert(HOST, host.map_err(|it| malformed(it.to_string()))?);
        }
        crate::broker::send(self, origin, permit, request).await
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let secrets = self.secrets.take();
        if !self.matters.get() && secrets.is_empty() {
            return;
        }
        let (verdict, status, error) = match self.outcome.take() {
            Some(Ok(status)) => (Passage::Allow, Some(status), None),
            Some(Err(Stop::Refused(reason))) => (Passage::Deny { reason }, None, None),
            Some(Err(Stop::Failed(cause))) => (Passage::Allow, None, Some(cause)),
            None => (Passage::Allow, None, None),
        };
        let connection = &self.line.connection;
        connection.context.supervisor.record(Event::Request(belljar_event::Request {
            connection: connection.number,
            host: connection.host(),
            port: connection.destination.port,
            method: format!("{:.MAX_RECORDED$}", self.method.as_str()),
            path: format!("{:.MAX_RECORDED$}", self.path),
            verdict,
            status,
            error,
            secrets,
            process: connection.process.clone(),
        }));
    }
}
