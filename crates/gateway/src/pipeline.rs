//! The stages that every request on a terminated connection passes. Bodies stream through them.

mod exchange;
pub mod head;
mod rules;

use std::error::Error;
use std::pin::Pin;
use std::rc::Rc;

use belljar_event::Refusal;
use bytes::Bytes;
pub use exchange::Exchange;
use http::HeaderValue;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http_body_util::{BodyExt, Full};
use hyper::ext::ReasonPhrase;

use crate::answer;
use crate::sinkhole;
use crate::stop::Stop;
use crate::terminate::Line;

pub type Fault = Box<dyn Error + Send + Sync>;
pub type Body = Pin<Box<dyn hyper::body::Body<Data = Bytes, Error = Fault>>>;
pub type Request = http::Request<Body>;
pub type Response = http::Response<Body>;

pub async fn handle(line: Rc<Line>, request: Request) -> Response {
    let exchange = Exchange::new(line, &request);
    let (response, outcome) = match stages(&exchange, request).await {
        Ok(response) => {
            let status = response.status().as_u16();
            (response, Ok(status))
        }
        Err(stop) => {
            // A body that was refused halfway shows here as a failure to send it.
            let stop = exchange.line.untold.take().map_or(stop, Stop::from);
            // Without a permit, the connection itself is on record as refused.
            exchange.matters.set(exchange.line.permit.is_some());
            (refusal(&exchange, &stop), Err(stop))
        }
    };
    exchange.outcome.replace(Some(outcome));
    // Over HTTP/2, hyper would send the body of the gateway's own answer.
    if exchange.method == http::Method::HEAD
        && response.extensions().get::<ReasonPhrase>().is_some()
    {
        return response.map(|_| whole(""));
    }
    response
}

async fn stages(exchange: &Exchange, mut request: Request) -> Result<Response, Stop> {
    if exchange.line.permit.is_none() {
        sinkhole::absorb(&exchange.line.connection, request).await;
        return Err(Refusal::Contained.into());
    } else if !exchange.line.may_send() {
        return Err(Refusal::Contained.into());
    }
    head::admit_request(&mut request, exchange.origin())?;
    let request = rules::check(exchange, request).await?;
    crate::download::handle(exchange, request).await
}

pub fn boxed(body: impl hyper::body::Body<Data = Bytes, Error: Into<Fault>> + 'static) -> Body {
    Box::pin(body.map_err(Into::into))
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    boxed(Full::new(bytes.into()))
}

/// The gateway's own answer. The reason phrase repeats the body, since many tools show only one.
pub fn refusal(exchange: &Exchange, stop: &Stop) -> Response {
    own_answer(answer::status(stop), answer::text(&exchange.line.connection.destination, stop))
}

pub fn own_answer(status: http::StatusCode, text: String) -> Response {
    let mut response = Response::new(whole(format!("{text}\n")));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    if let Ok(phrase) = ReasonPhrase::try_from(text) {
        response.extensions_mut().insert(phrase);
    }
    response
}

/// hyper's errors name a stage, and leave the cause to their sources.
pub fn failure(error: &(dyn Error + 'static)) -> Stop {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    Stop::Failed(causes.last().unwrap_or(error).to_string())
}
