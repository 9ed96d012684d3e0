//! Lends the host's SSH agent to the jar, to list keys and to sign. It cannot add, remove or lock
//! keys, or make the agent load a library.

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use belljar_event::{Body, Passage, Refusal, SshAgent, SshRequest};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use crate::context::{Context, Source};

/// OpenSSH's own limit.
const MAX_MESSAGE: u32 = 256 * 1024;
const FAILURE: u8 = 5;
const LIST: u8 = 11;
const SIGN: u8 = 13;
/// `ssh` offers one before each login, and carries on when it is declined.
const EXTENSION: u8 = 27;

pub async fn serve(context: Rc<Context>, listener: Source, agent: PathBuf) {
    let agent: Rc<Path> = agent.into();
    while let Some(client) = context.next(&listener, accept).await {
        let agent = agent.clone();
        // A client that is turned away or fails sees its connection close, and reports that itself.
        drop(context.admit(client, |context, client| async move {
            tokio::select! {
                _ = converse(&context, client, &agent) => {}
                () = context.finishing() => {}
            }
        }));
    }
}

fn accept(listener: &OwnedFd) -> io::Result<UnixStream> {
    UnixStream::from_std(crate::stream::accept(listener)?.0.into())
}

async fn converse(context: &Context, mut client: UnixStream, agent: &Path) -> io::Result<()> {
    let pid = client.peer_cred()?.pid().and_then(|pid| pid.try_into().ok());
    let process = pid.and_then(|pid| context.supervisor.process(pid));
    let mut agent = UnixStream::connect(agent).await?;
    loop {
        let message = read_message(&mut client).await?;
        let (request, verdict) = match message.first() {
            Some(&LIST) => (SshRequest::List, context.gate().check()),
            Some(&SIGN) => (SshRequest::Sign, context.gate().check()),
            Some(&EXTENSION) => {
                write_message(&mut client, &[FAILURE]).await?;
                continue;
            }
            _ => (SshRequest::Other, Err(Refusal::Denied)),
        };
        let (allowed, process) = (verdict.is_ok(), process.clone());
        let verdict = Passage::from(verdict);
        context.supervisor.record(Body::SshAgent(SshAgent { request, verdict, process }));
        let reply = if allowed {
            write_message(&mut agent, &message).await?;
            read_message(&mut agent).await?
        } else {
            vec![FAILURE]
        };
        write_message(&mut client, &reply).await?;
    }
}

async fn read_message(from: &mut UnixStream) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    let mut message = Vec::new();
    if length > MAX_MESSAGE
        || from.take(length.into()).read_to_end(&mut message).await? < length as usize
    {
        return Err(io::ErrorKind::InvalidData.into());
    }
    Ok(message)
}

async fn write_message(to: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    to.write_all(&[&(message.len() as u32).to_be_bytes(), message].concat()).await
}
