//! A JSON or YAML file's values with where each is written, for edits that touch nothing else.

use std::ops::Range;
use std::path::Path;

use jsonc_parser::ast::Value as Json;
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions};
use serde_saphyr::granit_parser::{Event, Parser, ScanError, Span, StructureStyle};

use crate::settings::{Format, Result, syntax};

/// Deeper values are not looked into.
const DEEPEST: usize = 64;

pub struct Node {
    pub span: Range<usize>,
    pub kind: Kind,
    /// It is laid out by indentation, and not in brackets.
    pub is_block: bool,
    /// YAML repeats it elsewhere, or has it from elsewhere.
    pub is_shared: bool,
}

pub enum Kind {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    Other,
}

impl Node {
    /// `None` if the file holds no value. JSON may be JSON5, as OpenClaw's is.
    pub fn parse(path: &Path, text: &str) -> Result<Option<Self>> {
        if Format::of(path) == Some(Format::Yaml) {
            let events: Vec<_> = Parser::new_from_str(text)
                .collect::<std::result::Result<_, ScanError>>()
                .map_err(|error| syntax(path, error))?;
            return Ok(from_yaml(&mut events.into_iter(), 0));
        }
        let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options);
        Ok(parsed.map_err(|error| syntax(path, error))?.value.map(from_json))
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Text(text) = &self.kind { Some(text) } else { None }
    }

    pub fn entries(&self) -> &[(Self, Self)] {
        if let Kind::Map(entries) = &self.kind { entries } else { &[] }
    }

    /// Of several with one name, the last is the one that agents read.
    pub fn entry(&self, name: &str) -> Option<&(Self, Self)> {
        self.entries().iter().rfind(|(key, _)| key.text() == Some(name))
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        self.entry(name).map(|(_, value)| value)
    }

    fn plain(span: Range<usize>, kind: Kind) -> Self {
        Self { span, kind, is_block: false, is_shared: false }
    }
}

fn from_json(value: Json) -> Node {
    let span = value.start()..value.end();
    let kind = match value {
        Json::StringLit(text) => Kind::Text(text.value.into_owned()),
        Json::Array(list) => Kind::List(list.elements.into_iter().map(from_json).collect()),
        Json::Object(object) => {
            let entries = object.properties.into_iter().map(|it| {
                let key =
                    Node::plain(it.name.start()..it.name.end(), Kind::Text(it.name.into_string()));
                (key, from_json(it.value))
            });
            Kind::Map(entries.collect())
        }
        _ => Kind::Other,
    };
    Node::plain(span, kind)
}

/// `None` at the end of the collection that is being read.
fn from_yaml<'a>(
    events: &mut impl Iterator<Item = (Event<'a>, Span)>,
    depth: usize,
) -> Option<Node> {
    loop {
        let (event, span) = events.next()?;
        let node = Node::plain(span.byte_range().unwrap_or_default(), Kind::Other);
        let is_list = matches!(event, Event::SequenceStart { .. });
        return match event {
            Event::Scalar { value, anchor_id, .. } => Some(Node {
                kind: Kind::Text(value.into_owned()),
                is_shared: anchor_id != 0,
                ..node
            }),
            Event::Alias { .. } => Some(Node { is_shared: true, ..node }),
            Event::SequenceStart { style, anchor_id, .. }
            | Event::MappingStart { style, anchor_id, .. }
                if depth < DEEPEST =>
            {
                let mut children = std::iter::from_fn(|| from_yaml(events, depth + 1));
                let kind = match is_list {
                    true => Kind::List(children.collect()),
                    false => Kind::Map(
                        std::iter::from_fn(|| {
                            children.next().and_then(|key| Some((key, children.next()?)))
                        })
                        .collect(),
                    ),
                };
                let (is_block, is_shared) = (style == StructureStyle::Block, anchor_id != 0);
                Some(Node { kind, is_block, is_shared, ..node })
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => None,
            _ => continue,
        };
    }
}
