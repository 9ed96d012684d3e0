//! `belljar hook`: one payload in, one answer out, whatever goes wrong in between.

mod jarred;
pub(crate) mod local;
mod safety_net;

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use belljar_agents::{Agent, Answer, Hook, PAYLOAD_LIMIT, Reply, Said};
use belljar_event::{Decision, ToolCall, Verdict};
use belljar_policy::Concern;
use belljar_policy::config::Config;
use belljar_sys::Dirs;
use belljar_sys::last_words::Note;

use self::safety_net::SafetyNet;
use crate::judge::unjudged;
use crate::wording::{self, Wording};
use crate::{Briefing, Guard, Place, Receipt, Report};

/// For reading the payload and judging it, and then again for recording a call.
pub(crate) const DEADLINE: Duration = Duration::from_secs(5);
/// For recording any other event, which may take a snapshot. Agents allow a hook 30 seconds.
const LONG_DEADLINE: Duration = Duration::from_secs(20);

/// Where a hook gets its rules and sends its report: the state directory, or a jar's supervisor.
trait Desk {
    /// Whether the user has chosen to let a call through that cannot be judged.
    fn fails_open(&self) -> bool;

    fn brief(&mut self, hook: &Hook, cwd: &Path) -> Briefing;

    /// The open line to a jar's supervisor.
    fn line(&self) -> Option<&UnixStream> {
        None
    }

    /// What to leave behind if this process dies before the report is recorded.
    fn note(&self, reason: &str) -> Option<Note>;

    /// An error means that no verdict but a refusal may be given.
    fn submit(&mut self, report: Report, hook: &Hook, config: &Config) -> Result<Receipt, String>;
}

/// Answers the payload on standard input. If the process crashes or runs out of time, this never
/// returns: the answer is printed and the process exits.
pub fn answer(agent: &'static Agent) -> Answer {
    SafetyNet::spread(agent, |net| {
        let dirs = Dirs::from_env().map_err(|error| error.to_string());
        let local = dirs.as_ref().ok().filter(|_| !crate::in_jar()).map(local::Local::new);
        if local.as_ref().is_some_and(Desk::fails_open) {
            net.fail_open();
        }
        let (mut hook, unreadable) = match read(agent) {
            Ok(hook) => (hook, None),
            Err(cause) => (stand_in(agent), Some(cause)),
        };
        hook.can_ask &= !belljar_agents::unattended();
        let reply = if unreadable.is_some() { Reply::to_call(agent) } else { hook.reply() };
        net.expect(reply, None);
        let dirs = dirs.as_ref()?;
        let mut desk: Box<dyn Desk> = match local {
            Some(local) => Box::new(local),
            None => Box::new(jarred::Jarred::connect(dirs, reply)?),
        };
        handle(hook, unreadable, reply, dirs, desk.as_mut(), net)
    })
}

fn read(agent: &'static Agent) -> Result<Hook, String> {
    let mut payload = Vec::with_capacity(4096);
    let read = io::stdin().take(PAYLOAD_LIMIT as u64 + 1).read_to_end(&mut payload);
    read.map_err(|error| format!("cannot read the hook's input: {error}"))?;
    belljar_agents::parse(agent, &payload).map_err(|error| error.to_string())
}

/// Takes the place of a payload that cannot be read, which may have been a call.
fn stand_in(agent: &'static Agent) -> Hook {
    let call = belljar_agents::Call { tool: "unknown".into(), ..Default::default() };
    let (time, session, cwd, transcript, event) = Default::default();
    Hook { agent, time, session, cwd, transcript, event, said: Said::Call(call), can_ask: false }
}

fn handle(
    mut hook: Hook,
    unreadable: Option<String>,
    reply: Reply,
    dirs: &Dirs,
    desk: &mut dyn Desk,
    net: &mut SafetyNet,
) -> Result<Answer, String> {
    let cwd = std::path::absolute(hook.cwd.as_deref().unwrap_or("."));
    let cwd = cwd.map_err(|error| format!("cannot tell the current directory: {error}"))?;
    let Briefing { project, user_file, config, fault } = desk.brief(&hook, &cwd);
    net.expect(reply, desk.note("the hook crashed or ran out of time"));

    let fail_open = desk.fails_open();
    let failure = unreadable.or(fault.clone().filter(|_| !fail_open));
    let mut facts = Place::new(dirs, &config, &project, &cwd);
    facts.supervisor = desk.line();
    let guard = Guard { config: &config, facts: &facts, can_ask: hook.can_ask };
    let report = match (std::mem::replace(&mut hook.said, Said::Other), failure) {
        (Said::Call(call), Some(cause)) => Report::Call(ToolCall {
            call: call.id,
            tool: call.tool,
            cwd: cwd.to_string_lossy().into_owned(),
            actions: call.actions,
            decision: unjudged(&cause, fail_open),
            ..ToolCall::default()
        }),
        (said, _) => guard.report(hook.event.clone(), said),
    };

    let (decision, warnings) = match &report {
        Report::Call(call) => {
            let reported = call.decision.matches.iter().filter(|it| {
                it.verdict == Verdict::Allow
                    && Concern::of_rule(&it.rule) == Some(Concern::Reported)
            });
            let reported = reported.take(wording::MATCHES).map(|it| it.reason.clone());
            let warnings = fault.filter(|_| fail_open).into_iter().chain(facts.take_notices());
            (call.decision.clone(), Vec::from_iter(warnings.chain(reported)))
        }
        Report::SessionStart(_) => {
            let ignored = config.notices.iter().map(ToString::to_string);
            let news = crate::packages::news::reminder(dirs);
            (Decision::default(), fault.into_iter().chain(ignored).chain(news).collect())
        }
        _ => Default::default(),
    };
    let wording = Wording { config: &config, user_file: &user_file };
    let answer = |receipt: Receipt| compose(reply, &wording, &decision, &warnings, receipt);
    let limit = if matches!(report, Report::Call(_)) { DEADLINE } else { LONG_DEADLINE };
    if let Some(note) = desk.note("the hook crashed or ran out of time while recording") {
        let unrecorded = Some("writing it crashed or took too long".to_owned());
        net.settle(answer(Receipt { unrecorded, ..Receipt::default() }), note);
    }
    net.allow(limit);
    desk.submit(report, &hook, &config).map(answer)
}

fn compose(
    reply: Reply,
    wording: &Wording,
    decision: &Decision,
    warnings: &[String],
    receipt: Receipt,
) -> Answer {
    let (verdict, text) = match receipt.allowed_once {
        true => (Verdict::Allow, String::new()),
        false => (decision.verdict, wording.decision(decision, receipt.code.as_deref())),
    };
    let gap = receipt.unrecorded.map(|cause| format!("this event is not in the record: {cause}"));
    let warnings = warnings
        .iter()
        .chain(&gap)
        .chain(&receipt.warning)
        .map(|it| format!("belljar: {}", wording::tidy(it)));
    let lines: Vec<_> = [text].into_iter().filter(|it| !it.is_empty()).chain(warnings).collect();
    match receipt.notices.is_empty() {
        true => reply.answer(verdict, &lines.join("\n")),
        false => reply.inform(&receipt.notices.join("\n")),
    }
}
