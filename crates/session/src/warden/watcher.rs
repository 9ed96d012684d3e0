//! Records what the kernel reports of the jar's processes.

use std::net::SocketAddr;
use std::path::Path;

use belljar_catalog::programs::{SHELLS, package_manager};
use belljar_event::{Body, Listen, MemoryAccess};
use belljar_gateway::Intent;
use belljar_jar::{Launch, Start, Task, Watcher};

use super::Warden;
use crate::layout::OWN_DIRECTORY;
use crate::runs::Runs;

impl Watcher for Warden {
    fn wants_variable(&self, name: &str) -> bool {
        Runs::wants_variable(name)
    }

    fn launching(&self, task: &Task, launch: Option<&Launch>) -> Start {
        self.renew_leases();
        let (Some(launch), Some(outside)) = (launch, self.outside()) else { return Start::Go };
        if let Some(ecosystem) = package_manager(&launch.args) {
            outside.manager_starts(ecosystem);
        }
        let script =
            self.duties.vets_scripts.then(|| self.processes.lock().script_begun(task, launch));
        if !script.flatten().is_some_and(|script| outside.skips_script(&script, &launch.cwd)) {
            return Start::Go;
        }
        // A skipped script's shell is given nothing to do, so that the install goes on.
        let is_shell =
            launch.program.file_name().is_some_and(|it| SHELLS.iter().any(|sh| it == *sh));
        match &launch.args[..] {
            [_, option, _] if is_shell && option == "-c" => Start::WithoutLastArgument,
            _ => Start::Refuse,
        }
    }

    fn launched(&self, task: &Task, launch: Launch, release: impl FnOnce() -> bool) {
        // Held throughout, or the program's first open could be put down to the one it replaced.
        let mut processes = self.processes.lock();
        if release() {
            self.record(Body::Exec(processes.launched(task, launch)));
        }
    }

    fn offers_port(&self, task: &Task, port: u16) -> bool {
        self.outside()
            .is_some_and(|it| it.leads_to_host(&self.identify(task), port, self.use_of(port)))
    }

    fn offers_socket(&self, task: &Task, path: &Path) -> bool {
        path.starts_with(OWN_DIRECTORY)
            || self.duties.sockets.iter().any(|offered| offered == path)
            || self.outside().is_some_and(|it| !it.refuses_socket(&self.identify(task), path))
    }

    fn redirect(
        &self,
        task: &Task,
        address: SocketAddr,
        connect: &mut dyn FnMut() -> Option<[SocketAddr; 2]>,
    ) {
        self.intents.note(Intent { address, process: Some(self.identify(task)) }, connect);
    }

    fn aimed_datagrams(&self, task: &Task, source_port: u16) {
        self.senders.note(source_port, self.identify(task));
    }

    fn listening(&self, task: &Task, port: u16) {
        if self.listened.lock().insert(port) {
            let (process, published) =
                (Some(self.identify(task)), self.duties.published.contains(&port));
            self.record(Body::Listen(Listen { port, process, published }));
        }
    }

    fn reached_into(&self, task: &Task, target: u32) {
        let mut processes = self.processes.lock();
        if !processes.first_reach(task, target) {
            return;
        }
        let Some(target) = task.neighbour(target, self.jar.pid()).and_then(Task::of) else {
            return;
        };
        // A debugger reads the children that it started, and some runtimes read themselves.
        if target.pid != task.pid && target.parent != task.pid {
            let access = MemoryAccess {
                process: processes.identify(task),
                target: processes.identify(&target),
            };
            self.record(Body::MemoryAccess(access));
        }
    }
}
