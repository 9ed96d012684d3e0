//! Turns a tree's sightings into events.

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::SocketAddr;
use std::path::Path;
use std::rc::Rc;
use std::{io, mem};

use belljar_event::{
    Body, Connect, Disconnect, Dns, Event, Gap, MemoryAccess, Passage, Process, Timestamp,
};
use belljar_jar::Task;
use belljar_policy::Target;
use belljar_record::{SessionId, Store};
use belljar_sys::Dirs;
use rustix::io::Errno;

use super::files;
use super::hosts::Hosts;
use super::life::Life;
use super::packages::Packages;
use super::trail::Trail;
use crate::Result;
use crate::sighting::{Batch, Deed, Origin, Sighting};

pub(super) struct Tree<'a> {
    pub dirs: &'a Dirs,
    pub origin: Origin,
    pub members: HashMap<u32, Member>,
    pub trails: Vec<Rc<RefCell<Trail>>>,
    pub packages: Packages<'a>,
    store: Store,
    hosts: Hosts,
    /// Events that were lost before there was a trail to say so in.
    lost: u64,
    prune_at: usize,
}

pub(super) struct Member {
    pub life: Rc<Life>,
    pub parent: u32,
    pub inner: u32,
}

impl<'a> Tree<'a> {
    pub fn new(dirs: &'a Dirs, origin: Origin) -> Self {
        let (members, trails, hosts) = Default::default();
        let (packages, store) = (Packages::new(dirs), Store::new(&dirs.state));
        Self { dirs, origin, members, trails, packages, store, hosts, lost: 0, prune_at: 4096 }
    }

    pub fn take(&mut self, batch: Batch) -> Result<()> {
        batch.sightings.into_iter().try_for_each(|sighting| self.see(sighting))?;
        self.lost += batch.lost;
        if self.lost > 0 && !self.trails.is_empty() {
            let reason = "the host monitor could not keep up with the kernel's events".to_owned();
            let gap = Body::Gap(Gap { reason, lost: Some(mem::take(&mut self.lost)) });
            self.trails.iter().for_each(|it| it.borrow_mut().add(Timestamp::now(), gap.clone()));
        }
        // Exits can be lost too.
        if self.members.len() > self.prune_at {
            self.members.retain(|pid, _| Task::of(*pid).is_some());
            self.prune_at += 2 * self.members.len();
        }
        Ok(())
    }

    pub fn is_holding(&self) -> bool {
        self.trails.iter().any(|trail| trail.borrow().is_holding())
    }

    pub fn write(&mut self) -> Result<()> {
        // Each life holds its trail.
        for over in Vec::from_iter(self.trails.extract_if(.., |it| Rc::strong_count(it) == 1)) {
            over.borrow_mut().end(&self.store, false)?;
        }
        self.trails.iter().try_for_each(|trail| trail.borrow_mut().write(&self.store))
    }

    pub fn end(mut self) -> Result<()> {
        self.members.retain(|pid, _| Task::of(*pid).is_some());
        self.write()?;
        self.trails.iter().try_for_each(|trail| trail.borrow_mut().end(&self.store, true))
    }

    fn see(&mut self, mut sighting: Sighting) -> Result<()> {
        let deed = mem::replace(&mut sighting.deed, Deed::Exit);
        let Sighting { time, pid, parent, inner, .. } = sighting;
        let life = match deed {
            Deed::Exit => return self.exit(pid),
            Deed::Exec(command) => {
                self.exec(&sighting, command);
                return Ok(());
            }
            Deed::Fork => self.life_of(parent),
            _ => self.life_of(pid).or_else(|| self.life_of(parent)),
        };
        let Some(life) = life.or_else(|| self.unseen(&sighting)) else { return Ok(()) };
        self.members.insert(pid, Member { life: life.clone(), parent, inner });
        let process = life.run.process_at(pid);
        match deed {
            Deed::File { paths, writes: true, .. } if life.run.is_hook() && life.is_belljar() => {
                let session = paths.iter().find_map(|path| session_of(path.as_ref()));
                life.session.replace_with(|earlier| session.or(earlier.take()));
            }
            _ if life.is_belljar() => {}
            Deed::File { paths, reads, writes } => {
                self.file(time, &paths, (reads, writes), &life, &process);
            }
            Deed::Connect { address, errno } => self.connect(time, address, errno, &life, process),
            Deed::Dns(datagram) => {
                if let Some(name) = self.hosts.read(&datagram).filter(|it| life.is_first("dns", it))
                {
                    let dns = Dns { name, verdict: Passage::Allow, process: Some(process) };
                    life.record(time, Body::Dns(dns));
                }
            }
            Deed::Reach(target) => self.reach(time, target, &life, &process),
            Deed::Fork | Deed::Exec(_) | Deed::Exit => {}
        }
        Ok(())
    }

    pub fn life_of(&self, pid: u32) -> Option<Rc<Life>> {
        self.members.get(&pid).map(|member| member.life.clone())
    }

    fn exit(&mut self, pid: u32) -> Result<()> {
        let Some(Member { life, .. }) = self.members.remove(&pid) else { return Ok(()) };
        let written = life.session.borrow_mut().take_if(|_| life.run.process.pid == pid);
        // A hook may keep its record somewhere else than its agent's environment said.
        let Some(id) = written.filter(|id| self.store.session(id.clone()).dir().exists()) else {
            return Ok(());
        };
        let lives = self.members.values().map(|member| &member.life);
        let lives = lives.filter(|other| Rc::ptr_eq(&other.trail, &life.trail));
        let mut living = Vec::from_iter(lives);
        living.sort_by_key(|life| life.run.process.id);
        living.dedup_by_key(|life| life.run.process.id);
        let living: Vec<Event> = living.iter().filter_map(|life| life.exec.clone()).collect();
        life.trail.borrow_mut().join(&self.store, id, living)
    }

    fn file(
        &mut self,
        time: Timestamp,
        paths: &[String],
        (reads, writes): (bool, bool),
        life: &Life,
        process: &Process,
    ) {
        let paths = Vec::from_iter(paths.iter().map(|path| Target::at("/", path).path));
        if let Some(target) = paths.iter().find_map(|path| files::memory_of(path)) {
            self.reach(time, target, life, process);
        }
        paths.iter().for_each(|path| self.packages.touched(time, path.as_ref(), life, process));
        let open = paths.iter().filter(|_| reads).find_map(|it| files::opened(it, life, process));
        if let Some(open) = open.filter(|open| life.is_first("open", &open.path)) {
            life.record(time, Body::FileOpen(open));
        }
        let write =
            paths.iter().filter(|_| writes).find_map(|it| files::written(it, life, process));
        if let Some(write) = write.filter(|write| life.is_first("write", &write.path)) {
            life.record(time, Body::FileWrite(write));
        }
    }

    fn connect(&self, time: Timestamp, to: SocketAddr, errno: i32, life: &Life, process: Process) {
        let mut trail = life.trail.borrow_mut();
        trail.connections += 1;
        let (connection, host, port) = (trail.connections, self.hosts.name(to.ip()), to.port());
        let (verdict, process) = (Passage::Allow, Some(process));
        let connect =
            Connect { connection, host, port, verdict, process, model_line: false, limited: false };
        trail.add(time, Body::Connect(connect.clone()));
        if errno > 0 && errno != Errno::INPROGRESS.raw_os_error() {
            let error = Some(io::Error::from_raw_os_error(errno).to_string());
            let (Connect { host, process, .. }, cut) = (connect, None);
            let (sent, received, withheld) = (0, 0, 0);
            let end = Disconnect {
                connection,
                host,
                port,
                sent,
                received,
                cut,
                withheld,
                error,
                process,
            };
            trail.add(time, Body::Disconnect(end));
        }
    }

    /// `inner` is the target's pid in the namespace of the process that reaches.
    fn reach(&self, time: Timestamp, inner: u32, life: &Life, process: &Process) {
        let is_nested = |pid: u32, member: &Member| member.inner != pid;
        let in_namespace =
            self.members.get(&process.pid).is_some_and(|it| is_nested(process.pid, it));
        let mut members = self.members.iter();
        let member =
            members.find(|(pid, it)| it.inner == inner && is_nested(**pid, it) == in_namespace);
        let (target, parent) = match member {
            Some((pid, member)) => (member.life.run.process_at(*pid), member.parent),
            None => {
                let task = Task::of(inner).filter(|_| !in_namespace);
                let name = task.and_then(|task| task.status("Name:"));
                let name = name.unwrap_or_else(|| "another process".to_owned());
                let pid = task.map_or(inner, |task| task.pid);
                (Process { pid, name, ..Process::default() }, task.map_or(0, |task| task.parent))
            }
        };
        // A debugger reads the children that it started, and some runtimes read themselves.
        if ![target.pid, parent].contains(&process.pid)
            && life.is_first("reach", &inner.to_string())
        {
            life.record(
                time,
                Body::MemoryAccess(MemoryAccess { process: process.clone(), target }),
            );
        }
    }
}

/// The session whose log this is.
fn session_of(log: &Path) -> Option<SessionId> {
    let directory = log.parent().filter(|_| log.ends_with("events.jsonl"))?;
    directory.file_name()?.to_str()?.to_owned().try_into().ok()
}
