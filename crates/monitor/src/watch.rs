//! The monitor's loop: drains the probes, and keeps a writer for each tree.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};
use std::{env, mem};

use belljar_jar::Task;
use belljar_sys::poll;
use belljar_sys::signals::Signals;
use rustix::event::{PollFd, PollFlags};
use rustix::process::Signal;

use crate::courier::Courier;
use crate::probes::{CGROUP_TREE, Probes, first_pid};
use crate::records::{Assembler, Seen, booted};
use crate::scope::Targets;
use crate::sighting::{Batch, Deed, Origin, Owner, PLACES};
use crate::{Result, Scope, needs, running};

/// Events gather this long in the kernel, so that a build does not wake the monitor for each.
const GATHER: Duration = Duration::from_millis(25);
/// How often it looks for processes whose exits were lost, and tries a failed writer again.
const REVIEW: Duration = Duration::from_secs(2);
/// How long writers get to finish once the monitor is told to stop.
const GRACE: Duration = Duration::from_secs(20);
/// More records than the ring holds, so that a flood cannot keep the monitor from its other work.
const MOST_PER_DRAIN: usize = 1 << 18;
const MOST_WRITERS_PER_USER: usize = 128;

struct Monitor<'a> {
    targets: Targets,
    probes: Probes,
    assembler: Assembler,
    trees: HashMap<u64, Tree>,
    /// Writers that have nothing more to come.
    closing: Vec<Courier>,
    lost: u64,
    say: &'a dyn Fn(&str),
}

struct Tree {
    owner: Owner,
    origin: Origin,
    places: Vec<(String, String)>,
    pids: HashSet<u32>,
    batch: Batch,
    /// How many of the probes' losses are in a batch already.
    counted: u64,
    courier: Option<Courier>,
    /// No writer is started before this.
    next_try: Instant,
    tries: u32,
}

/// Runs until it is told to stop. `say` gets lines that may quote what a user wrote.
pub fn watch(scope: &Scope, say: &dyn Fn(&str)) -> Result<()> {
    needs::check()?;
    let targets = scope.resolve()?;
    let signals = Signals::catch(&[Signal::INT, Signal::TERM, Signal::HUP])?;
    let mut probes = Probes::attach(&targets)?;
    let running = running::adopt(&targets, &mut probes);
    let (assembler, trees, closing) = Default::default();
    let mut monitor = Monitor { targets, probes, assembler, trees, closing, lost: 0, say };
    running.into_iter().for_each(|seen| monitor.route(seen));
    say(&format!("following {}", scope.describe()));

    let mut reviewed = Instant::now();
    loop {
        let is_stopping = poll::readable([signals.as_fd()], Some(GATHER))? == [true];
        let is_due = reviewed.elapsed() > REVIEW;
        // Found first, so that all that they did is drained before their trees end.
        let gone = if is_due || is_stopping { monitor.gone() } else { HashSet::new() };
        reviewed = if is_due { Instant::now() } else { reviewed };
        monitor.drain();
        monitor.deliver(&gone, is_stopping)?;
        if is_stopping {
            return monitor.finish();
        }
        monitor.wait(vec![signals.as_fd(), monitor.probes.ring.as_fd()])?;
    }
}

impl Monitor<'_> {
    fn gone(&self) -> HashSet<u32> {
        let pids = self.trees.values().flat_map(|tree| &tree.pids).copied();
        pids.filter(|pid| Task::of(*pid).is_none()).collect()
    }

    fn drain(&mut self) {
        let booted = booted();
        for _ in 0..MOST_PER_DRAIN {
            let record = self.probes.ring.next();
            let Some(seen) = record.map(|record| self.assembler.take(&record, booted)) else {
                break;
            };
            seen.into_iter().for_each(|seen| self.route(seen));
        }
        for (id, lost) in self.probes.losses() {
            let Some(tree) = self.trees.get_mut(&id) else {
                self.lost += lost;
                self.probes.forget_losses(id);
                continue;
            };
            let new = lost.saturating_sub(mem::replace(&mut tree.counted, lost));
            tree.batch.lost += new;
            self.lost += new;
        }
    }

    fn route(&mut self, seen: Seen) {
        if !self.trees.contains_key(&seen.tree) {
            let Some(tree) = self.begin(&seen) else { return };
            self.trees.insert(seen.tree, tree);
        }
        let Some(tree) = self.trees.get_mut(&seen.tree) else { return };
        match seen.sighting.deed {
            Deed::Exit => tree.pids.remove(&seen.sighting.pid),
            _ => tree.pids.insert(seen.sighting.pid),
        };
        tree.batch.sightings.push(seen.sighting);
    }

    fn begin(&self, Seen { tree, owner, sighting }: &Seen) -> Option<Tree> {
        let cgroup = self.targets.cgroups.get(&(tree ^ CGROUP_TREE));
        let (owner, origin, places) = match (cgroup, &sighting.deed) {
            (_, Deed::Exit) => return None,
            (Some(cgroup), _) => {
                let own = PLACES.iter().filter_map(|it| Some(((*it).into(), env::var(it).ok()?)));
                let places = own.filter(|_| cgroup.owner.uid == 0).collect();
                (cgroup.owner, Origin::Cgroup(cgroup.path.display().to_string()), places)
            }
            (None, Deed::Exec(command)) if first_pid(*tree) == sighting.pid => {
                let origin = match self.targets.pids.contains(&sighting.pid) {
                    true => Origin::Pid,
                    false => Origin::Name(self.targets.programs.clone()),
                };
                ((*owner)?, origin, command.places.clone())
            }
            (None, _) => ((*owner)?, Origin::Resumed, Vec::new()),
        };
        let (pids, batch, counted, courier, tries) = Default::default();
        let next_try = Instant::now();
        Some(Tree { owner, origin, places, pids, batch, counted, courier, next_try, tries })
    }

    fn deliver(&mut self, gone: &HashSet<u32>, is_stopping: bool) -> Result<()> {
        let mut writers: HashMap<u32, usize> = HashMap::new();
        self.couriers().for_each(|courier| *writers.entry(courier.uid).or_default() += 1);
        for tree in self.trees.values_mut() {
            tree.pids.retain(|pid| !gone.contains(pid));
            if let Some(dead) = tree.courier.take_if(|courier| courier.has_hung_up()) {
                (self.say)(&format!("user {}: a writer stopped early", tree.owner.uid));
                self.closing.push(dead);
            }
            if tree.courier.is_none() && !tree.batch.sightings.is_empty() {
                tree.hire(writers.entry(tree.owner.uid).or_default(), self.say);
            }
            self.lost += tree.hand_over()?;
        }
        for (id, tree) in self.trees.extract_if(|_, tree| is_stopping || tree.pids.is_empty()) {
            self.probes.forget_losses(id);
            let Some(mut courier) = tree.courier else { continue };
            courier.close();
            courier.send(&tree.batch)?;
            self.closing.push(courier);
        }
        self.tend();
        Ok(())
    }

    fn tend(&mut self) {
        let open = self.trees.values_mut().filter_map(|tree| tree.courier.as_mut());
        open.chain(&mut self.closing).for_each(|courier| courier.tend(self.say));
        self.closing.retain_mut(|courier| !courier.has_exited());
    }

    fn couriers(&self) -> impl Iterator<Item = &Courier> {
        self.trees.values().filter_map(|tree| tree.courier.as_ref()).chain(&self.closing)
    }

    fn wait(&self, sources: Vec<BorrowedFd>) -> Result<()> {
        let sources = sources.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        let mut fds = Vec::from_iter(sources.chain(self.couriers().filter_map(Courier::interest)));
        let is_idle = self.trees.is_empty() && self.closing.is_empty();
        Ok(poll::wait(&mut fds, Some(REVIEW).filter(|_| !is_idle))?)
    }

    fn finish(mut self) -> Result<()> {
        let deadline = Instant::now() + GRACE;
        while self.closing.iter().any(|it| !it.has_hung_up()) && Instant::now() < deadline {
            self.wait(Vec::new())?;
            self.tend();
        }
        (self.say)(&format!("stopped; {} events were lost", self.lost));
        Ok(())
    }
}

impl Tree {
    fn hire(&mut self, writers: &mut usize, say: &dyn Fn(&str)) {
        if Instant::now() < self.next_try {
            return;
        }
        self.next_try = Instant::now() + REVIEW * (1 << self.tries.min(8));
        self.tries += 1;
        let origin = if self.tries == 1 { &self.origin } else { &Origin::Resumed };
        let started = match *writers < MOST_WRITERS_PER_USER {
            true => Courier::start(self.owner, &self.places, origin).map_err(|it| it.to_string()),
            false => Err(format!("{MOST_WRITERS_PER_USER} trees are being recorded already")),
        };
        match started {
            Ok(courier) => (self.courier, *writers) = (Some(courier), *writers + 1),
            Err(why) => say(&format!("user {}: cannot start a writer: {why}", self.owner.uid)),
        }
    }

    /// Returns how many sightings no writer could take. The next batch will say so.
    fn hand_over(&mut self) -> Result<u64> {
        if self.batch.sightings.is_empty() && self.batch.lost == 0 {
            return Ok(0);
        }
        let batch = mem::take(&mut self.batch);
        if self.courier.as_mut().map_or(Ok(false), |courier| courier.send(&batch))? {
            return Ok(0);
        }
        let dropped = batch.sightings.len() as u64;
        self.batch.lost = batch.lost + dropped;
        Ok(dropped)
    }
}
