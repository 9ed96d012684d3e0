//! Serves a client that speaks HTTP/2.

use std::convert::Infallible;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::rt::Executor;
use hyper::server::conn::http2::Builder;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::time::timeout;

use super::{BUFFER, Line, MAX_HEADER_LIST, Stream, Tasks};
use crate::connection::LINGER;
use crate::pipeline;

const MAX_STREAMS: u32 = 100;

/// A request's body, which is read to its end even if the answer comes first. Dropping it would
/// reset the stream, and curl and git then discard the answer.
struct Upload {
    /// `None` only while it is dropped.
    body: Option<Incoming>,
    tasks: Tasks,
}

pub async fn serve(line: &Rc<Line>, stream: Box<dyn Stream>) {
    let shared = line.clone();
    let service = service_fn(move |request: http::Request<Incoming>| {
        let upload = |body| Upload { body: Some(body), tasks: shared.tasks.clone() };
        let response = pipeline::handle(shared.clone(), request.map(upload).map(pipeline::boxed));
        async { Ok::<_, Infallible>(response.await) }
    });
    let served = Builder::new(line.tasks.clone())
        .auto_date_header(false)
        .max_concurrent_streams(MAX_STREAMS)
        .max_header_list_size(MAX_HEADER_LIST)
        .max_send_buf_size(BUFFER)
        .serve_connection(TokioIo::new(stream), service);
    // Clients leave without ceremony, and HTTP/2 tells them of their own faults.
    drop(served.await);
}

impl Body for Upload {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        task: &mut Context,
    ) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        self.body.as_mut().map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(task))
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Body::is_end_stream)
    }

    fn size_hint(&self) -> SizeHint {
        self.body.as_ref().map(Body::size_hint).unwrap_or_default()
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if let Some(mut body) = self.body.take().filter(|body| !body.is_end_stream()) {
            let drain = async move { while let Some(Ok(_)) = body.frame().await {} };
            self.tasks.execute(timeout(LINGER, drain));
        }
    }
}
