//! Where a call's paths may lead, and the rules that hold there.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use belljar_agents::Call;
use belljar_event::{Action, ToolCall, Verdict};
use belljar_guard::Briefing;
use belljar_sys::Dirs;
use belljar_sys::dirs::real_path;
use belljar_workspace::Project;
use serde_json::Value;

use crate::message::each_text;

/// A change to the configuration takes effect within this time.
const FRESH: Duration = Duration::from_secs(1);
const MOST: usize = 32;

/// The relay cannot know what a server resolves a relative path against: its own directory, one
/// among its arguments, or one of the client's roots. So a call is judged in each.
pub struct Places {
    dirs: Dirs,
    all: Vec<Place>,
    read: Instant,
}

struct Place {
    directory: PathBuf,
    rules: Briefing,
}

impl Places {
    /// `rules` are those of the project around `cwd`.
    pub fn new(dirs: &Dirs, cwd: &Path, rules: Briefing) -> Self {
        let all = vec![Place { directory: cwd.to_owned(), rules }];
        Self { dirs: dirs.clone(), all, read: Instant::now() }
    }

    pub fn add(&mut self, directory: &Path) {
        if self.all.len() < MOST && self.all.iter().all(|place| place.directory != directory) {
            let rules = match belljar_guard::in_jar() {
                true => self.all[0].rules.clone(),
                false => Briefing::read(&self.dirs, &Project::root_around(directory, &self.dirs)),
            };
            self.all.push(Place { directory: directory.to_owned(), rules });
        }
    }

    /// Takes the roots from a client's answer, if it is one that lists them.
    pub fn add_roots(&mut self, answer: &Value) {
        for root in answer["roots"].as_array().into_iter().flatten() {
            if let Some(path) = root["uri"].as_str().and_then(|uri| uri.strip_prefix("file://")) {
                let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
                self.add(&real_path(Path::new(&*path)));
            }
        }
    }

    /// The rules of the first place that is a project. Desktop apps start servers in `/` or `~`.
    pub fn main(&self) -> (&Path, &Briefing) {
        let place = self.projects().next().unwrap_or(&self.all[0]);
        (&place.directory, &place.rules)
    }

    /// The strictest verdict, with the rules that gave it.
    pub fn judge(&mut self, call: Call) -> (ToolCall, &Briefing) {
        self.refresh();
        let owner = self.owner(&call);
        let weight = |it: &ToolCall| (it.decision.verdict, !it.decision.matches.is_empty());
        let judge = |place: &'_ Place, call| {
            let rules = &owner.unwrap_or(place).rules;
            rules.judge(&self.dirs, &place.directory, call, false)
        };
        let first = owner.or(self.projects().next()).unwrap_or(&self.all[0]);
        let mut strictest = (judge(first, call), first);
        for place in self.all.iter().filter(|place| place.directory != first.directory) {
            let ToolCall { call: id, tool, actions, decision, .. } = &strictest.0;
            if decision.verdict == Verdict::Deny {
                break;
            }
            let (id, tool, actions) = (id.clone(), tool.clone(), actions.clone());
            let judged = judge(place, Call { id, tool, actions, subagent: None });
            if weight(&judged) > weight(&strictest.0) {
                strictest = (judged, place);
            }
        }
        (strictest.0, &owner.unwrap_or(strictest.1).rules)
    }

    fn projects(&self) -> impl Iterator<Item = &Place> {
        self.all.iter().filter(|place| !self.dirs.home.starts_with(&place.rules.project))
    }

    /// The project that a call names, in which its files are not "outside the project".
    fn owner(&self, call: &Call) -> Option<&Place> {
        let ([_, _, ..], [Action::Tool { arguments, .. }]) = (&self.all[..], &call.actions[..])
        else {
            return None;
        };
        let mut owner = None;
        each_text("", arguments, &mut |_, text| {
            let holds = |place: &&Place| Path::new(text).starts_with(&place.rules.project);
            let depth = |place: &&Place| place.rules.project.as_os_str().len();
            owner = owner.or_else(|| self.projects().filter(holds).max_by_key(depth));
        });
        owner
    }

    /// A jar's rules are fixed when it starts.
    fn refresh(&mut self) {
        if self.read.elapsed() > FRESH && !belljar_guard::in_jar() {
            for place in &mut self.all {
                place.rules = Briefing::read(&self.dirs, &place.rules.project);
            }
            self.read = Instant::now();
        }
    }
}
