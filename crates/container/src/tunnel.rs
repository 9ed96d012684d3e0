//! Carries many streams over one, each with a label and its own flow control. HTTP/2 does the
//! framing. The container opens the streams, and the host says where each leads.

use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use bytes::Bytes;
use h2::{RecvStream, SendStream};
use rustix::io::Errno;
use rustix::net::{Shutdown, sockopt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::unix::AsyncFd;
use tokio::io::{Interest, Join};
use tokio::net::unix::pipe::{Receiver, Sender};
use tokio::sync::mpsc;

use crate::Stream;

/// The most that either side holds of one stream.
const WINDOW: u32 = 1 << 20;
/// The most that HTTP/2 allows, so that streams which stall do not hold up the others.
const TOTAL_WINDOW: u32 = (1 << 31) - 1;
const CHUNK: usize = 256 << 10;
const LABEL: &str = "label";

/// Asked after a stream's bytes are read and before they are sent. It may block.
pub type Gate = Arc<dyn Fn() + Send + Sync>;

/// One end of a stream.
pub enum End {
    /// A socket or a terminal.
    Both(OwnedFd),
    /// A pipe to read.
    Source(OwnedFd),
    /// A pipe to write.
    Sink(OwnedFd),
}

/// The container's side. The tunnel closes when the host closes it.
#[derive(Clone)]
pub struct Opener(mpsc::UnboundedSender<(Vec<u8>, End, Option<Gate>)>);

impl Opener {
    /// The thread ends with the tunnel.
    pub fn start(stream: Stream) -> io::Result<(Self, JoinHandle<()>)> {
        let (opener, mut wanted) = mpsc::unbounded_channel();
        let opener = Self(opener);
        let thread = run(stream, async move |stream| {
            let mut builder = h2::client::Builder::new();
            builder.initial_window_size(WINDOW).initial_connection_window_size(TOTAL_WINDOW);
            builder.max_frame_size(CHUNK as u32).max_local_error_reset_streams(None);
            let (mut client, connection) = builder.handshake(stream).await.ok()?;
            tokio::spawn(async move {
                while let Some((label, end, gate)) = wanted.recv().await {
                    client = client.ready().await.ok()?;
                    let request = http::Request::post("http://host/").header(LABEL, label).body(());
                    let (reply, outward) = client.send_request(request.ok()?, false).ok()?;
                    let inward = async { Ok(reply.await.map_err(io::Error::other)?.into_body()) };
                    tokio::spawn(pump(end, outward, inward, gate));
                }
                Some(())
            });
            connection.await.ok()
        })?;
        Ok((opener, thread))
    }

    /// If the tunnel has closed, so does `end`.
    pub fn carry(&self, label: &impl Serialize, end: End, gate: Option<Gate>) -> io::Result<()> {
        let mut label = serde_json::to_vec(label)?;
        // The one byte of JSON that a header cannot hold.
        label.retain(|byte| *byte != 0x7f);
        self.0.send((label, end, gate)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// The host's side. `lead` must not wait for the tunnel, and is dropped when that closes.
pub fn accept<Label: DeserializeOwned>(
    stream: Stream,
    mut lead: impl FnMut(Label) -> io::Result<End> + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    run(stream, async move |stream| {
        let mut builder = h2::server::Builder::new();
        builder.initial_window_size(WINDOW).initial_connection_window_size(TOTAL_WINDOW);
        builder.max_frame_size(CHUNK as u32).max_local_error_reset_streams(None);
        // A jar may drop its connections as fast as it likes.
        builder.max_pending_accept_reset_streams(usize::MAX);
        let mut connection = builder.handshake(stream).await.ok()?;
        let mut pumps = tokio::task::JoinSet::new();
        while let Some(Ok((request, mut reply))) = connection.accept().await {
            while pumps.try_join_next().is_some() {}
            let label =
                request.headers().get(LABEL).map(|it| serde_json::from_slice(it.as_bytes()));
            // Dropping the reply resets the stream.
            let Some(end) = label.and_then(|label| lead(label.ok()?).ok()) else { continue };
            let Ok(outward) = reply.send_response(http::Response::new(()), false) else { continue };
            pumps.spawn(pump(end, outward, async { Ok(request.into_body()) }, None));
        }
        drop((connection, lead));
        // What has arrived is still delivered.
        while pumps.join_next().await.is_some() {}
        Some(())
    })
}

fn run(
    Stream { input, output }: Stream,
    work: impl AsyncFnOnce(Join<Receiver, Sender>) -> Option<()> + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let entered = runtime.enter();
    let stream = tokio::io::join(Receiver::from_owned_fd(input)?, Sender::from_owned_fd(output)?);
    drop(entered);
    thread::Builder::new().name("tunnel".to_owned()).spawn(move || {
        runtime.block_on(work(stream));
        // A gate may be waiting for an answer that will never come.
        runtime.shutdown_background();
    })
}

async fn pump(
    end: End,
    mut outward: SendStream<Bytes>,
    inward: impl Future<Output = io::Result<RecvStream>>,
    gate: Option<Gate>,
) -> io::Result<()> {
    let (fd, reads, writes) = match end {
        End::Both(fd) => (fd, true, true),
        End::Source(fd) => (fd, true, false),
        End::Sink(fd) => (fd, false, true),
    };
    let fd = belljar_sys::net::register_for(fd, Interest::READABLE | Interest::WRITABLE)?;
    let sending = async {
        if reads && let Err(error) = send(&fd, &mut outward, gate).await {
            outward.send_reset(h2::Reason::CANCEL);
            return Err(error);
        }
        outward.send_data(Bytes::new(), true).map_err(io::Error::other)
    };
    let receiving = async {
        let mut inward = inward.await?;
        while let Some(data) = inward.data().await {
            let data = data.map_err(io::Error::other)?;
            if writes {
                write(&fd, &data).await?;
            }
            inward.flow_control().release_capacity(data.len()).map_err(io::Error::other)?;
        }
        // Only a socket can be half closed; a pipe closes when this task ends.
        rustix::net::shutdown(&fd, Shutdown::Write).ok();
        io::Result::Ok(())
    };
    // Each direction runs to its own end, so that a failure in one loses nothing of the other.
    let (sent, received) = tokio::join!(sending, receiving);
    if sent.is_err() || received.is_err() {
        // A client must not take a broken stream for a whole one.
        sockopt::set_socket_linger(&fd, Some(Duration::ZERO)).ok();
    }
    Ok(())
}

async fn send(
    fd: &AsyncFd<OwnedFd>,
    outward: &mut SendStream<Bytes>,
    gate: Option<Gate>,
) -> io::Result<()> {
    loop {
        let read = |fd: &OwnedFd| {
            let mut chunk = Vec::with_capacity(CHUNK);
            match rustix::io::read(fd, rustix::buffer::spare_capacity(&mut chunk)) {
                // A terminal ends so.
                Ok(_) | Err(Errno::IO) => Ok(Bytes::from(chunk.into_boxed_slice())),
                Err(errno) => Err(errno.into()),
            }
        };
        let mut chunk = tokio::select! {
            chunk = fd.async_io(Interest::READABLE, read) => chunk?,
            _ = poll_fn(|task| outward.poll_reset(task)) => Err(io::ErrorKind::ConnectionReset)?,
        };
        if chunk.is_empty() {
            return Ok(());
        }
        if let Some(gate) = gate.clone() {
            tokio::task::spawn_blocking(move || gate()).await?;
        }
        while !chunk.is_empty() {
            outward.reserve_capacity(chunk.len());
            let room = match outward.capacity() {
                0 => poll_fn(|task| outward.poll_capacity(task)).await,
                room => Some(Ok(room)),
            };
            let room = room.ok_or(io::ErrorKind::ConnectionReset)?.map_err(io::Error::other)?;
            let part = chunk.split_to(room.min(chunk.len()));
            outward.send_data(part, false).map_err(io::Error::other)?;
        }
    }
}

async fn write(fd: &AsyncFd<OwnedFd>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let write = |fd: &OwnedFd| Ok(rustix::io::write(fd, bytes)?);
        bytes = &bytes[fd.async_io(Interest::WRITABLE, write).await?..];
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::sync::mpsc;

    use super::*;

    /// Returns a way to open a stream and get both of its ends.
    fn tunnel() -> impl Fn(&str, Option<Gate>) -> [UnixStream; 2] {
        let ((host_input, output), (input, host_output)) =
            (io::pipe().unwrap(), io::pipe().unwrap());
        let (opener, _) =
            Opener::start(Stream { input: input.into(), output: output.into() }).unwrap();
        let (arrived, arrivals) = mpsc::channel();
        let host = Stream { input: host_input.into(), output: host_output.into() };
        let lead = move |label: String| {
            let (near, far) = UnixStream::pair()?;
            arrived.send((label, near)).unwrap();
            Ok(End::Both(far.into()))
        };
        accept(host, lead).unwrap();
        move |label, gate| {
            let (near, far) = UnixStream::pair().unwrap();
            opener.carry(&label, End::Both(far.into()), gate).unwrap();
            let (heard, outside) = arrivals.recv().unwrap();
            assert_eq!(heard, label);
            [near, outside]
        }
    }

    #[test]
    fn a_stalled_stream_holds_up_no_other_and_loses_nothing() {
        let open = tunnel();
        let [mut inside, mut outside] = open("größer\n", None);
        let sent: Vec<u8> = (0..4 << 20).map(|n: u32| (n % 251) as u8).collect();
        let copy = sent.clone();
        thread::spawn(move || inside.write_all(&copy));

        let [mut asker, mut answerer] = open("other", None);
        asker.write_all(b"question").unwrap();
        asker.shutdown(std::net::Shutdown::Write).unwrap();
        assert_eq!(io::read_to_string(&answerer).unwrap(), "question");
        answerer.write_all(b"answer").unwrap();
        drop(answerer);
        assert_eq!(io::read_to_string(asker).unwrap(), "answer");

        let mut received = Vec::new();
        outside.read_to_end(&mut received).unwrap();
        assert!(received == sent);
    }

    #[test]
    fn no_byte_passes_before_the_gate_has_returned() {
        static PASSED: AtomicBool = AtomicBool::new(false);
        let gate = || {
            thread::sleep(Duration::from_millis(50));
            PASSED.store(true, Ordering::SeqCst);
        };
        let [mut inside, mut outside] = tunnel()("gated", Some(Arc::new(gate)));
        inside.write_all(b"x").unwrap();
        outside.read_exact(&mut [0]).unwrap();
        assert!(PASSED.load(Ordering::SeqCst));
    }
}
