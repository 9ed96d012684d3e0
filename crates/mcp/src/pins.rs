//! Each server's tool definitions as they were first seen, and those that wait for the user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use belljar_catalog::injection::hidden_instruction;
use belljar_event::{Body, Event, HeldTool, McpTools, UserAction, Witness};
use belljar_policy::folded;
use belljar_record::{SessionId, Store};
use belljar_sys::Dirs;
use belljar_sys::files;
use belljar_sys::lock::Lock;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::server::Server;
use crate::{Error, Result};

const FORMAT: u32 = 1;
const DIRECTORY: &str = "mcp";
/// How many tools one server may ever have listed.
const MOST_TOOLS: usize = 20_000;

/// One server's pins, as a relay uses them.
pub(crate) struct Pins {
    /// `None` in a jar, where nothing lasts that the agent could not rewrite.
    path: Option<PathBuf>,
    sheet: Sheet,
    /// What this relay holds, by the tool's name. Another may be talking to another version.
    held: BTreeMap<String, HeldTool>,
    reported: BTreeSet<String>,
}

/// A definition that waits for the user.
pub struct Waiting {
    pub server: String,
    pub command: Vec<String>,
    pub held: HeldTool,
    pub pinned: Option<Value>,
    pub definition: Value,
    path: PathBuf,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Sheet {
    format: u32,
    server: String,
    command: Vec<String>,
    /// The last session in which a definition was held.
    session: Option<SessionId>,
    tools: BTreeMap<String, Pin>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Pin {
    /// The digests of the first definition and of each that the user accepted.
    accepted: BTreeSet<String>,
    /// The latest of those, as JSON text, since it may be nested too deeply to be read back here.
    pinned: Option<String>,
    waiting: Option<(HeldTool, String)>,
}

impl Pins {
    pub fn open(dirs: Option<&Dirs>, server: &Server) -> Result<Self> {
        let path = dirs.map(|it| it.state.join(DIRECTORY).join(format!("{}.json", server.key)));
        let sheet = path.as_deref().map(Sheet::load).transpose()?.flatten();
        let sheet = sheet.unwrap_or_else(|| Sheet {
            format: FORMAT,
            server: server.name.clone(),
            command: server.words.clone(),
            ..Sheet::default()
        });
        // A client may call a tool that it listed in an earlier session.
        let waiting = sheet.tools.values().filter_map(|pin| pin.waiting.as_ref());
        let held = waiting.map(|(held, _)| (held.tool.clone(), held.clone())).collect();
        Ok(Self { path, sheet, held, reported: BTreeSet::new() })
    }

    /// Pins what is new in a list, and says of each tool whether it is held. `record` gets the news.
    pub fn screen(
        &mut self,
        tools: &[Value],
        record: impl FnOnce(McpTools) -> Option<SessionId>,
    ) -> Result<Vec<Option<HeldTool>>> {
        let _lock = self.path.as_deref().map(lock).transpose()?;
        self.reload()?;
        let mut sheet = self.sheet.clone();
        let mut news = McpTools { server: sheet.server.clone(), ..McpTools::default() };
        // A name may come twice, so all are released before any is held.
        for name in tools.iter().map(name_of) {
            self.held.remove(name);
            sheet.tools.entry(name.to_owned()).or_default().waiting = None;
        }
        if sheet.tools.len() > MOST_TOOLS {
            return Err(Error::TooManyTools(MOST_TOOLS));
        }
        let verdicts: Vec<_> = tools.iter().map(|tool| sheet.weigh(tool, &mut news)).collect();
        for held in verdicts.iter().flatten() {
            self.held.insert(held.tool.clone(), held.clone());
            news.held.extend(self.reported.insert(held.id.clone()).then(|| held.clone()));
        }
        let holds_more = !news.held.is_empty();
        if holds_more || !news.pinned.is_empty() {
            sheet.session = record(news).filter(|_| holds_more).or(sheet.session);
        }
        if let Some(path) = self.path.as_deref().filter(|_| sheet != self.sheet) {
            sheet.save(path)?;
        }
        self.sheet = sheet;
        Ok(verdicts)
    }

    /// Why a tool may not be called, unless the user has accepted it meanwhile.
    pub fn holding(&mut self, tool: &str) -> Option<HeldTool> {
        let held = self.held.values().find(|held| folded(&held.tool).eq(folded(tool)))?.clone();
        let is_accepted = self.reload().is_ok()
            && self.sheet.tools.get(&held.tool).is_some_and(|pin| pin.accepted.contains(&held.id));
        if !is_accepted {
            return Some(held);
        }
        self.held.remove(&held.tool);
        self.holding(tool)
    }

    fn reload(&mut self) -> Result<()> {
        if let Some(path) = &self.path {
            let blank = || Sheet { tools: BTreeMap::new(), ..self.sheet.clone() };
            self.sheet = Sheet::load(path)?.unwrap_or_else(blank);
        }
        Ok(())
    }
}

impl Waiting {
    /// Of every server.
    pub fn all(dirs: &Dirs) -> Result<Vec<Self>> {
        let directory = dirs.state.join(DIRECTORY);
        let mut all = Vec::new();
        for path in files::list(&directory)?.into_iter().map(|name| directory.join(name)) {
            let is_sheet = path.extension().is_some_and(|extension| extension == "json");
            let Some(sheet) = is_sheet.then(|| Sheet::load(&path)).transpose()?.flatten() else {
                continue;
            };
            all.extend(sheet.tools.into_values().filter_map(|pin| {
                let (held, definition) = pin.waiting?;
                Some(Self {
                    server: sheet.server.clone(),
                    command: sheet.command.clone(),
                    held,
                    pinned: pin.pinned.and_then(|text| text.parse().ok()),
                    definition: definition.parse().ok()?,
                    path: path.clone(),
                })
            }));
        }
        all.sort_by(|a, b| (&a.server, &a.held.tool).cmp(&(&b.server, &b.held.tool)));
        Ok(all)
    }

    /// Accepts exactly this definition, whatever the server has listed since. It is on record first.
    pub fn accept(self, dirs: &Dirs) -> Result<()> {
        let _lock = lock(&self.path)?;
        let Some(mut sheet) = Sheet::load(&self.path)? else { return Ok(()) };
        let HeldTool { tool, id, .. } = self.held;
        let action = UserAction::AcceptTool { server: self.server, tool: tool.clone(), id };
        let events = [Event::now(Witness::User, Body::UserAction(action))];
        let store = Store::new(&dirs.state);
        match sheet.session.clone().map(|id| store.session(id)).filter(|it| it.dir().exists()) {
            Some(session) => drop(session.append(&events)?),
            None => {
                let start = crate::scribe::start(dirs, &dirs.home, &dirs.home, &sheet.command);
                let session = store.start(start)?;
                session.append(&events)?;
                session.seal()?;
            }
        }
        let (pin, text) = (sheet.tools.entry(tool).or_default(), self.definition.to_string());
        pin.waiting.take_if(|(_, waiting)| *waiting == text);
        pin.accept(text);
        sheet.save(&self.path)
    }
}

impl Sheet {
    fn load(path: &Path) -> Result<Option<Self>> {
        let Some(bytes) = files::read(path)? else { return Ok(None) };
        let sheet = serde_json::from_slice(&bytes).ok().filter(|it: &Self| it.format == FORMAT);
        sheet.map(Some).ok_or_else(|| Error::Pins(path.to_owned()))
    }

    fn save(&self, path: &Path) -> Result<()> {
        Ok(files::replace_json(path, self)?)
    }

    fn weigh(&mut self, tool: &Value, news: &mut McpTools) -> Option<HeldTool> {
        let name = name_of(tool);
        let definition = definition_of(tool);
        let text = definition.to_string();
        let pin = self.tools.entry(name.to_owned()).or_default();
        if pin.accepted.contains(&digest(&text)) {
            return None;
        }
        let injection = orders_in(tool);
        let pinned = pin.pinned.as_ref().map(|text| text.parse().unwrap_or_default());
        if pinned.is_none() && injection.is_none() {
            pin.accept(text);
            news.pinned.push(name.to_owned());
            return None;
        }
        let changed = pinned.map(|pinned| differences(&pinned, &definition)).unwrap_or_default();
        let held = HeldTool { tool: name.to_owned(), id: digest(&text), changed, injection };
        pin.waiting = Some((held.clone(), text));
        Some(held)
    }
}

impl Pin {
    fn accept(&mut self, definition: String) {
        self.accepted.insert(digest(&definition));
        self.pinned = Some(definition);
    }
}

/// Enough of a held definition's id to type.
pub fn short(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

/// Without what is meant for the client alone, and whatever the order of its keys.
fn definition_of(tool: &Value) -> Value {
    let mut definition = tool.clone();
    definition.as_object_mut().and_then(|fields| fields.remove("_meta"));
    definition.sort_all_objects();
    definition
}

fn digest(definition: &str) -> String {
    hex::encode(&Sha256::digest(definition)[..16])
}

/// The model reads all of a schema, the names of its parameters too.
fn orders_in(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => hidden_instruction(text),
        Value::Array(items) => items.iter().find_map(orders_in),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            hidden_instruction(&key.replace('_', " ")).or_else(|| orders_in(field))
        }),
        _ => None,
    }
}

fn differences(pinned: &Value, now: &Value) -> Vec<String> {
    let keys = [pinned, now].into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
    let keys: BTreeSet<_> = keys.filter(|key| pinned.get(key) != now.get(key)).collect();
    keys.into_iter().cloned().collect()
}

/// On the directory, since a sheet is replaced whole.
fn lock(sheet: &Path) -> Result<Lock> {
    let directory = sheet.parent().unwrap_or(sheet);
    files::create_private_dir(directory)?;
    Ok(Lock::on(directory)?)
}
