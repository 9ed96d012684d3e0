//! Records what the kernel reports of the jar's processes.

use std::net::SocketAddr;
use std::path::Path;

use belljar_event::{Body, Listen, MemoryAccess, Refusal, Witness};
use belljar_jar::{Launch, Start, Task, Watcher};

use crate::layout::OWN_DIRECTORY;
use crate::runs::Runs;
use crate::supervisor::Supervisor;

impl Watcher for Supervisor {
    fn wants_variable(&self, name: &str) -> bool {
        Runs::wants_variable(name)
    }

    fn launching(&self, task: &Task, launch: Option<&Launch>) -> Start {
        self.renew_leases();
        let Some(launch) = launch else { return Start::Go };
        if let Some(ecosystem) = belljar_catalog::programs::package_manager(&launch.args) {
            self.check_cache(ecosystem);
        }
        self.start_of_script(task, launch)
    }

    fn launched(&self, task: &Task, launch: Launch) {
        let exec = self.processes.lock().launched(task, launch);
        let script = self.install_script(&exec).map(Body::InstallScript);
        self.recorder.record(Witness::Kernel, Body::Exec(exec));
        script.into_iter().for_each(|body| self.recorder.record(Witness::Kernel, body));
    }

    fn offers_port(&self, task: &Task, port: u16) -> bool {
        self.leads_to_host(task, port)
    }

    fn offers_socket(&self, task: &Task, path: &Path) -> bool {
        let is_offered =
            path.starts_with(OWN_DIRECTORY) || self.sockets.iter().any(|offered| offered == path);
        if !is_offered {
            let reason = Refusal::ForbiddenAddress("a Unix socket of the host".to_owned());
            self.refuse(task, self.dirs.display(path), 0, reason);
        }
        is_offered
    }

    fn redirect(
        &self,
        task: &Task,
        destination: SocketAddr,
        connect: &mut dyn FnMut() -> Option<[SocketAddr; 2]>,
    ) {
        let process = self.processes.lock().identify(task);
        self.egress.note_intent(destination, process, connect);
    }

    fn aimed_datagrams(&self, task: &Task, source_port: u16) {
        let process = self.processes.lock().identify(task);
        self.egress.note_sender(source_port, process);
    }

    fn listening(&self, task: &Task, port: u16) {
        if self.egress.note_listener(port) {
            let process = Some(self.processes.lock().identify(task));
            let published = self.config.publish.contains(&port);
            self.recorder
                .record(Witness::Kernel, Body::Listen(Listen { port, process, published }));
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
            self.recorder.record(Witness::Kernel, Body::MemoryAccess(access));
        }
    }
}
