//! What the user makes of a session: labels on its findings, and ticks on its checklist. Each is
//! recorded, and returns what was recorded with a sentence that says so.

use anyhow::Context;
use belljar_event::{Body, Event, Label, UserAction, Witness};
use belljar_findings::{Report, Step};
use belljar_record::Session;

pub fn mark(
    session: &Session,
    report: &Report,
    finding: &str,
    label: Label,
    note: Option<String>,
) -> anyhow::Result<(UserAction, String)> {
    let id = session.id();
    let finding =
        (report.findings.iter()).find(|it| it.id.eq_ignore_ascii_case(finding)).with_context(
            || format!("session {id} has no finding {finding}; `belljar findings {id}` lists them"),
        )?;
    let mark = UserAction::Mark { finding: finding.id.clone(), label, note };
    record(session, &mark)?;
    Ok((mark, format!("Marked {}: {}", label.name(), finding.summary)))
}

pub fn tick(session: &Session, step: &Step, done: bool) -> anyhow::Result<(UserAction, String)> {
    let tick = UserAction::Tick { step: step.id(), text: step.text.clone(), done };
    record(session, &tick)?;
    Ok((tick, format!("{}: {}", if done { "Done" } else { "Not done" }, step.text)))
}

pub fn record(session: &Session, action: &UserAction) -> belljar_record::Result<u64> {
    session.append(&[Event::now(Witness::User, Body::UserAction(action.clone()))])
}
