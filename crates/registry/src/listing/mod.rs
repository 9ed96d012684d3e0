//! A package's versions as its registry lists them, and the edits that steer a resolver.

mod lines;
mod npm;
pub mod nuget;
mod python;

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufRead};
use std::ops::Range;

use belljar_event::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde_json::Value;

use crate::{Edit, Format, malformed};

/// Many times the most that any real package has.
const MAX_RELEASES: usize = 500_000;

#[derive(Debug)]
pub struct Listing {
    pub releases: Vec<Release>,
    /// The names and versions of the dependencies that some release pins exactly.
    pub pins: Vec<(String, String)>,
    /// When the package last changed. npm's short form gives this in place of release times.
    pub modified: Option<Timestamp>,
    pin_numbers: HashMap<(String, String), u32>,
    layout: Layout,
}

/// One version or, for Python, one file of it.
#[derive(Clone, Debug, Default)]
pub struct Release {
    pub version: String,
    pub file: Option<String>,
    /// Where its file is, perhaps relative to the page.
    pub link: Option<String>,
    pub published: Option<Timestamp>,
    /// Positions in [`Listing::pins`].
    pub pins: Vec<u32>,
    /// The bytes that change if it is withheld.
    place: Range<u64>,
}

/// Why each release is withheld, by its position.
pub type Withholding = BTreeMap<usize, String>;

#[derive(Debug)]
enum Layout {
    Npm(npm::Tags),
    PythonJson,
    PythonHtml,
    Cargo,
    Lines,
}

impl Listing {
    /// Memory grows with the number of releases, and not with their size.
    pub fn read(format: Format, name: &str, input: impl BufRead) -> io::Result<Self> {
        let (releases, pins, pin_numbers) = Default::default();
        let mut listing =
            Self { releases, pins, pin_numbers, modified: None, layout: Layout::Lines };
        match format {
            Format::Npm => npm::read(&mut listing, input),
            Format::Python => python::read(&mut listing, name, input),
            Format::Cargo => lines::cargo(&mut listing, input),
            Format::GoList => lines::go(&mut listing, input),
            Format::Gems => lines::gems(&mut listing, input),
            Format::CargoConfig | Format::GoVersion | Format::NugetServices => {
                Err(malformed("it lists no versions"))
            }
        }?;
        Ok(listing)
    }

    /// Python's and Cargo's releases are marked as yanked, so that a lockfile may still name them.
    /// The others have no such mark, and are left out.
    pub fn edits(&self, withheld: &Withholding) -> Vec<Edit> {
        let each = |edit: &dyn Fn(&Range<u64>, &str) -> String| {
            let edits = withheld.iter().map(|(at, why)| (self.releases[*at].place.clone(), why));
            edits.map(|(place, why)| Edit { text: edit(&place, why), place }).collect()
        };
        let yanked = |place: &Range<u64>, value: Value| match place.is_empty() {
            true => format!(",\"yanked\":{value}"),
            false => value.to_string(),
        };
        match &self.layout {
            Layout::Npm(tags) => npm::edits(&self.releases, tags, withheld),
            Layout::PythonJson => each(&|place, why| yanked(place, why.into())),
            Layout::PythonHtml => each(&|_, why| python::yanked_attribute(why)),
            Layout::Cargo => each(&|place, _| yanked(place, true.into())),
            Layout::Lines => each(&|_, _| String::new()),
        }
    }

    fn add(&mut self, release: Release) -> io::Result<()> {
        if self.releases.len().max(self.pins.len()) >= MAX_RELEASES {
            return Err(malformed("it lists too many releases"));
        }
        self.releases.push(release);
        Ok(())
    }

    fn pin(&mut self, name: &str, version: &str) -> u32 {
        *self.pin_numbers.entry((name.to_owned(), version.to_owned())).or_insert_with_key(|pin| {
            self.pins.push(pin.clone());
            self.pins.len() as u32 - 1
        })
    }
}

/// What the addresses of a Cargo index's files start with, from its `config.json`.
pub fn cargo_downloads(config: &[u8]) -> Option<String> {
    let config: Value = serde_json::from_slice(config).ok()?;
    config["dl"].as_str()?.split('{').next().map(str::to_owned)
}

/// The time in a Go version's `.info`.
pub fn go_time(info: &[u8]) -> Option<Timestamp> {
    time(serde_json::from_slice::<Value>(info).ok()?["Time"].as_str()?)
}

/// Some servers leave out the zone, and mean UTC.
fn time(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}
