//! Everything that is decided before the command starts, while the kernel builds the jar.

use std::collections::BTreeSet;
use std::env;
use std::mem::take;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use belljar_agents::jar::Stay;
use belljar_catalog::agents::Agent;
use belljar_catalog::hosts::{GITHUB, GITLAB};
use belljar_container::Image;
use belljar_event::{Protections, Watched};
use belljar_gateway::{Authority, Vault};
use belljar_jar::Plan;
use belljar_jar::terminal::Screen;
use belljar_policy::config::Config;
use belljar_policy::network::{Host, HostPattern, NetworkPolicy};
use belljar_secrets::{Seed, is_distinctive};
use belljar_sys::Dirs;
use belljar_sys::files::create_private_dir;
use belljar_workspace::{Live, Project, Survey};

use crate::agent::{self, Needs};
use crate::broker::Lender;
use crate::enclosure::{Blueprint, Duties, Guarantees};
use crate::error::During;
use crate::layout::{Inputs, Layout, OWN_DIRECTORY, home_of, passed_variables};
use crate::{Error, Person, Request, Result, docker, ports, ssh, stay};

const ALWAYS_HELD: [&str; 9] = [
    "user namespace",
    "mount namespace",
    "pid namespace",
    "network namespace",
    "ipc namespace",
    "uts namespace",
    "no capabilities",
    "no new privileges",
    "seccomp allow-list",
];

const UNWATCHED: &str = "another program has the one seccomp listener, so a process is recorded \
    only if it opens a decoy or is still there when it connects";

pub(crate) struct Prepared {
    pub(crate) project: Project,
    pub(crate) live: Live,
    pub(crate) survey: Survey,
    pub(crate) config: Config,
    pub(crate) agent: Option<&'static Agent>,
    pub(crate) stay: Option<Arc<Stay>>,
    pub(crate) vault: Arc<Vault>,
    pub(crate) image: Option<Image>,
    pub(crate) is_alone: bool,
    /// The file that the command names, if the host has it.
    pub(crate) program: Option<PathBuf>,
    pub(crate) layout: Layout,
    pub(crate) seed: Seed,
    pub(crate) authority: Authority,
    pub(crate) policy: NetworkPolicy,
    pub(crate) model: Vec<(Host, u16)>,
    /// Host ports that the project's files name, and that the user did not.
    pub(crate) named_ports: BTreeSet<u16>,
    pub(crate) ssh_agent: Option<PathBuf>,
    pub(crate) published: Vec<(TcpListener, u16)>,
}

impl Prepared {
    pub(crate) fn new(dirs: &Dirs, request: &Request, person: &dyn Person) -> Result<Self> {
        let Request { command, cwd, flags } = request;
        let project = Project::discover(cwd, dirs)?;
        crate::sweep_after_crashes(&project, dirs)?;
        let load = || belljar_guard::config::load(dirs, project.root(), flags);
        let mut config = load()?;
        if crate::downloads::trust::ask(&config, dirs, &project, person)? {
            config = load()?;
        }
        config.notices.iter().for_each(|notice| person.warn(&notice.to_string()));
        let find = |name| Image::find(name, project.jar_writable());
        let image = config.jar.image.as_deref().map(find).transpose()?;
        flags.host_ports.iter().try_for_each(|port| belljar_sys::ui_port::check(*port))?;
        let published = config.publish.iter().map(|port| publish(*port)).collect::<Result<_>>()?;
        let forwarding = ssh::decide(config.jar.ssh_agent, dirs, &project, person)?;
        let others_are_live = project.has_live_session()?;
        let live = project.go_live()?;
        let mut named_ports = ports::at_start(&project, others_are_live)?;
        named_ports.retain(|port| {
            config.offers.env_ports
                && !config.network.host_ports.contains(port)
                && !config.publish.contains(port)
        });

        let mut seed = Seed::default();
        getrandom::fill(&mut seed).map_err(std::io::Error::other).during("get random bytes")?;
        let lender = Lender::new(dirs, &project)?;
        let named_secrets = lender.lend_named(&config, dirs, &project, &seed)?;

        let agent = agent::recognise(command);
        let open = |agent| {
            stay::open(
                agent,
                dirs,
                &project,
                cwd,
                lender.for_agent(passed_variables(&config)),
                image.is_some(),
            )
        };
        let stay = agent.map(open).transpose()?.map(Arc::new);
        let needs = stay.as_ref().map(|stay| Needs::of(stay, command)).unwrap_or_default();
        let mut policy = config.network.clone();
        policy.host_ports.extend(&named_ports);
        policy.allow.extend(forwarding.iter().flat_map(|forwarding| forwarding.hosts.clone()));
        for (host, port) in
            needs.model.iter().chain(&needs.other_hosts).filter(|_| config.offers.agent_hosts)
        {
            match host.is_loopback() {
                true => drop(policy.host_ports.insert(*port)),
                false => policy.allow.push(HostPattern::for_destination(host.clone(), *port)),
            }
        }

        policy.host_ports.retain(|port| !belljar_sys::ui_port::is_reserved(*port));

        let warnings = agent.map(|it| agent::warnings(it, command, dirs, project.root(), &policy));
        warnings.iter().flatten().for_each(|warning| person.warn(warning));

        let survey = project.survey()?;
        let name = command.first().map(Path::new).filter(|_| image.is_none());
        let program = name.and_then(|name| find_program(name, cwd));
        let authority = Authority::new().during("make the session's certificate")?;
        let mut layout = Layout::decide(&Inputs {
            dirs,
            project: &project,
            survey: Some(&survey),
            config: &config,
            cwd,
            program: program.as_deref(),
            agent,
            agent_keys: &needs.keys,
            ssh_agent: forwarding.is_some(),
            seed,
            lender: &lender,
            named_secrets: &named_secrets,
            authority: Some(authority.certificate()),
        })?;
        if let Some(stay) = &stay {
            let loans = lender.vault.loans().into_iter().filter(|it| is_distinctive(&it.real));
            loans.for_each(|loan| stay.also_conceal(&loan.real, &loan.stand_in));
        }
        lender.warnings().iter().chain(&layout.notices).for_each(|notice| person.warn(notice));
        let stand_ins = layout
            .watches
            .iter()
            .filter(|it| it.watched == Watched::StandIn && project.contains(&it.path));
        project.remember_masked(&stand_ins.map(|watch| watch.path.clone()).collect::<Vec<_>>())?;
        create_private_dir(&home_of(&project))?;

        layout.environment.insert(
            "DOCKER_HOST".into(),
            format!("unix://{OWN_DIRECTORY}/{}", docker::SOCKET).into(),
        );
        layout.environment.insert(
            belljar_guard::SUPERVISOR_VARIABLE.into(),
            format!("{OWN_DIRECTORY}/{}", crate::hooks::SOCKET).into(),
        );
        if forwarding.is_some() {
            layout
                .environment
                .insert("SSH_AUTH_SOCK".into(), Path::new(OWN_DIRECTORY).join(ssh::SOCKET).into());
        }
        for (name, value) in needs.settings {
            layout.environment.entry(name.into()).or_insert_with(|| value.into());
        }
        let (model, ssh_agent) = (needs.model, forwarding.map(|forwarding| forwarding.agent));
        Ok(Self {
            project,
            live,
            survey,
            config,
            agent,
            stay,
            vault: lender.vault,
            image,
            is_alone: !others_are_live,
            program,
            layout,
            seed,
            authority,
            policy,
            model,
            named_ports,
            ssh_agent,
            published,
        })
    }

    /// Takes what only the warden needs out of the layout.
    pub(crate) fn blueprint(
        &mut self,
        dirs: &Dirs,
        request: &Request,
        terminal: Option<Screen>,
    ) -> Blueprint {
        let Self { layout, config, .. } = self;
        let plan = Plan {
            mounts: layout.ordered_mounts(),
            command: request.command.clone(),
            environment: take(&mut layout.environment).into_iter().collect(),
            cwd: request.cwd.clone().into(),
            terminal,
            watched: true,
            max_processes: config.limits.processes,
        };
        // In an image, only the warden can find it.
        let name = request.command.first().map(PathBuf::from).filter(|_| self.image.is_some());
        let duties = Duties {
            home: dirs.home.clone(),
            places: self.project.places(),
            sockets: take(&mut layout.sockets),
            agent: self.agent.map(|agent| agent.name.to_owned()).zip(self.program.take().or(name)),
            published: config.publish.clone(),
            memory_limit: config.limits.memory,
            contains: config.jar.contain,
            vets_scripts: config.downloads.only_listed_scripts,
            leases_login: self.is_alone,
            polls_masks: false,
        };
        let (staged, masks) = (take(&mut layout.staged), take(&mut layout.masks));
        Blueprint { plan, staged, watches: layout.watches.clone(), masks, duties }
    }

    pub(crate) fn protections(&self, guarantees: &Guarantees) -> Protections {
        let mut protections = self.layout.protections();
        protections.held = ALWAYS_HELD.map(String::from).into();
        let is_root = rustix::process::geteuid().is_root();
        let others = guarantees.others.iter().map(|(name, lost)| (name.as_str(), lost.as_deref()));
        let own = [
            ("exec and connect watch", (!guarantees.watched).then_some(UNWATCHED)),
            ("closed network", self.policy.open.then_some("the profile opens it")),
            ("containment", (!self.config.jar.contain).then_some("the profile only observes")),
            ("unprivileged user", is_root.then_some("belljar was started as root")),
        ];
        for (name, lost_because) in own.into_iter().chain(others) {
            match lost_because {
                Some(reason) => {
                    drop(protections.missing.insert(name.to_owned(), reason.to_owned()))
                }
                None => protections.held.push(name.to_owned()),
            }
        }
        protections.brokered = self.vault.list();
        protections.allowed_hosts =
            self.policy.allow.iter().chain(&self.policy.implied).map(ToString::to_string).collect();
        let readable = [GITHUB, GITLAB].into_iter().filter(|_| self.policy.code_hosts);
        let rules = self.policy.requests.iter().map(ToString::to_string);
        protections.allowed_requests =
            readable.map(|host| format!("READ {host}")).chain(rules).collect();
        protections.host_ports = self.policy.host_ports.iter().copied().collect();
        protections
    }
}

fn publish(port: u16) -> Result<(TcpListener, u16)> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .map(|listener| (listener, port))
        .map_err(|cause| Error::Publish { port, cause })
}

fn find_program(name: &Path, cwd: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        // A path that only leaves the project must not count as passing through it.
        let (mut from, mut rest) = (cwd, name.strip_prefix(".").unwrap_or(name));
        while let Ok(below) = rest.strip_prefix("..") {
            (from, rest) = (from.parent().unwrap_or(from), below);
        }
        return Some(from.join(rest));
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| cwd.join(directory).join(name))
        .find(|path| path.is_file())
}
