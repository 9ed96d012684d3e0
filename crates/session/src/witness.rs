//! What the supervisor makes of the warden's reports and questions.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;

use belljar_event::{Body, Ecosystem, Lifecycle, PackageScript, Process, Refusal, Witness};
use belljar_secrets::stand_in_file;
use belljar_sys::Tree;

use crate::broker::baits_in;
use crate::enclosure::{Outside, PortUse};
use crate::layout::{MAX_SECRET_FILE, real_values};
use crate::supervisor::{CutShort, Supervisor};

impl Outside for Supervisor {
    fn witnessed(&self, body: Body) {
        let script = match &body {
            Body::Exec(exec) => self.install_script(exec).map(Body::InstallScript),
            Body::Lifecycle(Lifecycle { event }) => {
                eprint!("\r\nbelljar: {event}\r\n");
                None
            }
            _ => None,
        };
        [body].into_iter().chain(script).for_each(|it| self.recorder.record(Witness::Kernel, it));
    }

    fn set_contained(&self, contained: bool) {
        self.door.get().filter(|_| contained).inspect(|door| door.cut());
    }

    fn failed(&self, cause: String) {
        self.cut_short.get_or_init(|| CutShort::Failure(cause));
    }

    fn stand_in(&self, path: &Path) -> Option<Vec<u8>> {
        let rule = self.config.treatment(path, &self.dirs.home, self.project.root());
        self.stand_ins.iter().find(|masked| *masked == path && rule.is_none())?;
        let host = Tree::open(Path::new("/")).ok()?;
        let real = host.read(path.strip_prefix("/").ok()?, MAX_SECRET_FILE).ok()?;
        let Some(stand_in) = stand_in_file(&path.to_string_lossy(), &real, &self.seed) else {
            return Some(real);
        };
        let store = self.recorder.session.store();
        store
            .teach(|it| real_values(&stand_in).for_each(|real| it.learn(&real.name, &real.value)))
            .ok()?;
        self.broker.vault.plant(baits_in(self.dirs.display(path), &stand_in));
        Some(stand_in.content)
    }

    fn manager_starts(&self, ecosystem: Ecosystem) {
        self.check_cache(ecosystem);
    }

    fn skips_script(&self, script: &PackageScript, cwd: &Path) -> bool {
        self.is_skipped(script, cwd)
    }

    fn entrance(&self, listener: TcpListener) -> io::Result<()> {
        self.door.get().ok_or(io::ErrorKind::NotConnected)?.listen(listener)
    }

    fn leads_to_host(&self, process: &Process, port: u16, used: PortUse) -> bool {
        self.offers_host_port(process, port, used)
    }

    fn refuses_socket(&self, process: &Process, path: &Path) -> bool {
        // On macOS the jar runs on another kernel, from which no socket of the host can be reached.
        #[cfg(target_os = "macos")]
        let is_hosts = false;
        #[cfg(target_os = "linux")]
        let is_hosts = belljar_jar::binds_socket(std::process::id(), path);
        if is_hosts {
            let reason = Refusal::ForbiddenAddress("a Unix socket of the host".to_owned());
            self.refuse(Some(process), self.dirs.display(path), 0, reason);
        }
        is_hosts
    }

    fn resolve(&self, query: &[u8], process: Option<Process>) -> Option<Vec<u8>> {
        self.door.get()?.resolve(query.to_vec(), process)
    }

    fn datagram(&self, destination: SocketAddr, process: Option<Process>) {
        self.door.get().inspect(|door| door.note_datagram(destination, process));
    }

    fn knocked(&self, destination: SocketAddr) {
        if let Some(host) = self.door.get().and_then(|door| door.host_at(destination)) {
            self.answer_knock(&host, destination.port());
        }
    }
}
