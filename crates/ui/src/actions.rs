//! What the forms do. Each hands over to the code that the command line calls.

use anyhow::{Context, ensure};
use belljar_event::Label;
use belljar_guard::grant::Grant;
use belljar_reading::opinion;
use belljar_session::actions::{self, Decision, Lasting};

use crate::case::Case;
use crate::views::held;
use crate::visit::{Mistake, Visit};

pub fn allow(visit: &Visit, case: &Case) -> anyhow::Result<String> {
    let grant: Grant = visit.params().needed("host")?.parse().map_err(anyhow::Error::msg)?;
    if choice(visit, "scope", [("session", true), ("project", false)])? {
        return Ok(actions::allow(&case.session, &grant)?);
    }
    let start = &case.report().start;
    ensure!(start.jarred, "this session did not run in a jar, so nothing was refused a host");
    let lasting = Lasting {
        dirs: &visit.app.dirs,
        project: start.project.as_ref(),
        everywhere: false,
        remove: false,
        session: Some(&case.session),
    };
    let mut done = Vec::new();
    lasting.apply(&grant, &mut |sentence| done.push(sentence))?;
    Ok(done.join(" "))
}

pub fn release(_: &Visit, case: &Case) -> anyhow::Result<String> {
    Ok(actions::release(&case.session)?)
}

pub fn decide(visit: &Visit, case: &Case) -> anyhow::Result<String> {
    let decisions = [("accept", Decision::Accept { force: false }), ("drop", Decision::Drop)];
    let (decision, id) = (choice(visit, "decision", decisions)?, visit.params().needed("id")?);
    let gone = "that change is no longer held";
    let (project, changes) = held::waiting(case, &visit.app.dirs)?.context(gone)?;
    let change = changes.iter().find(|change| change.summary.id == id).context(gone)?;
    ensure!(
        held::fingerprint(change) == visit.params().needed("seen")?,
        "the jar has rewritten that change since you saw it; read it again"
    );
    Ok(actions::decide(decision, change, &project, &visit.app.store)?)
}

pub fn mark(visit: &Visit, case: &Case) -> anyhow::Result<String> {
    let labels = [Label::Expected, Label::False, Label::Unreviewed].map(|it| (it.name(), it));
    let (params, label) = (visit.params(), choice(visit, "label", labels)?);
    let note = params.text("note").map(str::to_owned);
    Ok(opinion::mark(&case.session, case.report(), params.needed("finding")?, label, note)?.1)
}

pub fn tick(visit: &Visit, case: &Case) -> anyhow::Result<String> {
    let done = choice(visit, "ticked", [("true", true), ("false", false)])?;
    let id = visit.params().needed("step")?;
    let step = case.report().checklist.iter().find(|step| step.id() == id);
    Ok(opinion::tick(&case.session, step.context("that step has changed; read it again")?, done)?.1)
}

pub fn choice<T: Copy, const N: usize>(
    visit: &Visit,
    name: &str,
    options: [(&str, T); N],
) -> Result<T, Mistake> {
    let given = visit.params().needed(name)?;
    let found = options.iter().find(|(word, _)| *word == given).map(|(_, value)| *value);
    let words = || options.map(|(word, _)| word).join(", ");
    found.ok_or_else(|| Mistake::bad(format!("`{name}` must be one of {}", words())))
}
