//! A warden in a container: the first process there, with the supervisor at the far end of its
//! standard input and output.

mod caches;
mod host;
mod image;
mod workspace;

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use belljar_container::Stream;
use belljar_container::tunnel::{End, Opener};
use belljar_jar::Notice;
use belljar_sys::channel::Channel;
use rustix::process::DumpableBehavior;
use rustix::stdio;
use rustix::thread::{CapabilitySet, CapabilitySets};

use self::host::Host;
use self::workspace::Workspace;
use super::Site;
use crate::Result;
use crate::enclosure::{Enclosure, Guarantees, Outside};
use crate::error::During;
use crate::image::wire::{self, Brief, Label, Order, Outcome, hear, say};

/// The most that needs no privilege. Each time a pipe fills, a download waits for a wake-up.
const PIPE_SIZE: usize = 1 << 20;

type CommandsEnds = [(Label, End); 3];

struct Inside {
    user: (u32, u32),
    opener: Opener,
    workspace: Workspace,
    site: Option<Result<Site>>,
    built: Option<(Arc<dyn Enclosure>, Arc<Host>)>,
}

/// Returns when the supervisor has gone. `user` is who the jar's processes take themselves for.
pub fn serve(user: (u32, u32), merges_errors: bool) -> Result<()> {
    let (stream, ends, site) = begin(user, merges_errors).during("set up the command's streams")?;
    let (opener, tunnel) = Opener::start(stream).during("reach the host")?;
    let serve = || -> io::Result<()> {
        ends.into_iter().try_for_each(|(label, end)| opener.carry(&label, end, None))?;
        let orders = open_line(&opener, &Label::Orders)?.into();
        say(&orders, &wire::VERSION)?;
        let (workspace, site) = (Workspace::new()?, Some(site));
        let mut inside = Inside { user, opener, workspace, site, built: None };
        while let Ok(order) = hear(&orders) {
            inside.obey(order, &orders)?;
        }
        Ok(())
    };
    // As the container's first process, this one takes every other with it.
    serve().during("serve the host").map(|()| drop(tunnel))
}

/// The jar inherits the standard streams, so for that moment they are the command's pipes.
fn begin(user: (u32, u32), merges: bool) -> io::Result<(Stream, CommandsEnds, Result<Site>)> {
    let [input, output, complaints] = [stdio::stdin(), stdio::stdout(), stdio::stderr()];
    // A pipe of the usual size is only slower.
    rustix::pipe::fcntl_setpipe_size(input, PIPE_SIZE).ok();
    let stream =
        Stream { input: input.try_clone_to_owned()?, output: output.try_clone_to_owned()? };
    let complaints = complaints.try_clone_to_owned()?;
    let [input, output, errors] = [io::pipe()?, io::pipe()?, io::pipe()?];
    stdio::dup2_stdin(input.0)?;
    stdio::dup2_stderr(if merges { &output.1 } else { &errors.1 })?;
    stdio::dup2_stdout(output.1)?;
    let site = Site::begin(user);
    let null = File::open("/dev/null")?;
    stdio::dup2_stdin(&null)?;
    stdio::dup2_stdout(&null)?;
    stdio::dup2_stderr(complaints)?;
    let ends = [
        (Label::Input, End::Sink(input.1.into())),
        (Label::Output, End::Source(output.0.into())),
        (Label::Errors, End::Source(errors.0.into())),
    ];
    let none = CapabilitySet::empty();
    let none = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_capabilities(None, none)?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    Ok((stream, ends, site))
}

fn open_line(opener: &Opener, label: &Label) -> io::Result<UnixStream> {
    let (near, far) = UnixStream::pair()?;
    opener.carry(label, End::Both(far.into()), None).map(|()| near)
}

fn outcome<T>(result: std::result::Result<T, impl ToString>) -> Outcome<T> {
    result.map_err(|error| error.to_string())
}

impl Inside {
    fn obey(&mut self, order: Order, channel: &Channel) -> io::Result<()> {
        let mirror = &mut self.workspace.mirror;
        let (enclosure, host) = match (&order, &self.built) {
            (Order::Take, _) => return wire::take_changes(channel, mirror).map(drop),
            (Order::Give(scope), _) => return wire::send_changes(channel, mirror, scope).map(drop),
            (Order::Build, _) => return say(channel, &outcome(self.build(channel.receive()?.0))),
            (_, Some(built)) => built.clone(),
            (_, None) => return Err(io::ErrorKind::InvalidData.into()),
        };
        match order {
            Order::Take | Order::Give(_) | Order::Build => Ok(()),
            Order::Seal => say(channel, &outcome(self.seal(&enclosure, &host))),
            Order::Start => say(channel, &outcome(enclosure.start())),
            Order::Finish => {
                let finished = enclosure.finish().map(|_| host.finish());
                say(channel, &outcome(finished))
            }
            Order::Signal(place, whom) => {
                say(channel, &outcome(enclosure.signal(wire::signals()[place], whom)))
            }
            Order::Resize(size) => say(channel, &outcome(enclosure.resize(size))),
            Order::Release => say(channel, &enclosure.release()),
            Order::CallBegan(id, command) => {
                enclosure.call_began(&id, command.as_deref());
                say(channel, &())
            }
            Order::CallEnded(id) => {
                enclosure.call_ended(&id);
                say(channel, &())
            }
            Order::Running(process) => say(channel, &enclosure.running(&process)),
            Order::Tell(process, line) => {
                enclosure.tell(&process, &line);
                say(channel, &())
            }
            Order::Dial(address, number) => {
                let carry = |socket| host.carry(&Label::Dialled(number), OwnedFd::from(socket));
                say(channel, &outcome(enclosure.dial(address).and_then(carry)))
            }
            Order::OpenPort(address) => {
                enclosure.open_port(address);
                say(channel, &())
            }
        }
    }

    fn build(&mut self, mut brief: Brief) -> Result<Guarantees> {
        let site =
            self.site.take().ok_or(io::ErrorKind::AlreadyExists).during("build the jar")??;
        self.workspace.take_over(&mut brief);
        let state = self.workspace.mirror.root();
        caches::mount(&mut brief.blueprint).during("prepare the package caches")?;
        for (ecosystem, era) in &brief.eras {
            caches::renew(*ecosystem, *era, state).during("empty a package cache")?;
        }
        image::fit(&mut brief, self.user).during("look at the image")?;
        let is_apart = brief.boot != crate::image::boot();
        brief.blueprint.duties.polls_masks = is_apart;
        let mut built = site.build(brief.blueprint)?;
        let host =
            Host::new(&self.opener, &built, brief.own_sockets, state).during("reach the host")?;
        self.built = Some((built.enclosure, host));
        let lost =
            "the engine runs in a virtual machine, so they are looked for five times a second";
        let name = "hiding of secrets as soon as the host saves them".to_owned();
        built.guarantees.others.push((name, is_apart.then(|| lost.to_owned())));
        Ok(built.guarantees)
    }

    fn seal(&self, enclosure: &Arc<dyn Enclosure>, host: &Arc<Host>) -> Result<()> {
        let outside: Arc<dyn Outside> = host.clone();
        let terminal = enclosure.clone().seal(Arc::downgrade(&outside))?;
        let connect = || -> io::Result<()> {
            let carry = |terminal| self.opener.carry(&Label::Terminal, End::Both(terminal), None);
            terminal.map(carry).transpose()?;
            let notices = Channel::from(open_line(&self.opener, &Label::Notices)?);
            let enclosure = enclosure.clone();
            let pass_on = move || -> io::Result<Notice> {
                loop {
                    notices.send(&enclosure.notice()?, &[])?;
                }
            };
            thread::Builder::new().name("notices".to_owned()).spawn(pass_on).map(drop)
        };
        connect().during("reach the host")
    }
}
